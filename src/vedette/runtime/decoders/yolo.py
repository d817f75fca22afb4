"""The three layouts that Ultralytics exports. Boxes are in input pixels, and scores from 0 to 1."""

import numpy as np

from vedette.core.boxes import from_cxcywh
from vedette.core.card import Card
from vedette.core.detections import Detections
from vedette.runtime.decoders.nms import candidates, in_picture, nms
from vedette.runtime.preprocess import Placement
from vedette.utils.errors import VedetteError

_CANDIDATES = 100  # for each box that may be kept


def _suppressed(
    cxcywh: np.ndarray, scores: np.ndarray, card: Card, placement: Placement, confidence: float, most: int
) -> Detections:
    places = np.flatnonzero(scores.max(axis=1, initial=0) > confidence)
    rows, class_ids, scores = candidates(scores[places], confidence, _CANDIDATES * most)
    xyxy = from_cxcywh(cxcywh[places[rows]])
    keep = nms(xyxy, scores, class_ids, card.nms_iou)[:most]
    return in_picture(xyxy[keep], scores[keep], class_ids[keep], card, placement)


def decode(output: np.ndarray, card: Card, placement: Placement, confidence: float, most: int) -> Detections:
    """YOLOv8 and later: (4 + classes, cells), with each box's centre and size first."""
    return _suppressed(output[:4].T, output[4:].T, card, placement, confidence, most)


def decode_v5(
    output: np.ndarray, card: Card, placement: Placement, confidence: float, most: int
) -> Detections:
    """(anchors, 5 + classes): centre, size, objectness, and then the classes."""
    rows = output[output[:, 4] > confidence]
    return _suppressed(rows[:, :4], rows[:, 4:5] * rows[:, 5:], card, placement, confidence, most)


def decode_end_to_end(
    output: np.ndarray, card: Card, placement: Placement, confidence: float, most: int
) -> Detections:
    """(boxes, 6): corners, score and class, with duplicates already suppressed."""
    rows = output[output[:, 4] > confidence]
    rows = rows[np.argsort(-rows[:, 4], kind="stable")[:most]]
    class_ids = rows[:, 5].round().astype(int)
    if (last := class_ids.max(initial=0)) >= len(card.classes):
        raise VedetteError(f"The model found class {last}, but has only {len(card.classes)} class name(s).")
    return in_picture(rows[:, :4], rows[:, 4], class_ids, card, placement)
