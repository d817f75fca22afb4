"""From a network's raw output to boxes or a mask: the one decoder of scoring and deployment."""

import cv2
import numpy as np

from vedette.core import boxes
from vedette.core.boxes import Array
from vedette.core.card import Card
from vedette.core.coding import coding_of
from vedette.core.detections import MAX_DETECTIONS, Detections
from vedette.core.letterbox import Size, fitted, to_picture
from vedette.core.masks import Segmentation

Found = Detections | Segmentation
SCORING_CONFIDENCE = 0.001
_CANDIDATES = 10  # for each box that may be kept


def merge(
    xyxy: np.ndarray,
    scores: np.ndarray,
    class_ids: np.ndarray,
    overlap: float,
    confidence: float,
    most: int = MAX_DETECTIONS,
) -> tuple[np.ndarray, np.ndarray]:
    """Non-maximum suppression in which the suppressed vote on the winner's box.

    Returns the winners' indices, best first, and their boxes. A voter needs half the winner's score, so a
    box is the same at any confidence provided that candidates reach down to half of it.
    """

    def suppress(corners: np.ndarray, among: Array) -> np.ndarray:
        xywh: Array = boxes.to_xywh(corners)
        return np.asarray(
            cv2.dnn.NMSBoxesBatched(xywh, scores[among], class_ids[among], confidence, overlap), int
        )

    winners = suppress(xyxy, slice(None))[:most]
    winner, voter = np.nonzero(
        (class_ids[winners, None] == class_ids) & (scores >= scores[winners, None] / 2)
    )
    weights = (boxes.iou(xyxy[winners[winner]], xyxy[voter]) > overlap) * scores[voter].astype(float) ** 2
    sums = [np.bincount(winner, column, len(winners)) for column in (*(xyxy[voter].T * weights), weights)]
    voted = (np.stack(sums[:4], axis=1) / sums[4][:, None]).astype(np.float32)
    distinct = suppress(voted, winners)  # shared voters can pull two winners onto one object
    return winners[distinct], voted[distinct]


def detections(
    output: np.ndarray, card: Card, picture: Size, confidence: float, most: int = MAX_DETECTIONS
) -> Detections:
    """What one (rows, channels) output says about a picture of the given size: at `most` so many boxes."""
    coding, floor = coding_of(card), max(confidence / 2, 1e-6)
    places = coding.promising(output, floor)
    scores = coding.scores(output[places]).ravel()
    candidates = np.flatnonzero(scores > floor)
    if len(candidates) > (limit := _CANDIDATES * most):
        candidates = candidates[np.argpartition(-scores[candidates], limit)[:limit]]
    if not len(candidates):
        return Detections(np.empty((0, 4), np.float32), np.empty(0, np.float32), candidates, card.classes)
    rows, class_ids = np.divmod(candidates, len(card.classes))
    xyxy = coding.boxes(output[places[rows]], coding.grid(card.size)[places[rows]])
    xyxy = boxes.clip(to_picture(xyxy, picture, card.size), *picture)
    real = (xyxy[:, 2:] - xyxy[:, :2] > 0.1).all(axis=1)
    xyxy, scores, class_ids = xyxy[real], scores[candidates][real], class_ids[real]
    winners, xyxy = merge(xyxy, scores, class_ids, card.nms_iou, confidence, most)
    return Detections(xyxy, scores[winners], class_ids[winners], card.classes)


def segmentation(output: np.ndarray, card: Card, picture: Size, confidence: float) -> Segmentation:
    """From (classes, h, w) log odds against background. Classes that lead nowhere are dropped."""
    width, height = fitted(picture, card.size)
    planes, leading = output[:, :height, :width], np.zeros(1, int)
    if len(planes) > 1:
        leading = np.flatnonzero(~(planes < planes.max(axis=0)).all(axis=(1, 2)))
    return Segmentation(planes[leading], (leading + 1).astype(np.uint8), picture, card.classes, confidence)


def decode(
    output: np.ndarray, card: Card, picture: Size, confidence: float, most: int = MAX_DETECTIONS
) -> Found:
    if card.task == "segment":
        return segmentation(output, card, picture, confidence)
    return detections(output, card, picture, confidence, most)


def objects(found: Found) -> Detections:
    """A detector's boxes, or the boxes round a segmenter's regions."""
    return found.regions() if isinstance(found, Segmentation) else found
