"""Pixel scores, counted over a whole split at the pictures' own size."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vedette.core.box_coder import logit, sigmoid
from vedette.core.masks import Segmentation
from vedette.data.dataset import Sample
from vedette.metrics.evaluation import THRESHOLDS, Evaluation, class_scores, rates, rounded, working_threshold

_STEPS = len(THRESHOLDS) + 1


def _nearest(threshold: float) -> int:
    return int(np.abs(THRESHOLDS - threshold).argmin())


def tally(found: Segmentation, truth: np.ndarray) -> np.ndarray:
    """One picture's pixels by (true value, likeliest value, how many of THRESHOLDS its score passes).

    The segmentation's own threshold stands in for the nearest of THRESHOLDS, so that the counts there are
    exactly those of its mask.
    """
    (values, logits), side, own = found.likeliest(), len(found.classes) + 1, _nearest(found.confidence)
    steps = (sigmoid(logits) * _STEPS).astype(np.int32).clip(0, _STEPS - 1)
    steps = np.where(logits > logit(found.confidence), np.maximum(steps, own + 1), np.minimum(steps, own))
    cells = (np.minimum(truth, side).astype(np.int32) * side + values) * _STEPS + steps  # IGNORED goes last
    return np.bincount(cells.ravel(), minlength=(side + 1) * side * _STEPS).reshape(-1, side, _STEPS)[:side]


def _confusions(table: np.ndarray) -> np.ndarray:
    """(thresholds, true value, found value) from a tally."""
    passing = table[..., ::-1].cumsum(axis=2)[..., -2::-1].transpose(2, 0, 1).copy()
    passing[..., 0] = table.sum(axis=(1, 2)) - passing.sum(axis=2)
    return passing


def _rates_by_class(confusions: np.ndarray) -> dict[str, np.ndarray]:
    """Each (thresholds, classes), without the background."""
    right, found, labelled = (
        counts[:, 1:]
        for counts in (confusions.diagonal(0, 1, 2), confusions.sum(axis=1), confusions.sum(axis=2))
    )
    return {"iou": right / np.maximum(found + labelled - right, 1), **rates(right, found, labelled)}


def evaluate_pixels(
    samples: Sequence[Sample],
    tallies: Iterable[np.ndarray],
    segment: Callable[[int], Segmentation],
    classes: tuple[str, ...],
    confidence: float | None,
) -> Evaluation:
    """Means are over the classes that have labels. With no `confidence`, counts at the best F1's."""
    table, slips = np.zeros((len(classes) + 1, len(classes) + 1, _STEPS), np.int64), []
    for one in tallies:
        table += one
        matrices = _confusions(one)
        right = matrices.diagonal(0, 1, 2)[:, 1:].sum(axis=1)
        slips.append([matrices[:, 1:].sum(axis=(1, 2)) - right, matrices[..., 1:].sum(axis=(1, 2)) - right])
    confusions = _confusions(table)
    scores, labelled = _rates_by_class(confusions), confusions[0, 1:].sum(axis=1)
    weights = (labelled > 0) / max(int(np.count_nonzero(labelled)), 1)
    f1_curve = scores["f1"] @ weights
    threshold = working_threshold(f1_curve) if confidence is None else confidence
    at = _nearest(threshold)

    summary: dict[str, Any] = {
        "images": len(samples),
        "pixels": int(labelled.sum()),
        **rounded({name: scores[name][at] @ weights for name in ("f1", "iou", "precision", "recall")}),
        **rounded({"accuracy": confusions[at].trace() / max(table.sum(), 1)}),
        "confidence": threshold,
        "classes": {
            name: {
                "pixels": int(labelled[index]),
                **class_scores({key: one[at, index] for key, one in scores.items()}, labelled[index]),
            }
            for index, name in enumerate(classes)
        },
    }
    curves = {}
    for index in np.flatnonzero(labelled).tolist():
        reached = confusions[:, :, index + 1].any(axis=1)
        curves[index] = scores["recall"][reached, index], scores["precision"][reached, index]
    return Evaluation(
        "segment",
        "pixels",
        samples,
        lambda index: replace(segment(index), confidence=threshold),
        classes,
        summary,
        curves,
        f1_curve,
        np.roll(confusions[at], -1, axis=(0, 1)),
        np.array(slips)[:, :, at],
    )
