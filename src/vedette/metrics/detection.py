"""Detection scores. Average precision is COCO's, to the letter; the rest is counted at IoU 0.5."""

from collections.abc import Sequence
from typing import Any

import hotcoco
import numpy as np

from vedette.core.boxes import to_xywh
from vedette.core.detections import Detections
from vedette.data.dataset import Sample
from vedette.metrics.evaluation import THRESHOLDS, Evaluation, class_scores, rates, rounded, working_threshold

SIZES = ("small", "medium", "large")  # under 32x32, under 96x96 and over, in the picture's own pixels
_ALL = 10**6


def _coco(samples: Sequence[Sample], found: Sequence[Detections], classes: int) -> tuple[Any, Any]:
    truth = hotcoco.COCO.from_arrays(
        [{"id": i, "width": sample.size[0], "height": sample.size[1]} for i, sample in enumerate(samples, 1)],
        [{"id": i + 1, "name": str(i)} for i in range(classes)],
        np.concatenate([np.full(len(sample.xyxy), i) for i, sample in enumerate(samples, 1)]),
        np.concatenate([sample.class_ids for sample in samples]) + 1,
        to_xywh(np.concatenate([sample.xyxy for sample in samples])),
        area=np.concatenate([sample.areas for sample in samples]),
        iscrowd=np.concatenate([sample.crowd for sample in samples]).astype(int),
    )
    rows = [
        np.column_stack(
            [np.full(len(one), i), to_xywh(one.xyxy.astype(float)), one.scores, one.class_ids + 1]
        )
        for i, one in enumerate(found, 1)
    ]
    return truth, truth.load_res(np.concatenate(rows))


def _matches(truth: Any, results: Any) -> tuple[Any, np.ndarray]:
    """An evaluator at IoU 0.5, and per counted detection: image, class, score and whether it is right."""
    evaluator = hotcoco.COCOeval(truth, results, "bbox")
    evaluator.params.iou_thrs = [0.5]
    evaluator.params.area_rng = [[0.0, 1e10]]
    evaluator.params.area_rng_lbl = ["all"]
    evaluator.params.max_dets = [_ALL]
    evaluator.evaluate()
    rows = [
        (record["image_id"] - 1, record["category_id"] - 1, score, matched)
        for record in filter(None, evaluator.eval_imgs)
        for score, matched, ignored in zip(
            record["dtScores"], record["dtMatched"][0], record["dtIgnore"][0], strict=True
        )
        if not ignored
    ]
    return evaluator, np.array(rows, float).reshape(-1, 4)


def _mean(values: np.ndarray) -> float | None:
    """COCO marks what cannot be scored with -1."""
    return round(float(values[values >= 0].mean()), 6) if (values >= 0).any() else None


def _average_precision(precision: np.ndarray) -> dict[str, float | None]:
    return {"ap50": _mean(precision[0]), "ap50_95": _mean(precision)}


def evaluate(
    samples: Sequence[Sample],
    found: Sequence[Detections],
    classes: tuple[str, ...],
    confidence: float | None = None,
    max_detections: int = 100,
) -> Evaluation:
    """Scores detections against labels. With no `confidence`, counts at the threshold with the best F1."""
    truth, results = _coco(samples, found, len(classes))
    coco: Any = hotcoco.COCOeval(truth, results, "bbox")
    coco.params.max_dets = [max_detections]
    coco.evaluate()
    coco.accumulate()
    precision = np.asarray(coco.eval["precision"])[..., 0]  # IoU, recall, class, size

    evaluator, matches = _matches(truth, results)
    per_image = np.array([np.bincount(s.class_ids[~s.crowd], minlength=len(classes)) for s in samples])
    labelled = per_image.sum(axis=0)
    above = (matches[matches[:, 2] >= threshold, 3] for threshold in THRESHOLDS)
    f1_curve = np.array([rates(right.sum(), len(right), labelled.sum())["f1"] for right in above])
    confidence = working_threshold(f1_curve) if confidence is None else confidence

    kept = matches[matches[:, 2] >= confidence]
    image, class_id, right = kept[:, 0].astype(int), kept[:, 1].astype(int), kept[:, 3].astype(bool)
    missed = per_image.sum(axis=1) - np.bincount(image[right], minlength=len(samples))
    false = np.bincount(image[~right], minlength=len(samples))

    def by_size(precision: np.ndarray) -> dict[str, Any]:
        return {size: _average_precision(precision[..., index]) for index, size in enumerate(SIZES, 1)}

    summary = {
        "images": len(samples),
        "boxes": int(labelled.sum()),
        "map50": _mean(precision[0, ..., 0]),
        "map50_95": _mean(precision[..., 0]),
        **rounded(rates(right.sum(), len(right), labelled.sum())),
        "confidence": confidence,
        "classes": {
            name: {
                "boxes": int(labelled[index]),
                **_average_precision(precision[:, :, index, 0]),
                **class_scores(
                    rates(right[class_id == index].sum(), (class_id == index).sum(), labelled[index]),
                    labelled[index],
                ),
                "sizes": by_size(precision[:, :, index]),
            }
            for index, name in enumerate(classes)
        },
        "sizes": by_size(precision),
    }
    confusion = np.asarray(evaluator.confusion_matrix(0.5, _ALL, confidence)["matrix"])
    recalls = np.linspace(0, 1, precision.shape[1])
    curves = {index: (recalls, precision[0, :, index, 0]) for index in np.flatnonzero(labelled).tolist()}

    def confident(index: int) -> Detections:
        return found[index][found[index].scores >= confidence]

    mistakes = np.stack([missed, false], 1)
    return Evaluation(
        "detect", "boxes", samples, confident, classes, summary, curves, f1_curve, confusion, mistakes
    )
