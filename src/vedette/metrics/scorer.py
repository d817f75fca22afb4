"""Scoring a model on labelled pictures, through the code that `predict` runs."""

from collections.abc import Sequence

import numpy as np

from vedette.core.decode import SCORING_CONFIDENCE
from vedette.core.detections import Detections
from vedette.data.dataset import Sample
from vedette.metrics.detection import Evaluation, evaluate
from vedette.runtime.model import Model
from vedette.runtime.sources import Kept, Still


class Scorer:
    def __init__(self, samples: Sequence[Sample], classes: tuple[str, ...], keep: bool = False) -> None:
        """`keep` holds the pictures in memory, for scoring several models of one input size."""
        self.samples, self._classes = samples, classes
        self._kept = [Kept(sample.source) for sample in samples] if keep else None

    def __call__(
        self, model: Model, confidence: float | None = None, max_detections: int = 100
    ) -> Evaluation:
        """The model's classes are matched to the labels' by name."""
        classes = tuple(dict.fromkeys(self._classes + model.card.classes))
        ids = np.array([classes.index(name) for name in model.card.classes])
        stills = self._kept or (Still(sample.source) for sample in self.samples)
        found = [
            Detections(one.xyxy, one.scores, ids[one.class_ids], classes)
            for one in model.predict_each(stills, SCORING_CONFIDENCE)
        ]
        return evaluate(self.samples, found, classes, confidence, max_detections)
