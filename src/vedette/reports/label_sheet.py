"""A contact sheet of a data set's pictures with their labels."""

import tempfile
from itertools import zip_longest
from pathlib import Path

import numpy as np

from vedette.data.dataset import Dataset, Sample
from vedette.media.draw import contact_sheet
from vedette.media.images import encode_image, read_preview
from vedette.tasks import task_named
from vedette.utils.files import PathLike, write

_CELL = (384, 384)
_PICTURES = 20
SHEET = "labels.jpg"


def label_sheet(dataset: Dataset) -> np.ndarray:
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


def write_sheet(dataset: Dataset, folder: PathLike | None = None) -> Path:
    """Draws the contact sheet, by default in a temporary folder, and returns its path."""
    sheet = Path(folder or tempfile.mkdtemp(prefix="vedette-")) / SHEET
    write(sheet, encode_image(label_sheet(dataset)), "check")
    return sheet
