"""Where a picture shows too little for a model to find craters, so that finding none there proves nothing.

The tests compare the picture's detail at one scale with that at another, so brightness and contrast do not
change them. The figures in the comments were measured on craters-wac.
"""

import cv2
import numpy as np

from vedette.core.contrast import CELL, NEAR, cell_means, local_mean
from vedette.core.letterbox import size_of
from vedette.core.masks import scaled

_REGION = 8  # cells: the sigma over which detail is averaged
_FEWEST_CHANGES = 0.1  # of neighbouring pixels that differ, along rows and along columns; usually 0.8
_LEAST_RELIEF = 0.25  # of the differences between neighbours; usually 1.5, and 0.14 in white noise
_SHARPNESS = 0.3, 0.76  # usually 0.54; 0.27 after a blur of 4 pixels, and 0.83 in white noise
FAINTEST = 0.8  # grey levels of relief below which a model that does not normalise is not trusted
_SHADOW, _SURROUNDINGS = 0.1, 64  # of the light that falls within about this many pixels


def unreadable(grey: np.ndarray, valid: np.ndarray, faintest: float = 0) -> np.ndarray:
    """Which pixels lie in ground that is blank, smeared, noisy, blurred or fainter than `faintest`.

    `grey` is float32, and 0 where it is not `valid`.
    """
    if min(grey.shape) < 3 * CELL:
        return np.ones(grey.shape, bool)
    weights = (cell_means(valid.astype(np.float32)) > 0.999).astype(np.float32)
    weights *= cv2.erode(weights, np.ones((3, 3), np.uint8))  # a step to no-data is no detail
    steps = [
        cv2.copyMakeBorder(cv2.absdiff(grey[1:], grey[:-1]), 1, 0, 0, 0, cv2.BORDER_REPLICATE),
        cv2.copyMakeBorder(cv2.absdiff(grey[:, 1:], grey[:, :-1]), 0, 0, 1, 0, cv2.BORDER_REPLICATE),
    ]
    changes = np.minimum(*(cv2.blur(cell_means((step > 0).astype(np.float32)), (3, 3)) for step in steps))
    blank = (changes < _FEWEST_CHANGES) & (weights > 0)
    blank = cv2.dilate(blank.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    cells = cell_means(grey)
    near, nearest = (local_mean(cells, weights, sigma) for sigma in (NEAR, 0.85))
    weights *= ~blank
    relief, fine, grain = (
        local_mean(np.sqrt(np.abs(detail)), weights, _REGION) ** 2
        for detail in (cells - near, cells - nearest, cell_means(steps[0] + steps[1]) / 2)
    )
    sharp = (fine > _SHARPNESS[0] * relief) & (fine < _SHARPNESS[1] * relief)
    poor = blank | ~sharp | (relief <= np.maximum(_LEAST_RELIEF * grain, faintest))
    return scaled(poor.view(np.uint8), size_of(grey)) > 0


def deep_shadow(grey: np.ndarray, valid: np.ndarray, black: float) -> np.ndarray:
    """Which pixels lie in patches that get a tenth or less of the light around them, counted from `black`."""
    cell = _SURROUNDINGS // 4
    weights = cell_means(valid.astype(np.float32), cell)
    around = local_mean(cell_means(grey, cell) / np.maximum(weights, 1e-6), weights, 4)
    dark = valid & (grey <= cv2.resize(black + _SHADOW * (around - black), size_of(grey)))
    return cv2.morphologyEx(dark.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0
