"""`train`: fit, export, score and report."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any

from vedette.core.errors import VedetteError
from vedette.core.files import PathLike, numbered, unused
from vedette.core.letterbox import Size
from vedette.core.progress import say
from vedette.core.run import Run
from vedette.data.read import dataset_root
from vedette.workflows.export import export_and_report, note_data, validation
from vedette.workflows.extras import require_training
from vedette.workflows.reading import read_and_tell


def _choose_run(data: Path, out: PathLike | None, resume: bool) -> Run:
    if out is None:
        first = Path("runs") / (dataset_root(data).name or "run")
        existing = list(takewhile(Path.exists, map(first.with_name, numbered(first.name))))
        out = existing[-1] if resume and existing else unused(first)
    run = Run(Path(out))
    ours = (run.weights, run.checkpoint, run.onnx, run.float_onnx, run.report)
    if not (resume and run.checkpoint.exists()) and any(file.exists() for file in ours):
        cure = (
            "has no last.safetensors to resume from" if resume else "--resume goes on with an unfinished one"
        )
        raise VedetteError(f"{run.folder} already holds a run. Choose another --out ({cure}).")
    return run


@contextmanager
def _alone_in(run: Run) -> Iterator[None]:
    from filelock import FileLock, Timeout

    run.folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(run.folder / ".lock", timeout=0):
            yield
    except Timeout as error:
        raise VedetteError(f"Another training is using {run.folder}. Choose another --out.") from error


def train(
    data: PathLike,
    *,
    model: PathLike | None = None,
    size: int | str | Size | None = None,
    minutes: float | None = None,
    epochs: int | None = None,
    set: Mapping[str, Any] | None = None,
    seed: int | None = None,
    out: PathLike | None = None,
    resume: bool = False,
) -> dict[str, Any]:
    """Trains a detector on a labelled folder and leaves a run folder with a ready model.onnx.

    `model` is a network's name or a run to fine-tune, and `set` holds any other settings. After Ctrl-C the
    best weights so far are exported, and then KeyboardInterrupt goes on.
    """
    started = time.monotonic()
    named = {"size": size, "minutes": minutes, "epochs": epochs, "seed": seed}
    asked = {**(set or {}), **{name: value for name, value in named.items() if value is not None}}
    if "minutes" in asked and "epochs" in asked:
        raise VedetteError("Give --minutes or --epochs, not both.")
    run = _choose_run(Path(data), out, resume)
    require_training("Training")
    from vedette.training.settings import parse_settings

    settings = parse_settings(asked)
    dataset = read_and_tell(data)
    if not any((~sample.crowd).any() for sample in dataset.split("train")):
        raise VedetteError(f"The train split of {data} has no boxes to learn from.")

    from vedette.training.loop import fit
    from vedette.training.start import begin, take_up

    name = None if model is None else str(model)
    if resume and run.checkpoint.exists():
        start = take_up(run, dataset, name, settings)
    else:
        start = begin(dataset, name, settings)
    card, settings = start.learner.card, start.learner.settings
    dataset = dataset.renumbered(card.classes)
    scorer = validation(dataset, card)
    same = "" if "val" in dataset.splits else " of the same"
    say(
        f"Training {card.network} at {card.size[0]}x{card.size[1]} on {start.learner.device}: "
        f"{len(dataset.split('train'))} images, {len(card.classes)} class(es), "
        f"validating on {len(scorer.samples)}{same}. Writing to {run.folder}."
    )
    with _alone_in(run):
        note_data(run, data)
        fit(start.learner, dataset.split("train"), scorer, run, start.standing, started, start.baseline)
        result = export_and_report(run, dataset, scorer, settings.precision)
    if start.standing.done < 1:
        say(f"{run.onnx} is usable. The same command with --resume finishes the run.")
        raise KeyboardInterrupt
    return result
