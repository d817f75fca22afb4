"""`train`: fit, export, score and report."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from itertools import takewhile
from pathlib import Path
from typing import Any

from vedette.api.footage import Footage, camera_at, is_footage, labeller, name_of
from vedette.core.letterbox import Size
from vedette.core.run import Run, locate
from vedette.data.read import dataset_root
from vedette.labelling.find import Labelled, summary, write_set
from vedette.labelling.queries import Words
from vedette.reports.label_sheet import SHEET
from vedette.utils.errors import VedetteError
from vedette.utils.extras import require_training
from vedette.utils.files import (
    PathLike,
    is_empty,
    job,
    numbered,
    require_outside,
    require_replaceable,
    unused,
)
from vedette.utils.progress import say
from vedette.utils.text import counted

_STUDENT = "scout-s"  # from few frames, it knows new objects better than scout-n does
_ANY_COLOUR = {"hue": 0.15}


def _default_folder(data: PathLike, resume: bool) -> Path:
    first = Path("runs") / ((name_of(data) if is_footage(data) else dataset_root(data).name) or "run")
    existing = list(takewhile(Path.exists, map(first.with_name, numbered(first.name))))
    return existing[-1] if resume and existing else unused(first)


def _label(run: Run, label: Callable[[set[str]], Labelled], resumed: bool) -> dict[str, Any] | None:
    """Writes the run's model-labelled set, unless it is going on with the one that it has."""
    if not is_empty(run.labelled):
        if resumed:
            return None
        raise VedetteError(
            f"{run.folder} already has labels. Train on {run.labelled}, or choose another --out."
        )
    require_replaceable(run.folder / SHEET, "check")
    with job(run.labelled, "find", f"Another command is writing to {run.labelled}."):
        write_set(labelled := label(set()), run.labelled)
    result = summary(labelled, run.labelled, run.folder)
    for line in (
        f"The teacher found {counted(result['classes'])}. Look at {result['contact_sheet']}",
        *labelled.advice,
    ):
        say(line)
    return result


def train(
    data: PathLike | Sequence[PathLike],
    *,
    find: Words | None = None,
    example: Words = (),
    frames: int | None = None,
    record: float | str = "3min",
    model: PathLike | None = None,
    recipe: str | None = None,
    size: int | str | Size | None = None,
    minutes: float | None = None,
    epochs: int | None = None,
    teacher: PathLike | None = None,
    set: Mapping[str, Any] | None = None,
    seed: int | None = None,
    out: PathLike | None = None,
    resume: bool = False,
) -> dict[str, Any]:
    """Trains a detector or a segmenter on a labelled folder and leaves a run folder with a ready model.onnx.

    With `find` or `example`, `data` may be videos, unlabelled folders and cameras, which are recorded for
    `record`. A large model labels a number of their `frames`, and `teacher` then names that model.
    Of several folders, the first gives the validation set, and the others are only learned from.
    `model` is a network's name or a run to fine-tune, `recipe` a paper's protocol, `teacher` a run or an
    ONNX detector to distil from, and `set` holds any other settings. An ONNX teacher also labels videos and
    unlabelled folders. After Ctrl-C the best weights so far are exported, and then KeyboardInterrupt goes
    on. After a kill, the same call resumes.
    Under `torchrun`, every process but the first returns an empty result.
    """
    started = time.monotonic()
    sources = [data] if isinstance(data, str | os.PathLike) else list(data)
    name = None if model is None else str(model)
    require_training("Training")
    from vedette.exporting.finish import export_and_report
    from vedette.nets.variants import variant
    from vedette.training import distributed
    from vedette.training.pipeline import fit_run, locked, require_unused
    from vedette.training.settings import asked_for, parse_settings

    asked = asked_for(set, size=size, minutes=minutes, epochs=epochs, seed=seed)

    footage, label = list(filter(is_footage, sources)), None
    if finding := find is not None or bool(example):
        if not footage:
            raise VedetteError(
                "--find labels videos and unlabelled pictures, and this data has labels already."
            )
        parse_settings(asked)  # a mistake is refused before the labelling
        if name and not locate(name).exists():
            variant(name)
        label = labeller(Footage(footage, frames, record), find, example, teacher)
    elif any(map(camera_at, footage)) or (not teacher and any(Path(one).is_file() for one in footage)):
        raise VedetteError(
            f"{name_of(footage[0])} is not a data set. Give its folder, its data.yaml or a COCO file. "
            "For a video or a camera, say what to look for, as with --find person,car."
        )
    elif frames is not None:
        raise VedetteError("--frames needs --find.")
    places = ["camera" if camera_at(source) else source for source in sources]
    terms = ascii([*map(str, (*places, name, recipe, teacher)), sorted(map(str, asked.items()))])
    terms += ascii((find, example, frames)) * finding
    with ExitStack() as held:
        with distributed.joined():
            run = Run(
                Path(distributed.broadcast(_default_folder(sources[0], resume)) if out is None else out)
            )
            labelling = None
            if not distributed.rank():
                journal = held.enter_context(locked(run, terms))
                require_unused(run, journal, resume or journal.interrupted)
            try:
                if label:
                    if not distributed.rank():
                        for source in footage:
                            require_outside(run.folder, Path(source))
                        labelling = _label(run, label, resume or journal.interrupted)
                    labelling, teacher, started = distributed.broadcast(labelling), None, time.monotonic()
                    sources = list(dict.fromkeys(run.labelled if one in footage else one for one in sources))
                    if not (name or recipe or run.checkpoint.exists()):
                        name = _STUDENT
                        asked = (_ANY_COLOUR if labelling and labelling["any_colour"] else {}) | asked
                trained = fit_run(run, sources[0], sources[1:], name, recipe, asked, teacher, started)
            except KeyboardInterrupt:
                held.close()  # a run that was stopped on purpose goes on only with --resume
                raise
            if distributed.rank():
                return {}
        result = export_and_report(run, trained.dataset, trained.scorer, trained.precision)
    if labelling:
        result |= {"labelling": labelling, "advice": labelling["advice"] + result["advice"]}
    if not trained.finished:
        say(f"{run.onnx} is usable. The same command with --resume finishes the run.")
        raise KeyboardInterrupt
    return result
