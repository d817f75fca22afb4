"""`train`: fit, export, score and report."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import takewhile
from pathlib import Path
from typing import Any

from vedette.core.letterbox import Size
from vedette.core.run import Run
from vedette.data.read import dataset_root, has_labels
from vedette.utils.extras import require_training
from vedette.utils.files import PathLike, numbered, unused
from vedette.utils.progress import say


def _default_folder(data: Path, resume: bool) -> Path:
    is_video = data.is_file() and not has_labels(data)
    first = Path("runs") / ((data.stem if is_video else dataset_root(data).name) or "run")
    existing = list(takewhile(Path.exists, map(first.with_name, numbered(first.name))))
    return existing[-1] if resume and existing else unused(first)


def train(
    data: PathLike | Sequence[PathLike],
    *,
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

    Of several folders, the first gives the validation set, and the others are only learned from.
    `model` is a network's name or a run to fine-tune, `recipe` a paper's protocol, `teacher` a run or an
    ONNX detector to distil from, and `set` holds any other settings. An ONNX teacher also labels videos and
    unlabelled folders. After Ctrl-C the best weights so far are exported, and then KeyboardInterrupt goes
    on. After a kill, the same call resumes.
    Under `torchrun`, every process but the first returns an empty result.
    """
    started = time.monotonic()
    data, *more = [data] if isinstance(data, str | os.PathLike) else data
    name = None if model is None else str(model)
    require_training("Training")
    from vedette.exporting.finish import export_and_report
    from vedette.training import distributed
    from vedette.training.pipeline import fit_run, locked, require_unused
    from vedette.training.settings import asked_for

    asked = asked_for(set, size=size, minutes=minutes, epochs=epochs, seed=seed)

    terms = ascii([*map(str, (data, *more, name, recipe, teacher)), sorted(map(str, asked.items()))])
    with ExitStack() as held:
        with distributed.joined():
            run = Run(
                Path(distributed.broadcast(_default_folder(Path(data), resume)) if out is None else out)
            )
            if not distributed.rank():
                journal = held.enter_context(locked(run, terms))
                require_unused(run, journal, resume or journal.interrupted)
            try:
                trained = fit_run(run, data, more, name, recipe, asked, teacher, started)
            except KeyboardInterrupt:
                held.close()  # a run that was stopped on purpose goes on only with --resume
                raise
            if distributed.rank():
                return {}
        result = export_and_report(run, trained.dataset, trained.scorer, trained.precision)
    if not trained.finished:
        say(f"{run.onnx} is usable. The same command with --resume finishes the run.")
        raise KeyboardInterrupt
    return result
