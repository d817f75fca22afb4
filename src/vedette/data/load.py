"""Loading a data set for training or scoring, and reporting its problems."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from vedette.core.card import Card
from vedette.data.dataset import Dataset, Sample, classes_in
from vedette.data.palette import FOREGROUND
from vedette.data.read import read_dataset
from vedette.data.splits import SPLIT_VERSION
from vedette.utils.errors import VedetteError
from vedette.utils.files import PathLike
from vedette.utils.progress import say

_SHOWN = 10


def shares_of(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that say how much is held out of a set with no splits of its own."""
    return {name: settings[name] for name in ("val_share", "test_share") if name in settings}


def split_version_of(card: Card) -> int:
    """Returns the split method that a model was trained with, so that it is scored on unseen pictures.

    Cards older than version 2 do not say. A ready model, known by its `limits`, saw no user's data.
    """
    unsplit = card.foreign or "limits" in card.trained_on
    return int(card.trained_on.get("split_version", SPLIT_VERSION if unsplit else 1))


def load_dataset(
    data: PathLike, task: str | None = None, only: str | None = None, **splitting: Any
) -> Dataset:
    """Reads a data set and prints its problems."""
    dataset = read_dataset(data, task, only=only, **splitting)
    if dataset.format == "masks" and dataset.task == "detect":
        say("The set has masks and no boxes, so each connected region gives a box.")
    for problem in dataset.problems[:_SHOWN]:
        say(f"Problem: {problem.file}: {problem.message}")
    if len(dataset.problems) > _SHOWN:
        say(f"There are {len(dataset.problems) - _SHOWN} more problems; `vedette check` lists them all.")
    return dataset


def warn_unvalidated(classes: Sequence[str], val: Sequence[Sample], among: Iterable[int]) -> list[str]:
    """Names the classes, of those with the ids `among`, that validation cannot score."""
    if names := [classes[index] for index in sorted(set(among) - classes_in(val))]:
        say(f"Warning: validation has no labels of {', '.join(names)}, so no score covers them.")
    return names


def load_dataset_for(card: Card, data: PathLike, only: str | None = None) -> Dataset:
    """Reads the data set to score a model on, split as it was for that model's training."""
    shares = shares_of(card.trained_on.get("settings", {}))
    dataset = load_dataset(data, card.task, only, split_version=split_version_of(card), **shares)
    # Binary masks do not name their class, so it is whichever a binary segmenter finds.
    if (
        card.task == "segment"
        and len(card.classes) == len(dataset.classes) == 1
        and FOREGROUND in card.classes + dataset.classes
    ):
        return replace(dataset, classes=card.classes)
    if not set(dataset.classes) & set(card.classes):
        raise VedetteError(
            f"The model finds {', '.join(card.classes)}, but {dataset.root} labels "
            f"{', '.join(dataset.classes) or 'nothing'}. Classes are matched by name."
        )
    return dataset
