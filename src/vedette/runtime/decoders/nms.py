"""What the box decoders share: choosing candidates, and non-maximum suppression."""

import cv2
import numpy as np

from vedette.core import boxes
from vedette.core.boxes import Array
from vedette.core.card import Card
from vedette.core.detections import Detections
from vedette.runtime.preprocess import Placement

CANDIDATES = 10  # for each box that may be kept


def candidates(scores: np.ndarray, floor: float, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, class and score of the best entries above `floor` in (rows, classes), in no order."""
    rows, class_ids = np.nonzero(scores > floor)
    values = scores[rows, class_ids]
    best = np.argpartition(-values, most)[:most] if len(values) > most else slice(None)
    return rows[best], class_ids[best], values[best]


def in_picture(
    xyxy: np.ndarray, scores: np.ndarray, class_ids: np.ndarray, card: Card, placement: Placement
) -> Detections:
    """Boxes in input pixels as detections in the picture's own, without those that lie outside it."""
    xyxy = boxes.clip(placement.to_picture(xyxy), *placement.picture)
    return Detections(xyxy, scores, class_ids, card.classes)[(xyxy[:, 2:] - xyxy[:, :2] > 0.1).all(axis=1)]


def nms(xyxy: np.ndarray, scores: Array, class_ids: Array, overlap: float) -> np.ndarray:
    """The indices of the boxes that no better one of their class overlaps by more, best first."""
    xywh: Array = boxes.to_xywh(xyxy)
    return np.asarray(cv2.dnn.NMSBoxesBatched(xywh, scores, class_ids, 0, overlap), int)


def nms_with_voting(found: Detections, overlap: float, confidence: float, most: int) -> Detections:
    """Non-maximum suppression in which the suppressed vote on the winner's box.

    A voter needs half the winner's score, so a box is the same at any confidence provided that the candidates
    reach down to half of it.
    """
    xyxy, scores, class_ids = found.xyxy, found.scores, found.class_ids
    sure = np.flatnonzero(scores > confidence)
    winners = sure[nms(xyxy[sure], scores[sure], class_ids[sure], overlap)[:most]]
    winner, voter = np.nonzero(
        (class_ids[winners, None] == class_ids) & (scores >= scores[winners, None] / 2)
    )
    weights = (boxes.iou(xyxy[winners[winner]], xyxy[voter]) > overlap) * scores[voter].astype(float) ** 2
    sums = [np.bincount(winner, column, len(winners)) for column in (*(xyxy[voter].T * weights), weights)]
    voted = (np.stack(sums[:4], axis=1) / sums[4][:, None]).astype(np.float32)
    merged = Detections(voted, scores[winners], class_ids[winners], found.classes)
    # Shared voters can pull two winners onto one object.
    return merged[nms(voted, merged.scores, merged.class_ids, overlap)]
