"""Semantic segmentation: a class for each pixel. `Task` describes each name."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from vedette.core.letterbox import Size
from vedette.core.masks import IGNORED, Segmentation
from vedette.data.dataset import Sample
from vedette.data.transforms import LIGHTING, rotation
from vedette.media.canvas import YuvCanvas
from vedette.media.draw import FALSE, MISSED, RIGHT, overlay, tint
from vedette.media.mask_images import encode_mask
from vedette.media.picture import Picture
from vedette.metrics.evaluation import Evaluation
from vedette.metrics.pixels import evaluate_pixels, tally
from vedette.runtime.model import Model
from vedette.tasks.scoring import Scorer
from vedette.utils.text import Table, percent
from vedette.utils.threads import cores, parallel_map

DENSE, OUTPUT, UNIT = True, "mask", "pixels"
HEADLINES = {"f1": "F1", "iou": "IoU", "precision": "Precision", "recall": "Recall", "accuracy": "Accuracy"}
COMPARED, COMPARED_ALTERED = ("f1", "iou", "accuracy"), ("f1", "accuracy")  # as in the crater paper
CONDITIONS = {"rotation": rotation(0, 180), **LIGHTING}
CAPTIONS = {
    "scores": "Scores count pixels at confidence {confidence}. "
    "All but accuracy are means over the labelled classes, without the background.",
    "classes": "",
    "curves": "of pixels",
    "unmatched": "background",
    "errors": "Right pixels are green, false ones pink and missed ones blue.",
}
DEFAULT_NETWORK, SMALLEST_WINDOW = "scout-seg", 256
UNLISTED_CLASSES = ("background",)

_THIN_REGION, _FEWEST_PIXELS = 8, 416 * 416


def pixels_needed(samples: Sequence[Sample], native: float) -> float:
    """Enough that nine labelled pixels in ten lie in regions `_THIN_REGION` thick, without enlarging."""
    areas = np.concatenate([s.areas / math.prod(s.size) for s in samples])
    lengths = np.concatenate(
        [np.hypot(*(s.xyxy[:, 2:] - s.xyxy[:, :2]).T) / math.prod(s.size) ** 0.5 for s in samples]
    )
    order = np.argsort(areas / lengths)
    thin = (areas / lengths)[order][areas[order].cumsum().searchsorted(areas.sum() / 10)]
    return min(max((_THIN_REGION / thin) ** 2, _FEWEST_PIXELS), native)


def pixels_for_tiny(samples: Sequence[Sample], native: float) -> float:
    return 0


def evaluate(scorer: Scorer, model: Model, max_detections: int) -> Evaluation:
    classes, ids = scorer.matched_classes(model)
    values = np.append(0, ids + 1).astype(np.uint8)

    def segment(picture: Picture) -> Segmentation:
        found: Any = model.infer(picture, 0.5 if scorer.confidence is None else scorer.confidence)
        return replace(found, values=values[found.values], classes=classes)

    def count(index: int) -> np.ndarray:
        picture, _, truth = scorer.case(index, model, masked=True)
        return tally(segment(picture), truth)

    def again(index: int) -> Segmentation:
        return segment(scorer.case(index, model, masked=False)[0])

    tallies = parallel_map(count, range(len(scorer.samples)), cores())
    return evaluate_pixels(scorer.samples, tallies, again, classes, scorer.confidence)


def class_table(summary: Mapping[str, Any]) -> Table:
    keys, rows = ("f1", "iou", "precision", "recall"), [*summary["classes"].items(), ("all", summary)]
    cells = ([name, f"{row['pixels']:,}", *(percent(row[key]) for key in keys)] for name, row in rows)
    return [["Class", "Pixels", "F1", "IoU", "P", "R"], *cells]


def draw_labels(image: np.ndarray, sample: Sample, classes: Sequence[str]) -> None:
    assert sample.mask
    overlay(image, sample.mask.read(), classes)


def draw_errors(image: np.ndarray, sample: Sample, found: Segmentation) -> None:
    assert sample.mask
    truth, mask = sample.mask.read(), found.mask
    wrong = (mask != truth) & (truth != IGNORED)
    verdicts = np.select([wrong & (mask > 0), wrong, (mask > 0) & ~wrong & (truth > 0)], [1, 2, 3])
    tint(image, verdicts.astype(np.uint8), [FALSE, MISSED, RIGHT])


def annotated(picture: Picture, found: Segmentation) -> np.ndarray:
    overlay(image := picture.rgb().copy(), found.mask, found.classes)
    return image


def annotated_frame(picture: Picture, found: Segmentation) -> YuvCanvas:
    return YuvCanvas.from_rgb(annotated(picture, found))


def label_file(image: Path) -> Path:
    return image.parent / "masks" / f"{image.stem}.png"


def encode_labels(image: Path, size: Size, found: Segmentation) -> bytes:
    return encode_mask(found.mask)
