"""Vedette's segmenters: (classes, h, w) log odds against background."""

import numpy as np

from vedette.core.card import Card
from vedette.core.masks import Segmentation
from vedette.runtime.preprocess import Placement


def decode(output: np.ndarray, card: Card, placement: Placement, confidence: float, _: int) -> Segmentation:
    """Classes that lead at no pixel are dropped."""
    width, height = placement.scaled
    planes, leading = output[:, :height, :width], np.zeros(1, int)
    if len(planes) > 1:
        leading = np.flatnonzero(~(planes < planes.max(axis=0)).all(axis=(1, 2)))
    values = (leading + 1).astype(np.uint8)
    return Segmentation(planes[leading], values, placement.picture, card.classes, confidence)
