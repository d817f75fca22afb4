"""`check`: what was read from a data set, and every problem with it."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from vedette.data.checks import split_problems
from vedette.data.dataset import classes_in
from vedette.data.load import warn_unvalidated
from vedette.data.read import read_dataset
from vedette.reports.label_sheet import SHEET, write_sheet
from vedette.tasks import task_named
from vedette.utils.files import PathLike, require_outside, require_replaceable


def check(data: PathLike, *, task: str | None = None, out: PathLike | None = None) -> dict[str, Any]:
    """Reads a data set and draws `labels.jpg`, a contact sheet, in `out` (by default a temporary folder)."""
    if task is not None:
        task_named(task)  # refuses an unknown one
    if out is not None:
        require_replaceable(Path(out) / SHEET, "check")
    dataset = read_dataset(data, task)
    if out is not None:
        require_outside(Path(out), dataset.root)
    sheet = write_sheet(dataset, out)
    unvalidated = warn_unvalidated(
        dataset.classes, dataset.splits.get("val", []), classes_in(dataset.samples)
    )
    return {
        "format": dataset.format,
        "task": dataset.task,
        "images": len(dataset.samples),
        "classes": dataset.counts(),
        "splits": {split: len(samples) for split, samples in dataset.splits.items()},
        "own_split": dataset.own_split,
        "problems": [asdict(problem) for problem in dataset.problems + split_problems(dataset)],
        "model_labelled": sum(sample.model_labelled for sample in dataset.samples),
        "unvalidated": unvalidated,
        "contact_sheet": os.fspath(sheet),
    }
