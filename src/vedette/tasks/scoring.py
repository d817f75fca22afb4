"""Scoring a model on labelled pictures, through the code that `predict` runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vedette.core.boxes import area
from vedette.data.dataset import Dataset, Sample, evenly_spaced
from vedette.data.transforms import Transform
from vedette.media.images import read_image
from vedette.media.picture import Picture
from vedette.metrics.evaluation import Evaluation
from vedette.runtime.model import Model
from vedette.runtime.preprocess import reduce
from vedette.tasks import task_named
from vedette.utils.progress import progress


class Scorer:
    def __init__(
        self,
        samples: Sequence[Sample],
        classes: tuple[str, ...],
        confidence: float | None = None,
        keep: bool = False,
        transform: Transform | None = None,
    ) -> None:
        """With no `confidence`, it counts at the threshold with the best F1.

        `keep` holds the pictures in memory, for scoring several models with the same preprocessing.
        """
        self.samples, self._classes = samples, classes
        self.confidence, self._transform = confidence, transform
        self._kept = dict[int, Picture]() if keep else None

    def _picture(self, index: int, model: Model) -> Picture:
        picture = Picture(self.samples[index].source)
        if self._kept is None or model.tiled:
            return picture
        if index not in self._kept:
            self._kept[index] = reduce(picture, model.card)
        return self._kept[index]

    def case(self, index: int, model: Model, masked: bool) -> tuple[Picture, Sample, Any]:
        """A picture, its boxes and, if `masked`, its mask."""
        sample = self.samples[index]
        mask = sample.mask.read() if masked and sample.mask else None
        if not self._transform:
            return self._picture(index, model), sample, mask
        view = self._transform.view(
            sample, read_image(sample.source), mask, sample.size, np.random.default_rng(index)
        )
        labels = replace(
            sample, xyxy=view.xyxy, class_ids=view.class_ids, crowd=view.ignored, areas=area(view.xyxy)
        )
        return Picture(view.image), labels, view.mask

    def matched_classes(self, model: Model) -> tuple[tuple[str, ...], np.ndarray]:
        """The classes to score, and the index among them of each of the model's, matched by name.

        Another tool's model may know many more than the set labels. Those get -1, and are left out.
        """
        classes = tuple(dict.fromkeys(self._classes + (() if model.card.foreign else model.card.classes)))
        return classes, np.array(
            [classes.index(name) if name in classes else -1 for name in model.card.classes]
        )

    def __call__(self, model: Model, max_detections: int = 100) -> Evaluation:
        return task_named(model.card.task).evaluate(self, model, max_detections)

    def altered(self, model: Model, max_detections: int = 100) -> dict[str, dict[str, Any]]:
        """The headline scores under each simulated condition."""
        rows: dict[str, dict[str, Any]] = {}
        conditions = task_named(model.card.task).CONDITIONS
        with progress("Altering pictures") as update:
            for name, transform in conditions.items():
                update(len(rows) / len(conditions), name)
                scorer = Scorer(self.samples, self._classes, self.confidence, transform=transform)
                rows[name] = scorer(model, max_detections).headline
        return rows


def validation(dataset: Dataset, settings: Mapping[str, Any]) -> Scorer:
    """What training and export score on. A set too small to split can only be scored on itself."""
    samples = evenly_spaced(dataset.splits.get("val") or dataset.split("train"), settings["val_images"])
    return Scorer(samples, dataset.classes, settings.get("confidence"), keep=True)
