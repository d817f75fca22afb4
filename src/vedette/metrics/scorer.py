"""Scoring a model on labelled pictures, through the code that `predict` runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vedette.core.boxes import area
from vedette.core.decode import SCORING_CONFIDENCE
from vedette.core.detections import MAX_DETECTIONS, Detections
from vedette.core.masks import Segmentation
from vedette.core.progress import progress
from vedette.core.threads import cores, overlap
from vedette.data.dataset import Dataset, Sample, spread
from vedette.data.views import CONDITIONS, Alteration
from vedette.media.images import read_image
from vedette.metrics.detection import evaluate
from vedette.metrics.evaluation import Evaluation
from vedette.metrics.pixels import evaluate_pixels, tally
from vedette.runtime.model import Model
from vedette.runtime.sources import Kept, Still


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

        `keep` holds the pictures in memory, for scoring several models of one input size.
        """
        self.samples, self._classes = samples, classes
        self._confidence, self._alteration = confidence, alteration
        self._kept = [Kept(sample.source) for sample in samples] if keep else None

    def _case(self, index: int, masked: bool) -> tuple[Still, Sample, Any]:
        """A picture, its boxes and, if `masked`, its mask."""
        sample = self.samples[index]
        mask = sample.mask.read() if masked and sample.mask else None
        if not self._alteration:
            return self._kept[index] if self._kept else Still(sample.source), sample, mask
        view = self._alteration.view(
            sample, read_image(sample.source), mask, sample.size, np.random.default_rng(index)
        )
        labels = replace(
            sample, xyxy=view.xyxy, class_ids=view.class_ids, crowd=view.ignored, areas=area(view.xyxy)
        )
        return Still(view.image), labels, view.mask

    def __call__(self, model: Model, max_detections: int = 100) -> Evaluation:
        """The model's classes are matched to the labels' by name."""
        classes = tuple(dict.fromkeys(self._classes + model.card.classes))
        ids = np.array([classes.index(name) for name in model.card.classes])
        if model.card.task == "segment":
            return self._masks(model, classes, np.append(0, ids + 1).astype(np.uint8))

        def detect(index: int) -> tuple[Sample, Detections]:
            picture, labels, _ = self._case(index, masked=False)
            one: Any = model.look(picture, SCORING_CONFIDENCE, most=max(max_detections, MAX_DETECTIONS))
            return labels, Detections(one.xyxy, one.scores, ids[one.class_ids], classes)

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
        def segment(picture: Still) -> Segmentation:
            found: Any = model.look(picture, 0.5 if self._confidence is None else self._confidence)
            return replace(found, values=values[found.values], classes=classes)

        def count(index: int) -> np.ndarray:
            picture, _, truth = self._case(index, masked=True)
            return tally(segment(picture), truth)

        def again(index: int) -> Segmentation:
            return segment(self._case(index, masked=False)[0])

        tallies = overlap(count, range(len(self.samples)), cores())
        return evaluate_pixels(self.samples, tallies, again, classes, self._confidence)


def validation(dataset: Dataset, settings: Mapping[str, Any]) -> Scorer:
    """What training and export score on. A set too small to split can only be scored on itself."""
    samples = spread(dataset.splits.get("val") or dataset.split("train"), settings["val_images"])
    return Scorer(samples, dataset.classes, settings.get("confidence"), keep=True)
