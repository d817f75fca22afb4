"""Scoring a model on labelled pictures, through the code that `predict` runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vedette.core.boxes import area
from vedette.core.detections import MAX_DETECTIONS, Detections
from vedette.core.masks import Segmentation
from vedette.core.progress import progress
from vedette.core.threads import cores, overlap
from vedette.data.dataset import Dataset, Sample, spread
from vedette.data.views import CONDITIONS, Alteration
from vedette.media.images import read_image
from vedette.media.picture import Picture
from vedette.metrics.detection import evaluate
from vedette.metrics.evaluation import Evaluation
from vedette.metrics.pixels import evaluate_pixels, tally
from vedette.runtime.decoders import SCORING_CONFIDENCE
from vedette.runtime.model import Model
from vedette.runtime.preprocess import reduce


class Scorer:
    def __init__(
        self,
        samples: Sequence[Sample],
        classes: tuple[str, ...],
        confidence: float | None = None,
        keep: bool = False,
        alteration: Alteration | None = None,
    ) -> None:
        """With no `confidence`, it counts at the threshold with the best F1.

        `keep` holds the pictures in memory, for scoring several models with the same preprocessing.
        """
        self.samples, self._classes = samples, classes
        self._confidence, self._alteration = confidence, alteration
        self._kept = dict[int, Picture]() if keep else None

    def _picture(self, index: int, model: Model) -> Picture:
        picture = Picture(self.samples[index].source)
        if self._kept is None or model.tiled:
            return picture
        if index not in self._kept:
            self._kept[index] = reduce(picture, model.card)
        return self._kept[index]

    def _case(self, index: int, model: Model, masked: bool) -> tuple[Picture, Sample, Any]:
        """A picture, its boxes and, if `masked`, its mask."""
        sample = self.samples[index]
        mask = sample.mask.read() if masked and sample.mask else None
        if not self._alteration:
            return self._picture(index, model), sample, mask
        view = self._alteration.view(
            sample, read_image(sample.source), mask, sample.size, np.random.default_rng(index)
        )
        labels = replace(
            sample, xyxy=view.xyxy, class_ids=view.class_ids, crowd=view.ignored, areas=area(view.xyxy)
        )
        return Picture(view.image), labels, view.mask

    def __call__(self, model: Model, max_detections: int = 100) -> Evaluation:
        """The model's classes are matched to the labels' by name.

        Another tool's model may know many more than the set labels, and those are left out.
        """
        classes = tuple(dict.fromkeys(self._classes + (() if model.card.foreign else model.card.classes)))
        ids = np.array([classes.index(name) if name in classes else -1 for name in model.card.classes])
        if model.card.task == "segment":
            return self._masks(model, classes, np.append(0, ids + 1).astype(np.uint8))

        def detect(index: int) -> tuple[Sample, Detections]:
            picture, labels, _ = self._case(index, model, masked=False)
            one: Any = model.look(picture, SCORING_CONFIDENCE, most=max(max_detections, MAX_DETECTIONS))
            return labels, Detections(one.xyxy, one.scores, ids[one.class_ids], classes)[
                ids[one.class_ids] >= 0
            ]

        samples, found = zip(*overlap(detect, range(len(self.samples)), cores()), strict=True)
        return evaluate(samples, found, classes, self._confidence, max_detections)

    def altered(self, model: Model, max_detections: int = 100) -> dict[str, dict[str, Any]]:
        """The headline scores under each simulated condition."""
        rows: dict[str, dict[str, Any]] = {}
        conditions = CONDITIONS[model.card.task]
        with progress("Altering pictures") as update:
            for name, alteration in conditions.items():
                update(len(rows) / len(conditions), name)
                scorer = Scorer(self.samples, self._classes, self._confidence, alteration=alteration)
                rows[name] = scorer(model, max_detections).headline
        return rows

    def _masks(self, model: Model, classes: tuple[str, ...], values: np.ndarray) -> Evaluation:
        def segment(picture: Picture) -> Segmentation:
            found: Any = model.look(picture, 0.5 if self._confidence is None else self._confidence)
            return replace(found, values=values[found.values], classes=classes)

        def count(index: int) -> np.ndarray:
            picture, _, truth = self._case(index, model, masked=True)
            return tally(segment(picture), truth)

        def again(index: int) -> Segmentation:
            return segment(self._case(index, model, masked=False)[0])

        tallies = overlap(count, range(len(self.samples)), cores())
        return evaluate_pixels(self.samples, tallies, again, classes, self._confidence)


def validation(dataset: Dataset, settings: Mapping[str, Any]) -> Scorer:
    """What training and export score on. A set too small to split can only be scored on itself."""
    samples = spread(dataset.splits.get("val") or dataset.split("train"), settings["val_images"])
    return Scorer(samples, dataset.classes, settings.get("confidence"), keep=True)
