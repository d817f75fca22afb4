"""`check`: what was read from a data set, and every problem with it."""

import os
import tempfile
from dataclasses import asdict
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from vedette.core.files import PathLike, require_outside, require_replaceable, write
from vedette.data.dataset import Dataset, Problem, Sample, classes_in
from vedette.data.read import read_dataset
from vedette.data.splits import leaks
from vedette.media.draw import contact_sheet
from vedette.media.images import encode_image, read_preview
from vedette.tasks import task_named
from vedette.workflows.reading import tell_unvalidated

_CELL = (384, 384)
_PICTURES = 20
_SHEET = "labels.jpg"


def _split_problems(dataset: Dataset) -> list[Problem]:
    def name(sample: Sample) -> str:
        return sample.path.relative_to(dataset.root).as_posix()

    problems = [
        Problem(name(sample), f"leakage: this {split} image is a near-duplicate of {name(twin)} in train")
        for split, sample, twin in leaks(dataset)
    ]
    if "train" in dataset.splits:
        trained = dataset.counts("train")
        unseen = [label for label, count in dataset.counts().items() if count and not trained[label]]
        problems += [Problem(".", f"class {label!r} has no labels in train") for label in unseen]
    return problems


def _sheet(dataset: Dataset) -> np.ndarray:
    """Pictures with their labels drawn, taking the classes in turn so that rare ones show."""
    by_class: dict[int, list[Sample]] = {}
    for sample in dataset.samples:
        for index in set(sample.class_ids.tolist()) or {-1}:
            by_class.setdefault(index, []).append(sample)
    spread = (samples[:: max(1, len(samples) // _PICTURES)] for samples in by_class.values())
    chosen = list(dict.fromkeys(sample for turn in zip_longest(*spread) for sample in turn if sample))[
        :_PICTURES
    ]
    cells = []
    for sample in chosen:
        cell = read_preview(sample.source, _CELL)
        cells.append(cell)
        task_named(dataset.task).draw_labels(cell, sample, dataset.classes)
    return contact_sheet(cells, (max(c.shape[1] for c in cells), max(c.shape[0] for c in cells)), columns=4)


def check(data: PathLike, *, task: str | None = None, out: PathLike | None = None) -> dict[str, Any]:
    """Reads a data set and draws `labels.jpg`, a contact sheet, in `out` (by default a temporary folder)."""
    if task is not None:
        task_named(task)  # refuses an unknown one
    if out is not None:
        require_replaceable(Path(out) / _SHEET, "check")
    dataset = read_dataset(data, task)
    if out is not None:
        require_outside(Path(out), dataset.root)
    sheet = Path(out or tempfile.mkdtemp(prefix="vedette-")) / _SHEET
    write(sheet, encode_image(_sheet(dataset)), "check")
    unvalidated = tell_unvalidated(
        dataset.classes, dataset.splits.get("val", []), classes_in(dataset.samples)
    )
    return {
        "format": dataset.format,
        "task": dataset.task,
        "images": len(dataset.samples),
        "classes": dataset.counts(),
        "splits": {split: len(samples) for split, samples in dataset.splits.items()},
        "own_split": dataset.own_split,
        "problems": [asdict(problem) for problem in dataset.problems + _split_problems(dataset)],
        "unvalidated": unvalidated,
        "contact_sheet": os.fspath(sheet),
    }
