"""The result of scoring a model, and the counting that all tasks share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vedette.data.dataset import Sample

THRESHOLDS = np.arange(1, 100) / 100


@dataclass(frozen=True)
class Evaluation:
    task: str
    unit: str  # the key under which `summary` counts labels
    samples: Sequence[Sample]
    found: Callable[[int], Any]  # the Detections or Segmentation of a sample, at the working threshold
    classes: tuple[str, ...]
    summary: dict[str, Any]  # what `eval --json` prints
    curves: dict[int, tuple[np.ndarray, np.ndarray]]  # recall and precision, per class that has labels
    f1_curve: np.ndarray  # at each of THRESHOLDS
    confusion: np.ndarray  # (classes + 1, classes + 1): true class by found class, background last
    mistakes: np.ndarray  # (samples, 2): missed and false boxes or pixels

    @property
    def model_labelled(self) -> bool:
        """Whether the scores are agreement with a model's labels, and so not accuracy."""
        return any(sample.model_labelled for sample in self.samples)

    @property
    def headline(self) -> dict[str, Any]:
        """What a model card keeps: the overall scores, and each class's count of labels and its recall."""
        overall = {key: value for key, value in self.summary.items() if not isinstance(value, dict)}
        rows = self.summary["classes"].items()
        return overall | {
            "classes": {name: {"labels": row[self.unit], "recall": row["recall"]} for name, row in rows}
        }


def rates(right: Any, found: Any, labelled: Any) -> dict[str, Any]:
    """Of counts, or of arrays of them."""
    return {
        "precision": right / np.maximum(found, 1),
        "recall": right / np.maximum(labelled, 1),
        "f1": 2 * right / np.maximum(found + labelled, 1),
    }


def rounded(scores: dict[str, Any]) -> dict[str, float]:
    return {name: round(float(score), 6) for name, score in scores.items()}


def class_scores(scores: dict[str, Any], labelled: int) -> dict[str, float | None]:
    """A class with no labels has not been measured, so its scores are None and not 0."""
    return {**rounded(scores)} if labelled else dict.fromkeys(scores)


def working_threshold(f1_curve: np.ndarray) -> float:
    """The middle of the thresholds with about the best F1, which carries over better than the peak."""
    if not f1_curve.any():
        return 0.25
    good = THRESHOLDS[f1_curve >= 0.995 * f1_curve.max()]
    return float(good[len(good) // 2])
