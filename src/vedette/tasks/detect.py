"""Detection: a box and a class for each object. `Task` describes each name."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vedette.core.boxes import area
from vedette.core.detections import MAX_DETECTIONS, Detections
from vedette.core.letterbox import Size
from vedette.data.dataset import Sample
from vedette.data.formats.voc import MODEL_LABELLED, annotation
from vedette.data.transforms import LIGHTING, WEATHER, rotation
from vedette.media.canvas import YuvCanvas
from vedette.media.draw import FALSE, RIGHT, annotate, class_colour, draw_boxes
from vedette.media.picture import Picture
from vedette.metrics import detection
from vedette.metrics.evaluation import Evaluation
from vedette.runtime.decoders import SCORING_CONFIDENCE
from vedette.runtime.model import Model
from vedette.tasks.scoring import Scorer
from vedette.utils.text import Table, percent
from vedette.utils.threads import cores, parallel_map

DENSE, OUTPUT, UNIT = False, "boxes", "boxes"
HEADLINES = {
    "map50_95": "mAP50-95",
    "map50": "mAP50",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
}
COMPARED, COMPARED_ALTERED = ("map50_95", "map50", "f1"), ("map50_95",)
# Boxes turn only a little, since a turned box is only an estimate.
CONDITIONS = {"rotation": rotation(5, 15), **LIGHTING, **WEATHER}
CAPTIONS = {
    "scores": "They have {boxes} boxes. Precision, recall and F1 are at IoU 0.5 and confidence {confidence}.",
    "classes": "Small is under 32x32 pixels of the original image and large is over 96x96. "
    "Those columns give AP50-95.",
    "curves": "at IoU 0.5",
    "unmatched": "missed",
    "errors": "Labels are green and detections pink.",
}
DEFAULT_NETWORK, SMALLEST_WINDOW = "scout-n", 160
UNLISTED_CLASSES = ()

SMALL_OBJECT = 20  # input pixels that nine objects in ten should measure
FEWEST_PIXELS = 320 * 224
_TAUGHT_MARGIN = 2.0  # more pixels, since a teacher's labels leave the smallest objects out
_MOST_ENLARGED = 1.25  # enlarging adds no detail, but gives small objects more cells
# Where most objects are smaller than this, a cell holds several, and enlarging further pays for its time.
_TINY_OBJECT, _MOST_ENLARGED_FOR_TINY = 16, 2.0


def _shares(samples: Sequence[Sample]) -> np.ndarray:
    """Each object's share of its picture."""
    return np.concatenate([area(sample.xyxy[~sample.crowd]) / math.prod(sample.size) for sample in samples])


def pixels_needed(samples: Sequence[Sample], native: float) -> float:
    wanted = SMALL_OBJECT**2 / np.percentile(_shares(samples), 10)
    margin = _TAUGHT_MARGIN if any(sample.model_labelled for sample in samples) else 1
    return min(margin * max(wanted, FEWEST_PIXELS), native * _MOST_ENLARGED**2)


def pixels_for_tiny(samples: Sequence[Sample], native: float) -> float:
    return min(_TINY_OBJECT**2 / np.median(_shares(samples)), native * _MOST_ENLARGED_FOR_TINY**2)


def evaluate(scorer: Scorer, model: Model, max_detections: int) -> Evaluation:
    classes, ids = scorer.matched_classes(model)

    def detect(index: int) -> tuple[Sample, Detections]:
        picture, labels, _ = scorer.case(index, model, masked=False)
        one = model.infer(picture, SCORING_CONFIDENCE, most=max(max_detections, MAX_DETECTIONS)).regions()
        return labels, Detections(one.xyxy, one.scores, ids[one.class_ids], classes)[ids[one.class_ids] >= 0]

    samples, found = zip(*parallel_map(detect, range(len(scorer.samples)), cores()), strict=True)
    return detection.evaluate(samples, found, classes, scorer.confidence, max_detections)


def class_table(summary: Mapping[str, Any]) -> Table:
    def row(name: str, values: Mapping[str, Any]) -> list[str]:
        sizes = (size["ap50_95"] for size in values["sizes"].values())
        figures = (values[key] for key in ("ap50", "ap50_95", "precision", "recall", "f1"))
        return [name, str(values["boxes"]), *map(percent, (*figures, *sizes))]

    overall = {**summary, "ap50": summary["map50"], "ap50_95": summary["map50_95"]}
    header = ["Class", "Boxes", "AP50", "AP50-95", "P", "R", "F1", "Small", "Medium", "Large"]
    return [header, *(row(*one) for one in summary["classes"].items()), row("all", overall)]


def draw_labels(image: np.ndarray, sample: Sample, classes: Sequence[str]) -> None:
    ids = sample.class_ids.tolist()
    # In a crowded picture, a tag on every box would hide the objects.
    texts = [classes[i] if len(ids) <= 8 or ids.index(i) == n else "" for n, i in enumerate(ids)]
    draw_boxes(image, sample.xyxy * image.shape[1] / sample.size[0], texts, list(map(class_colour, ids)))


def draw_errors(image: np.ndarray, sample: Sample, found: Detections) -> None:
    scale = image.shape[1] / sample.size[0]
    tags = len(found) + len(sample.xyxy) <= 16  # more would hide the objects
    labels = [found.classes[i] * tags for i in sample.class_ids]
    draw_boxes(image, sample.xyxy * scale, labels, [RIGHT] * len(labels), below=True)
    texts = [f"{label} {score:.2f}" * tags for label, score in zip(found.labels, found.scores, strict=True)]
    draw_boxes(image, found.xyxy * scale, texts, [FALSE] * len(texts))


def annotated(picture: Picture, found: Detections) -> np.ndarray:
    annotate(image := picture.rgb().copy(), found)
    return image


def annotated_frame(picture: Picture, found: Detections) -> YuvCanvas:
    annotate(planes := picture.canvas(), found)
    return planes


def label_file(image: Path) -> Path:
    return image.with_suffix(".xml")


def encode_labels(image: Path, size: Size, found: Detections) -> bytes:
    return annotation(image.name, size, found.labels, found.xyxy.round(), MODEL_LABELLED)
