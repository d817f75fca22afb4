"""One network's training within `train`, and what it takes over from earlier runs."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vedette.core.errors import unknown
from vedette.core.files import PathLike, alone_in
from vedette.core.progress import say
from vedette.core.run import Run, find_weights
from vedette.data.dataset import Dataset
from vedette.metrics.scorer import Scorer, validation
from vedette.nets.store import read_tensors
from vedette.nets.variants import DEFAULTS, VARIANTS, lookup
from vedette.training.loop import fit
from vedette.training.settings import parse_settings
from vedette.training.start import begin, take_up
from vedette.training.teacher import Teacher
from vedette.workflows.reading import shares_of


def locked(run: Run) -> AbstractContextManager[None]:
    return alone_in(run.folder, f"Another training is using {run.folder}. Choose another --out.")


def lineage(run: Run, model: str | None, teacher: PathLike | None) -> tuple[str | None, dict[str, float]]:
    """The task, if anything but the labels settles it, and the held-out shares of the run that this follows.

    Splitting the data as that run did keeps what it learned from out of this one's validation.
    """
    named = lookup(model) if model else None
    if run.checkpoint.exists():
        earlier, named = run.checkpoint, None
    elif model and not named:
        if not Path(model).exists():
            raise unknown("network or run folder", model, VARIANTS)
        earlier = find_weights(model)
    elif teacher:
        earlier = find_weights(teacher)
    else:
        return named.task if named else None, {}
    card = read_tensors(earlier)[1]
    return (named or card).task, shares_of(card.trained_on.get("settings", {}))


@dataclass(frozen=True)
class Trained:
    """What export needs."""

    dataset: Dataset  # in the model's order of classes
    scorer: Scorer
    precision: str
    finished: bool


@dataclass(frozen=True)
class Course:
    """The data and settings that each network of one command is trained with."""

    data: PathLike
    dataset: Dataset
    asked: Mapping[str, Any]
    facts: Mapping[str, Any]  # for the card

    def train(self, run: Run, model: str | None, teacher: PathLike | None, started: float) -> Trained:
        """Begins in `run`, or goes on there."""
        asked, tutor = parse_settings(self.asked), Teacher(find_weights(teacher)) if teacher else None
        if run.checkpoint.exists():
            start = take_up(run, self.dataset, model, asked, tutor)
        else:
            start = begin(self.dataset, model or DEFAULTS[self.dataset.task], asked, tutor, **self.facts)
        card, settings = start.learner.card, start.learner.settings
        dataset = self.dataset.renumbered(card.classes)
        scorer = validation(dataset, settings.model_dump())
        same = "" if "val" in dataset.splits else " of the same"
        say(
            f"Training {card.network} at {card.size[0]}x{card.size[1]} on {start.learner.device}: "
            f"{card.trained_on['images']} images, {len(card.classes)} class(es), "
            f"validating on {len(scorer.samples)}{same}. Writing to {run.folder}."
        )
        with locked(run):
            run.write_places(data=self.data, teacher=teacher)
            fit(start.learner, dataset.split("train"), scorer, run, start.standing, started, start.baseline)
        return Trained(dataset, scorer, settings.precision, start.standing.done == 1)
