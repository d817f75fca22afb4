"""`models` and `weights`: the networks on offer, and their starting weights for a site with no internet."""

import math
import shutil
from filecmp import cmp
from pathlib import Path
from typing import Any

from vedette.core.run import READY, READY_FOLDER
from vedette.labelling.queries import Words
from vedette.runtime.load import load
from vedette.utils import files
from vedette.utils.errors import VedetteError
from vedette.utils.extras import require_training
from vedette.utils.files import PathLike
from vedette.utils.progress import say

_SIZE = (416, 416)


def _ready(name: str) -> dict[str, Any]:
    card = load(READY_FOLDER / name).card
    gflops = round(card.export["gflops"] * math.prod(_SIZE) / math.prod(card.size), 2)
    size = {"parameters": card.export["parameters"], "gflops": gflops}
    notes = {key: card.trained_on[key] for key in ("credit", "limits")}
    return {
        "name": name,
        "task": card.task,
        **size,
        "ready": True,
        "classes": card.classes,
        "scores": card.scores,
        **notes,
    }


def models(*, classes: int = 80) -> list[dict[str, Any]]:
    """Every network, with its parameters and its GFLOPs at 416x416, and then the ready-trained models."""
    if not 1 <= classes <= 10_000:
        raise VedetteError(f"--classes runs from 1 to 10000, so {classes} will not do.")
    try:
        require_training("Listing the untrained networks")
    except VedetteError as error:
        say(str(error))
        return list(map(_ready, READY))
    from vedette.nets.variants import VARIANTS, cost, new_card

    cards = (new_card(name, tuple(map(str, range(classes))), _SIZE) for name in VARIANTS)
    return [*({"name": card.network, "task": card.task, **cost(card)} for card in cards), *map(_ready, READY)]


def weights(*, out: PathLike, teacher: PathLike | Words | None = None) -> list[str]:
    """Copies every network's starting weights and the teachers of `find` to the folder `out`.

    They are fetched if need be. `teacher` names others to copy in place of the default ones.
    """
    require_training("Fetching starting weights")
    from vedette.nets import pretrained

    copies = {Path(out) / source.file_name: source.locate() for source in pretrained.ALL}
    for name in pretrained.teacher_names(teacher):
        folder = Path(out) / pretrained.teacher_folder_name(name)
        copies |= {folder / file.name: file for file in pretrained.teacher_files(name)}
    missing = {path: file for path, file in copies.items() if not (path.is_file() and cmp(path, file, False))}
    for path in missing:
        files.require_replaceable(path)
    for path, file in missing.items():
        with files.atomic(path) as scratch:
            shutil.copyfile(file, scratch)
    return list(map(str, copies))
