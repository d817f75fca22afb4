"""`train`: fit, export, score and report."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import takewhile
from pathlib import Path
from typing import Any

from vedette.core.errors import VedetteError
from vedette.core.files import PathLike, numbered, unused
from vedette.core.letterbox import Size
from vedette.core.progress import say
from vedette.core.run import Run
from vedette.data.read import dataset_root, has_labels
from vedette.workflows.export import export_and_report
from vedette.workflows.extras import require_training


def _default_folder(data: Path, resume: bool) -> Path:
    first = Path("runs") / (
        (dataset_root(data).name if has_labels(data) or data.is_dir() else data.stem) or "run"
    )
    existing = list(takewhile(Path.exists, map(first.with_name, numbered(first.name))))
    return existing[-1] if resume and existing else unused(first)


def asked_for(settings: Mapping[str, Any] | None, **options: Any) -> dict[str, Any]:
    """The settings and the options that were given."""
    asked = {**(settings or {}), **{name: value for name, value in options.items() if value is not None}}
    if "minutes" in asked and "epochs" in asked:
        raise VedetteError("Give --minutes or --epochs, not both.")
    return asked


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
    unlabelled folders.
    After Ctrl-C the best weights so far are exported, and then
    KeyboardInterrupt goes on. After a kill, the same call resumes.
    Under `torchrun`, every process but the first returns an empty result.
    """
    started = time.monotonic()
    data, *more = [data] if isinstance(data, str | os.PathLike) else data
    asked = asked_for(set, size=size, minutes=minutes, epochs=epochs, seed=seed)
    name = None if model is None else str(model)
    require_training("Training")
    from vedette.training import team
    from vedette.workflows.stages import fit_run, locked, require_unused

    terms = ascii([*map(str, (data, *more, name, recipe, teacher)), sorted(map(str, asked.items()))])
    with ExitStack() as held:
        with team.joined():
            run = Run(Path(team.agreed(_default_folder(Path(data), resume)) if out is None else out))
            if not team.rank():
                journal = held.enter_context(locked(run, terms))
                require_unused(run, journal, resume or journal.interrupted)
            try:
                trained = fit_run(run, data, more, name, recipe, asked, teacher, started)
            except KeyboardInterrupt:
                held.close()  # a run that was stopped on purpose goes on only with --resume
                raise
            if team.rank():
                return {}
        result = export_and_report(run, trained.dataset, trained.scorer, trained.precision)
    if not trained.finished:
        say(f"{run.onnx} is usable. The same command with --resume finishes the run.")
        raise KeyboardInterrupt
    return result
