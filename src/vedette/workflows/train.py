"""`train`: fit, export, score and report."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any

from vedette.core.errors import VedetteError, unknown
from vedette.core.files import PathLike, numbered, unused
from vedette.core.letterbox import Size
from vedette.core.progress import say
from vedette.core.run import Run, find_weights
from vedette.data.dataset import Dataset
from vedette.data.read import dataset_root
from vedette.metrics.scorer import Scorer, validation
from vedette.workflows.export import export_and_report
from vedette.workflows.extras import require_training
from vedette.workflows.reading import read_and_tell, shares_of
from vedette.workflows.recipes import recipe_named


def _choose_run(data: Path, out: PathLike | None, resume: bool) -> Run:
    if out is None:
        first = Path("runs") / (dataset_root(data).name or "run")
        existing = list(takewhile(Path.exists, map(first.with_name, numbered(first.name))))
        out = existing[-1] if resume and existing else unused(first)
    run = Run(Path(out))
    ours = [run.weights, run.checkpoint, run.onnx, run.float_onnx, run.report]
    ours += [] if resume else [run.teacher.weights]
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


def _lineage(
    run: Run, resumed: bool, model: str | None, teacher: Path | None
) -> tuple[str | None, dict[str, float]]:
    """The task, if anything but the labels settles it, and the held-out shares of the run that this follows.

    Splitting the data as that run did keeps what it learned from out of this one's validation.
    """
    from vedette.nets.store import read_tensors
    from vedette.nets.variants import VARIANTS, lookup

    named = lookup(model) if model else None
    if model and not named and not resumed and not Path(model).exists():
        raise unknown("network or run folder", model, VARIANTS)
    earlier = run.checkpoint if resumed else find_weights(model) if model and not named else teacher
    if earlier is None:
        return named.task if named else None, {}
    card = read_tensors(earlier)[1]
    return named.task if named and not resumed else card.task, shares_of(card.trained_on.get("settings", {}))


def _fit(
    run: Run,
    data: PathLike,
    dataset: Dataset,
    model: str | None,
    asked: Mapping[str, Any],
    teacher: Path | None,
    started: float,
    facts: Mapping[str, Any],
) -> tuple[Dataset, Scorer, str, bool]:
    """Trains into `run`, or goes on there. Returns what export needs, and whether it finished."""
    from vedette.nets.variants import DEFAULTS
    from vedette.training.loop import fit
    from vedette.training.settings import parse_settings
    from vedette.training.start import begin, take_up
    from vedette.training.teacher import Teacher

    settings, tutor = parse_settings(asked), Teacher(teacher) if teacher else None
    if run.checkpoint.exists():
        start = take_up(run, dataset, model, settings, tutor)
    else:
        start = begin(dataset, model or DEFAULTS[dataset.task], settings, tutor, **facts)
    card, settings = start.learner.card, start.learner.settings
    dataset = dataset.renumbered(card.classes)
    scorer = validation(dataset, settings.model_dump())
    same = "" if "val" in dataset.splits else " of the same"
    say(
        f"Training {card.network} at {card.size[0]}x{card.size[1]} on {start.learner.device}: "
        f"{len(dataset.split('train'))} images, {len(card.classes)} class(es), "
        f"validating on {len(scorer.samples)}{same}. Writing to {run.folder}."
    )
    with _alone_in(run):
        run.write_places(data=data, teacher=teacher)
        fit(start.learner, dataset.split("train"), scorer, run, start.standing, started, start.baseline)
    return dataset, scorer, settings.precision, start.standing.done == 1


def train(
    data: PathLike,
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

    `model` is a network's name or a run to fine-tune, `recipe` a paper's protocol, `teacher` a run to distil
    from, and `set` holds any other settings. After Ctrl-C the best weights so far are exported, and then
    KeyboardInterrupt goes on.
    """
    started = time.monotonic()
    named = {"size": size, "minutes": minutes, "epochs": epochs, "seed": seed}
    asked = {**(set or {}), **{name: value for name, value in named.items() if value is not None}}
    if "minutes" in asked and "epochs" in asked:
        raise VedetteError("Give --minutes or --epochs, not both.")
    protocol, name = recipe_named(recipe) if recipe else None, None if model is None else str(model)
    run = _choose_run(Path(data), out, resume)
    require_training("Training")
    from vedette.nets.variants import variant
    from vedette.training.settings import parse_settings

    resumed = run.checkpoint.exists()
    tutor = teacher or (run.place("teacher") if resumed else None)
    if protocol:
        asked, name = protocol.with_changes(asked), name or protocol.model
    task, shares = _lineage(run, resumed, name, find_weights(tutor) if tutor else None)
    if protocol and task != variant(protocol.model).task:
        raise VedetteError(
            f"The {recipe} recipe is for networks like {protocol.model}, and {name} is trained to {task}."
        )
    settings = parse_settings(asked := shares | asked)
    dataset = read_and_tell(data, task, **shares_of(settings.model_dump()))
    if not any((~sample.crowd).any() for sample in dataset.split("train")):
        raise VedetteError(f"The train split of {data} has no labelled objects to learn from.")
    if protocol and dataset.own_split:
        say("The set has splits of its own, which are kept in place of the paper's shares.")

    facts = {"recipe": recipe} if recipe else {}
    if protocol and protocol.teacher and not teacher and (not tutor or run.teacher.weights.exists()):
        asked |= {"minutes": settings.minutes / 2} if settings.minutes else {}
        if not resumed:
            if not _fit(run.teacher, data, dataset, protocol.teacher, asked, None, started, facts)[-1]:
                say("The same command with --resume finishes the teacher, and then trains its student.")
                raise KeyboardInterrupt
            started = time.monotonic()
        tutor = run.teacher.folder
    weights = find_weights(tutor) if tutor else None
    dataset, scorer, precision, finished = _fit(run, data, dataset, name, asked, weights, started, facts)
    with _alone_in(run):
        result = export_and_report(run, dataset, scorer, precision)
    if not finished:
        say(f"{run.onnx} is usable. The same command with --resume finishes the run.")
        raise KeyboardInterrupt
    return result
