"""Masks: (h, w) uint8 arrays in which 0 is background and class `i` has the value `i + 1`."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from vedette.core.box_coder import logit, sigmoid
from vedette.core.boxes import centres, from_xywh
from vedette.core.detections import MAX_DETECTIONS, Detections
from vedette.core.letterbox import Size, resize, size_of

IGNORED = 255  # in labels: neither background nor any class
MOST_CLASSES = IGNORED - 1


def histogram(mask: np.ndarray) -> np.ndarray:
    """(256,) pixels per value."""
    # OpenCV counts in float32, which is exact only up to 2**24.
    parts = np.array_split(mask.ravel(), 1 + mask.size // 2**24)
    counts = [cv2.calcHist([part], [0], None, [256], [0, 256]).ravel() for part in parts]
    return np.asarray(np.sum(counts, axis=0, dtype=np.int64))


def scaled(mask: np.ndarray, size: Size) -> np.ndarray:
    return mask if size_of(mask) == size else cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT)


def fill_ellipses(mask: np.ndarray, xyxy: np.ndarray, value: int) -> None:
    """The ellipse inside each box, in place."""
    for (x, y), (width, height) in zip(
        centres(xyxy).tolist(), (xyxy[:, 2:] - xyxy[:, :2]).tolist(), strict=True
    ):
        # OpenCV counts from a pixel's centre, and fills every pixel that the outline touches.
        cv2.ellipse(mask, ((x - 0.5, y - 0.5), (max(width - 1, 0), max(height - 1, 0)), 0), (value,), -1)


def regions(inside: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The connected parts of a bool array: its pixels numbered by part from 1, their boxes, their areas."""
    _, numbers, facts, _ = cv2.connectedComponentsWithStats(inside.view(np.uint8))
    return numbers, from_xywh(facts[1:, :4]).astype(float), facts[1:, 4].astype(float)


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A segmenter's prediction for one picture. Full-size arrays are computed on demand."""

    planes: np.ndarray  # (n, h, w) float32 log odds against background, at the network's scale
    values: np.ndarray  # (n,) uint8: the class value of each plane
    size: Size  # of the picture
    classes: tuple[str, ...]
    confidence: float

    def likeliest(self) -> tuple[np.ndarray, np.ndarray]:
        """For each pixel, the value of its likeliest class other than background, and its log odds."""
        # Log odds are scaled before they are compared, so that edges stay smooth.
        logits, values = resize(self.planes[0], self.size), np.full(self.size[::-1], self.values[0])
        for plane, value in zip(self.planes[1:], self.values[1:], strict=True):
            rival = resize(plane, self.size)
            np.putmask(values, rival > logits, value)
            logits = np.maximum(logits, rival)
        return values, logits

    @cached_property
    def mask(self) -> np.ndarray:
        """(height, width) uint8: 0 for background, and `i + 1` for `classes[i]`."""
        values, logits = self.likeliest()
        return values * (logits > logit(self.confidence))

    @property
    def scores(self) -> np.ndarray:
        """(height, width) from 0 to 1: what `confidence` is held against."""
        return sigmoid(self.likeliest()[1])

    @property
    def pixels(self) -> dict[str, int]:
        """How many each class covers."""
        return dict(zip(self.classes, histogram(self.mask)[1:].tolist(), strict=False))

    def regions(self) -> Detections:
        """The largest connected regions as boxes, each scored by its mean log odds, best first."""
        rows, logits = [np.empty((0, 7))], self.likeliest()[1]
        for index in np.flatnonzero(list(self.pixels.values())):
            numbers, xyxy, areas = regions(inside := self.mask == index + 1)
            means = np.bincount(numbers[inside], logits[inside])[1:] / areas
            rows.append(np.column_stack([xyxy, sigmoid(means), np.full(len(areas), index), areas]))
        table = np.concatenate(rows)
        table = table[np.argsort(-table[:, 6], kind="stable")[:MAX_DETECTIONS]]
        table = table[np.argsort(-table[:, 4], kind="stable")].astype(np.float32)
        return Detections(table[:, :4], table[:, 4], table[:, 5].astype(int), self.classes)


type Prediction = Detections | Segmentation
