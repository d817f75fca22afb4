"""From a network's raw output to boxes: the one decoder of training, scoring and deployment.

A network gives a row per grid cell, finest level first. The row holds, for each of the box's left, top,
right and bottom sides, logits over `BINS` of the distance from the cell's centre; then a logit per class.
Decoding stays outside the exported graph because INT8 and bfloat16 cannot hold pixel coordinates.
"""

import math
from functools import lru_cache
from types import ModuleType

import cv2
import numpy as np

from vedette.core import boxes
from vedette.core.boxes import Array
from vedette.core.card import Card
from vedette.core.detections import Detections
from vedette.core.letterbox import Size, to_picture

# Distances in strides: fine near zero, coarse far away, and a little below zero so that a cell beside a
# tiny box can still describe it. Stored models depend on these values.
BINS = np.sinh(np.linspace(-0.5, 3.7, 16)).astype(np.float32)
BOX_CHANNELS = 4 * len(BINS)
SCORING_CONFIDENCE = 0.001
MAX_DETECTIONS = 300
_MAX_CANDIDATES = 3000


@lru_cache(maxsize=16)
def grid(size: Size, strides: tuple[int, ...]) -> np.ndarray:
    """(cells, 3) float32: each cell's centre x and y in input pixels, and its stride."""
    levels = []
    for stride in strides:
        y, x = np.mgrid[: size[1] // stride, : size[0] // stride].reshape(2, -1)
        levels.append(np.stack([x + 0.5, y + 0.5, np.ones_like(x)], axis=1) * stride)
    return np.concatenate(levels).astype(np.float32)


def decode_boxes(rows: Array, cells: Array, xp: ModuleType = np) -> Array:
    """(n, 4) boxes in input pixels from n output rows and their n cells."""
    logits = rows[:, :BOX_CHANNELS].reshape(-1, 4, len(BINS))
    weights = xp.exp(logits - xp.amax(logits, -1)[..., None])
    bins = BINS if xp is np else rows.new_tensor(BINS)
    distances = (weights * bins).sum(-1) / weights.sum(-1) * cells[:, 2:]
    return xp.concatenate([cells[:, :2] - distances[:, :2], cells[:, :2] + distances[:, 2:]], axis=1)


def merge(
    xyxy: np.ndarray, scores: np.ndarray, class_ids: np.ndarray, overlap: float, confidence: float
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

    winners = suppress(xyxy, slice(None))[:MAX_DETECTIONS]
    winner, voter = np.nonzero(
        (class_ids[winners, None] == class_ids) & (scores >= scores[winners, None] / 2)
    )
    weights = (boxes.iou(xyxy[winners[winner]], xyxy[voter]) > overlap) * scores[voter].astype(float) ** 2
    sums = [np.bincount(winner, column, len(winners)) for column in (*(xyxy[voter].T * weights), weights)]
    voted = (np.stack(sums[:4], axis=1) / sums[4][:, None]).astype(np.float32)
    distinct = suppress(voted, winners)  # shared voters can pull two winners onto one object
    return winners[distinct], voted[distinct]


def detections(output: np.ndarray, card: Card, picture: Size, confidence: float) -> Detections:
    """What one (cells, channels) output says about a picture of the given size."""
    floor = max(confidence / 2, 1e-6)
    logits = output[:, BOX_CHANNELS:].ravel()
    candidates = np.flatnonzero(logits > math.log(floor / (1 - floor)))
    if len(candidates) > _MAX_CANDIDATES:
        candidates = candidates[np.argpartition(-logits[candidates], _MAX_CANDIDATES)[:_MAX_CANDIDATES]]
    if not len(candidates):
        return Detections(np.empty((0, 4), np.float32), np.empty(0, np.float32), candidates, card.classes)
    cells, class_ids = np.divmod(candidates, len(card.classes))
    scores = 1 / (1 + np.exp(-logits[candidates]))
    xyxy = decode_boxes(output[cells], grid(card.size, card.strides)[cells])
    xyxy = boxes.clip(to_picture(xyxy, picture, card.size), *picture)
    real = (xyxy[:, 2:] - xyxy[:, :2] > 0.1).all(axis=1)
    xyxy, scores, class_ids = xyxy[real], scores[real], class_ids[real]
    winners, xyxy = merge(xyxy, scores, class_ids, card.nms_iou, confidence)
    return Detections(xyxy, scores[winners], class_ids[winners], card.classes)
