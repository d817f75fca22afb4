"""Running an export as other tools do: a centred letterbox before it, and plain NMS after it."""

import threading
from typing import Any

import cv2
import numpy as np

from vedette.core import boxes
from vedette.core.card import Card
from vedette.core.detections import MAX_DETECTIONS, Detections
from vedette.core.letterbox import PAD, fitted
from vedette.exporting.formats import Forward


class PlainYolo:
    """As much of a `Model` as a `Scorer` needs."""

    def __init__(self, forward: Forward, card: Card) -> None:
        self.card, self._forward, self._lock = card, forward, threading.Lock()

    def look(self, picture: Any, confidence: float, most: int = MAX_DETECTIONS) -> Detections:
        image = picture.rgb()
        size, (width, height) = image.shape[1::-1], fitted(image.shape[1::-1], self.card.size)
        left, top = (self.card.size[0] - width) // 2, (self.card.size[1] - height) // 2
        planes = np.full((3, *self.card.size[::-1]), PAD, np.float32)
        planes[:, top : top + height, left : left + width] = cv2.resize(image, (width, height)).transpose(
            2, 0, 1
        )
        with self._lock:  # OpenCV's networks are not thread-safe
            output = self._forward(planes / 255)

        class_ids, columns = np.nonzero(output[4:] > confidence)
        scores, centres, sides = output[4 + class_ids, columns], output[:2, columns].T, output[2:4, columns].T
        xywh: Any = np.hstack([centres - sides / 2 - (left, top), sides])
        kept = cv2.dnn.NMSBoxesBatched(xywh, scores, class_ids, confidence, self.card.nms_iou)
        kept = np.asarray(kept, int)[:most]
        xyxy = boxes.clip(boxes.from_xywh(xywh[kept]) * np.tile(np.divide(size, (width, height)), 2), *size)
        return Detections(xyxy.astype(np.float32), scores[kept], class_ids[kept], self.card.classes)
