"""Carrying a box from one frame to the next, by template matching."""

import cv2
import numpy as np

from vedette.core import boxes
from vedette.core.letterbox import size_of

_TEMPLATE = 28  # pixels along a side that the object is scaled to, about
_REACH = 1.2  # how far an object is looked for, in its own size
_LEAST_MATCH = 0.5  # the correlation below which it has gone
_PULL = 0.4  # correlation that is given up for a match at the limit of the reach


def _crop(image: np.ndarray, centre: np.ndarray, sides: np.ndarray, scale: float) -> np.ndarray:
    """Smoothed, so that a change of pose matters less. Beyond the picture's edge, the edge repeats."""
    width, height = np.maximum(np.round(sides), 1).astype(int).tolist()
    patch = cv2.getRectSubPix(image, (width, height), (centre - 0.5).tolist())
    size = np.maximum(np.round(sides * scale), 3).astype(int).tolist()
    return cv2.GaussianBlur(cv2.resize(patch, size, interpolation=cv2.INTER_AREA), (0, 0), 1)


def carry(xyxy: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray | None:
    """Where the (4,) box's content in the RGB picture `before` is in `after`, or None if it is not found."""
    centre, sides = boxes.centres(xyxy), np.maximum(xyxy[2:] - xyxy[:2], 2)
    scale = min(2.0, _TEMPLATE / (length := float(np.sqrt(sides.prod()))))
    template = _crop(before, centre, sides, scale)
    if before.shape != after.shape or template.std(axis=(0, 1)).max() < 1:
        return None
    area = _crop(after, centre, sides + 2 * _REACH * length, scale)
    match = cv2.matchTemplate(area, template, cv2.TM_CCOEFF_NORMED)
    steps = (np.indices(match.shape).T - (np.array(match.shape) - 1) / 2).T[::-1] / scale
    best = (match - _PULL * np.hypot(*steps) / (_REACH * length)).argmax()
    moved = boxes.clip(xyxy + np.tile(steps.reshape(2, -1)[:, best], 2), *size_of(after))
    found = match.flat[best] >= _LEAST_MATCH and boxes.area(moved) > 0.3 * sides.prod()
    return moved if found else None
