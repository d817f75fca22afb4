"""Box geometry. Boxes are `xyxy`: the pixel coordinates of the top-left and bottom-right corners.

Functions that take `xp` serve NumPy and torch alike: pass the module that the arrays belong to.
"""

from types import ModuleType
from typing import Any

import numpy as np

Array = Any  # a NumPy array or a torch tensor


def area(xyxy: Array) -> Array:
    return (xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1])


def centres(xyxy: Array) -> Array:
    return (xyxy[..., :2] + xyxy[..., 2:]) / 2


def diameters(xyxy: np.ndarray) -> np.ndarray:
    """The mean of width and height."""
    return np.asarray((xyxy[..., 2:] - xyxy[..., :2]).mean(axis=-1))


def intersection(a: Array, b: Array, xp: ModuleType = np) -> Array:
    width = xp.minimum(a[..., 2], b[..., 2]) - xp.maximum(a[..., 0], b[..., 0])
    height = xp.minimum(a[..., 3], b[..., 3]) - xp.maximum(a[..., 1], b[..., 1])
    return width.clip(min=0) * height.clip(min=0)


def iou(a: Array, b: Array, xp: ModuleType = np) -> Array:
    """Intersection over union of (..., 4) boxes, broadcast: `iou(a[:, None], b)` gives every pair."""
    shared = intersection(a, b, xp)
    return shared / (area(a) + area(b) - shared + 1e-9)


def not_overlapped(xyxy: np.ndarray, overlap: float) -> np.ndarray:
    """Which of a few boxes have an IoU of at most `overlap` with every box before them."""
    return np.asarray(np.triu(iou(xyxy[:, None], xyxy), 1).max(axis=0, initial=0) <= overlap)


def clip(xyxy: np.ndarray, width: float, height: float) -> np.ndarray:
    return xyxy.clip(0, np.array([width, height, width, height], xyxy.dtype))


def to_xywh(xyxy: np.ndarray) -> np.ndarray:
    """Top-left corner, width and height, as COCO writes them."""
    return np.concatenate([xyxy[..., :2], xyxy[..., 2:] - xyxy[..., :2]], axis=-1)


def from_xywh(xywh: np.ndarray) -> np.ndarray:
    return np.concatenate([xywh[..., :2], xywh[..., :2] + xywh[..., 2:]], axis=-1)


def from_cxcywh(cxcywh: np.ndarray) -> np.ndarray:
    """From centre and size."""
    middles, halves = cxcywh[..., :2], cxcywh[..., 2:] / 2
    return np.concatenate([middles - halves, middles + halves], axis=-1)


def moved(xyxy: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Boxes under a (2, 3) affine map. Corners are mostly air, so a turned box bounds its inner ellipse."""
    middles = centres(xyxy) @ matrix[:, :2].T + matrix[:, 2]
    halves = np.sqrt(((xyxy[:, 2:] - xyxy[:, :2]) / 2) ** 2 @ matrix[:, :2].T ** 2)
    return np.concatenate([middles - halves, middles + halves], axis=1)
