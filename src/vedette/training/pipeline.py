"""From data to trained weights: read the data, train any teacher, and then train the network."""

import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vedette.core.run import READY, Run, find_weights, locate
from vedette.data.dataset import Dataset
from vedette.data.load import load_dataset, shares_of, split_version_of, warn_unvalidated
from vedette.data.read import has_labels
from vedette.data.splits import SPLIT_VERSION
from vedette.labelling.teacher import fill_labels, label_pictures
from vedette.nets.variants import VARIANTS, lookup, variant
from vedette.nets.weights import read_tensors
from vedette.runtime.load import load
from vedette.runtime.model import Model
from vedette.tasks import task_named
from vedette.tasks.scoring import Scorer, validation
from vedette.training import distributed
from vedette.training.loop import fit
from vedette.training.recipes import recipe_named
from vedette.training.settings import parse_settings
from vedette.training.start import new_run, resume_run
from vedette.training.teacher import Teacher
from vedette.utils.errors import VedetteError, unknown
from vedette.utils.files import PathLike, job, numbered
from vedette.utils.journal import Journal
from vedette.utils.progress import say


def locked(run: Run, terms: str) -> AbstractContextManager[Journal]:
    return job(run.folder, terms, f"Another training is using {run.folder}. Choose another --out.")


def require_unused(run: Run, journal: Journal, resume: bool) -> None:
    """Refuses a folder that holds a run, unless it is being resumed or this job wrote it."""
    theirs = [run.weights, run.checkpoint, run.onnx, run.float_onnx, run.report]
    theirs += [] if resume else [run.teacher.weights]
    if not (resume and run.checkpoint.exists()) and any(
        file.exists() and not journal.wrote(file) for file in theirs
    ):
        cure = (
            "has no last.safetensors to resume from" if resume else "--resume goes on with an unfinished one"
        )
        raise VedetteError(f"{run.folder} already holds a run. Choose another --out ({cure}).")


def require_objects(dataset: Dataset) -> None:
    if not any((~sample.crowd).any() for sample in dataset.split("train")):
        raise VedetteError(f"The train split of {dataset.root} has no labelled objects to learn from.")


def _onnx_teacher(teacher: PathLike | None) -> Model | None:
    """A teacher that has no trainable weights, loaded."""
    if not teacher or Run(place := locate(teacher)).weights.is_file() or place.suffix == ".safetensors":
        return None
    if (model := load(teacher)).card.task != "detect":
        raise VedetteError(f"The teacher {teacher} is a segmenter, so give its run folder.")
    return model


def _read_taught(
    run: Run, sources: Sequence[PathLike], teacher: Model, splitting: dict[str, Any]
) -> tuple[PathLike, list[Dataset], dict[str, Any]]:
    """The first set's place, each set with the teacher's labels, and what the card should say of that."""
    places, datasets, facts = [], list[Dataset](), dict[str, Any]()
    for source, name in zip(sources, numbered(run.labelled.name), strict=False):
        if not (labelled := has_labels(source)):
            if not distributed.rank():
                label_pictures(
                    Path(source), teacher, run.folder / name, datasets[0].classes if datasets else ()
                )
            source = distributed.broadcast(run.folder / name)
        dataset = load_dataset(source, "detect", **({} if datasets else splitting))
        if not datasets and labelled:
            dataset, facts["teacher"] = fill_labels(dataset, teacher)
        elif not (datasets or dataset.classes):
            raise VedetteError("The teacher found nothing in the pictures. Try it with `vedette predict`.")
        places.append(source)
        datasets.append(dataset)
    return places[0], datasets, facts


def _lineage(
    run: Run, model: str | None, teacher: PathLike | None
) -> tuple[str | None, dict[str, float], int]:
    """The task, if anything but the labels settles it, and the shares and split version of the earlier run.

    Splitting the data as that run did keeps what it learned from out of this one's validation.
    """
    named = lookup(model) if model else None
    if run.checkpoint.exists():
        earlier, named = run.checkpoint, None
    elif model and not named:
        if not locate(model).exists():
            raise unknown("network or run folder", model, [*VARIANTS, *READY])
        earlier = find_weights(model)
    elif teacher:
        earlier = find_weights(teacher)
    elif run.teacher.checkpoint.exists():
        earlier = run.teacher.checkpoint
    else:
        return named.task if named else None, {}, SPLIT_VERSION
    card = read_tensors(earlier)[1]
    return (named or card).task, shares_of(card.trained_on.get("settings", {})), split_version_of(card)


@dataclass(frozen=True)
class Trained:
    """What export needs."""

    dataset: Dataset  # in the model's order of classes
    scorer: Scorer
    precision: str
    finished: bool


@dataclass(frozen=True)
class TrainingJob:
    """The data and settings that each network of one command is trained with."""

    data: PathLike
    dataset: Dataset
    asked: Mapping[str, Any]
    facts: Mapping[str, Any]  # for the card
    labeller: PathLike | None = None  # an ONNX teacher, whose labels are in `dataset`

    def train(self, run: Run, model: str | None, teacher: PathLike | None, started: float) -> Trained:
        """Starts or resumes training in `run`. The caller must hold the folder's lock."""
        if not distributed.rank():
            run.require_room()
        asked, tutor = parse_settings(self.asked), Teacher(find_weights(teacher)) if teacher else None
        if run.checkpoint.exists():
            start = resume_run(run, self.dataset, model, asked, tutor)
        else:
            facts = {**self.facts, "split_version": self.dataset.split_version}
            start = new_run(
                self.dataset, model or task_named(self.dataset.task).DEFAULT_NETWORK, asked, tutor, **facts
            )
        card, settings = start.trainer.card, start.trainer.settings
        dataset = self.dataset.renumbered(card.classes)
        scorer = validation(dataset, settings.model_dump())
        distributed.require_same(
            (card.trained_on["digest"], card.trained_on["settings"], start.run_state.step),
            "The processes differ in their data, settings or checkpoint. To resume, all need one run folder.",
        )
        same = "" if "val" in dataset.splits else " of the same"
        say(
            f"Training {card.network} at {card.size[0]}x{card.size[1]} on {start.trainer.device}: "
            f"{card.trained_on['images']} images, {len(card.classes)} class(es), "
            f"validating on {len(scorer.samples)}{same}. Writing to {run.folder}."
        )
        if not distributed.rank():
            warn_unvalidated(card.classes, scorer.samples, range(len(card.classes)))
            run.write_places(data=self.data, teacher=teacher or self.labeller)
        fit(start.trainer, dataset.split("train"), scorer, run, start.run_state, started, start.baseline)
        distributed.broadcast(None)  # the leader has written the weights
        return Trained(dataset, scorer, settings.precision, start.run_state.done == 1)


def fit_run(
    run: Run,
    data: PathLike,
    more: Sequence[PathLike],
    name: str | None,
    recipe: str | None,
    asked: dict[str, Any],
    teacher: PathLike | None,
    started: float,
) -> Trained:
    """Reads the data, and trains the recipe's teacher if it has one, and then the network `name`."""
    protocol, resumed = recipe_named(recipe) if recipe else None, run.checkpoint.exists()
    own_teacher = None if teacher or not protocol else protocol.teacher
    if resumed:
        teacher = teacher or (run.teacher.folder if run.teacher.weights.exists() else run.place("teacher"))
    elif run.teacher.weights.exists() and not own_teacher:
        raise VedetteError(f"{run.folder} was still training its teacher. Resume it with its --recipe.")
    if protocol:
        asked, name = protocol.with_changes(asked), name or protocol.model
    labeller = None
    if onnx_teacher := _onnx_teacher(teacher):
        labeller, teacher = teacher, None
    task, shares, version = _lineage(run, name, teacher)
    if protocol and task != variant(protocol.model).task:
        raise VedetteError(
            f"The {recipe} recipe is for networks like {protocol.model}, and {name} is not one."
        )
    settings = parse_settings(asked := shares | asked)
    if own_teacher and settings.minutes and (not resumed or run.teacher.weights.exists()):
        asked["minutes"] = settings.minutes / 2

    splitting = {"split_version": version, **shares_of(settings.model_dump())}
    facts: dict[str, Any] = {}
    if onnx_teacher:
        if task not in (None, "detect"):
            raise VedetteError(f"The teacher {labeller} detects, and the student is to {task}.")
        data, (dataset, *others), facts = _read_taught(run, [data, *more], onnx_teacher, splitting)
    else:
        dataset = load_dataset(data, task, **splitting)
        others = [load_dataset(other, dataset.task) for other in more]
    dataset = dataset.joined(others) if others else dataset
    require_objects(dataset)
    if protocol and dataset.own_split:
        say("The set has splits of its own, which are kept in place of the paper's shares.")

    training_job = TrainingJob(data, dataset, asked, facts | ({"recipe": recipe} if recipe else {}), labeller)
    if own_teacher and not resumed:
        if not training_job.train(run.teacher, own_teacher, None, started).finished:
            say("The same command with --resume finishes the teacher, and then trains its student.")
            raise KeyboardInterrupt
        teacher, started = run.teacher.folder, time.monotonic()
    return training_job.train(run, name, teacher, started)
