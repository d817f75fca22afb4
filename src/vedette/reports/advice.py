"""Telling a poor model from a good one, and what to try next."""

from collections.abc import Iterator
from pathlib import Path

from vedette.core.card import Card
from vedette.data.dataset import Dataset
from vedette.reports.label_sheet import write_sheet
from vedette.utils.errors import VedetteError
from vedette.utils.text import percent

_POOR_F1, _POOR_RECALL = 0.5, 0.3
_FEW_EPOCHS, _FEW_PICTURES, _FEW_LABELS = 15, 50, 5


def _remedies(card: Card, dataset: Dataset, folder: Path) -> Iterator[str]:
    if (epochs := card.trained_on.get("epochs", _FEW_EPOCHS)) < _FEW_EPOCHS:
        yield f"Train for longer, with more --minutes: these weights had only {epochs:g} epoch(s)."
    if (pictures := len(set(dataset.splits.get("train", ())))) < _FEW_PICTURES:
        yield f"Add pictures, with `vedette label` or more --frames: there are only {pictures} to learn from."
    try:
        sheet = write_sheet(dataset, folder)
    except VedetteError:  # the run's folder has a user's file of that name
        sheet = write_sheet(dataset)
    yield f"Check in {sheet} that every object is labelled, and correct the labels with `vedette label`."


def advice(card: Card, dataset: Dataset, folder: Path) -> list[str]:
    """What is wrong with a trained model and what to try, or nothing. Draws a contact sheet if it is poor."""
    faults = []
    if (f1 := card.scores.get("f1") or 0.0) < _POOR_F1:
        faults.append(f"This model is poor, with an F1 of {percent(f1)}. Do not rely on it for alarms.")
    else:
        faults += [
            f"This model finds only {percent(row['recall'])}% of the {name!r} labels. Add pictures of it."
            for name, row in card.scores["classes"].items()
            if row["labels"] >= _FEW_LABELS and row["recall"] < _POOR_RECALL
        ]
    return [*faults, *_remedies(card, dataset, folder)] if faults else []
