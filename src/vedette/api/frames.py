"""`frames`: pictures to label from a video, without near-duplicates."""

import os
from hashlib import sha256
from pathlib import Path
from typing import Any

from vedette.labelling.frames import sampled, save_frame
from vedette.runtime.load import load
from vedette.tasks import task_named
from vedette.utils import files
from vedette.utils.errors import VedetteError
from vedette.utils.files import PathLike
from vedette.utils.units import seconds


def _stem_of(file: Path) -> str:
    return file.stem.rpartition("-")[0]


def frames(
    video: PathLike, *, out: PathLike, every: float | str = "1s", model: PathLike | None = None
) -> dict[str, Any]:
    """Writes a frame every so often to `out`, unless it is like an earlier one. `model` pre-labels them."""
    try:
        gap = seconds(every)
    except ValueError as error:
        raise VedetteError(f"--every {every} will not do: {error}.") from error
    source, folder = Path(video), Path(out)
    if not (files.exists(source) and source.is_file()):
        raise VedetteError(f"{video} is not a video file.")
    loaded = load(model) if model else None
    terms = ascii((source.resolve(), (stat := source.stat()).st_size, stat.st_mtime_ns, gap, str(model)))
    slot = sha256(terms.encode()).hexdigest()[:16]  # several videos may go to one folder at the same time
    written, dropped = 0, 0
    with files.job(folder, slot, f"Another command is writing {video} to {folder}.", slot) as journal:
        if journal.interrupted:
            stem = _stem_of(journal.paths[0])
        else:  # a second video of the same name gets a number
            taken = {_stem_of(file).casefold() for file in [*folder.rglob("*"), *folder.glob("masks/*")]}
            stem = files.claim(files.split_name(source)[0], taken)
        for index, picture in sampled(source, gap):
            if picture is None:
                dropped += 1
            else:
                save_frame(folder / f"{stem}-{index:06d}.jpg", picture, loaded)
                written += 1
        if loaded and not os.path.lexists(listed := folder / "classes.txt"):
            names = dict.fromkeys(task_named(loaded.card.task).UNLISTED_CLASSES + loaded.card.classes)
            files.write(listed, "".join(f"{name}\n" for name in names).encode())
    return {"out": str(folder), "frames": written, "dropped": dropped, "model_labelled": bool(loaded)}
