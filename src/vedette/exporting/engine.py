"""An export as a runtime engine, run as other tools run it: a centred letterbox, then plain NMS."""

import threading
from dataclasses import replace

import cv2
import numpy as np

from vedette.core.card import Card
from vedette.exporting.formats import Forward


class ExportEngine:
    name = "export"

    def __init__(self, forward: Forward, card: Card) -> None:
        steps = card.preprocessing | {"fit": "centre", "antialias": False}
        self.card = replace(card, decoder="yolo", preprocessing=steps)
        self._forward = forward
        self._lock = threading.Lock()  # OpenCV's networks are not thread-safe

    def run(self, image: np.ndarray, shared: bool = False) -> np.ndarray:
        planes = cv2.dnn.blobFromImage(image, 1 / 255)[0]
        with self._lock:
            return self._forward(planes)
