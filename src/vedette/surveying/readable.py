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
_LEAST_RELIEF = 0.25  # of the differences between neighbours; usually 1.7, and 0.15 in white noise
_SHARPNESS = 0.3, 0.76  # usually 0.51; 0.32 after a blur of 4 pixels, and 0.85 in white noise
FAINTEST = 0.8  # grey levels of relief below which a model that does not normalise is not trusted
_SURROUNDINGS = 64  # pixels: the sigma over which a shadow is compared with the ground around it
_SHADOW_LIGHT, _SHADOW_DETAIL = 0.3, 0.4  # the most that a shadow has of that ground's
_HAZE = 0.65  # likewise, of its brightness counted from zero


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
    sharpness = fine / np.maximum(relief, np.finfo(np.float32).tiny)
    # Rough ground comes close to noise, so it takes a wider region to tell them apart.
    noisy = local_mean(sharpness, weights, 2 * _REGION) >= _SHARPNESS[1]
    # Good ground lowers that mean up to a sigma into the noise beside it, so there the narrower one decides.
    beside = cv2.dilate(noisy.view(np.uint8), np.ones((3, 3), np.uint8), iterations=2 * _REGION) > 0
    noisy |= beside & (sharpness >= _SHARPNESS[1])
    poor = (
        blank | noisy | (sharpness <= _SHARPNESS[0]) | (relief <= np.maximum(_LEAST_RELIEF * grain, faintest))
    )
    return scaled(poor.view(np.uint8), size_of(grey)) > 0


def deep_shadow(grey: np.ndarray, valid: np.ndarray, black: float) -> np.ndarray:
    """Which pixels lie in patches that are far darker than the ground around, counted from `black`.

    The darkest ground of a raster with no shadows passes that test too. So a patch must also be flat, or be
    wide and dim counted from zero too, as a shadow under haze is.
    """
    cell, patch = _SURROUNDINGS // 4, np.ones((3, 3), np.uint8)
    weights = cell_means(valid.astype(np.float32), cell)

    def around(values: np.ndarray) -> np.ndarray:
        """The highest mean nearby, since a large shadow lowers those within it. Roots tame glare."""
        cells = cell_means(values, cell) / np.maximum(weights, 1e-6)
        means = local_mean(np.sqrt(cells.clip(min=0)), weights, 4) ** 2
        return cv2.resize(cv2.dilate(means * (weights > 0), patch, iterations=4), size_of(grey))

    detail = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, patch) * cv2.erode(valid.view(np.uint8), patch)
    light = (grey - black) * valid
    usual = around(light)
    dark = valid & (light <= _SHADOW_LIGHT * usual)
    flat = dark & (detail <= _SHADOW_DETAIL * around(detail))
    dim = dark & (grey < _HAZE * (usual + black))
    cores = np.maximum(
        cv2.erode(flat.view(np.uint8), patch), cv2.erode(dim.view(np.uint8), patch, iterations=5)
    )
    return dark & (cv2.dilate(cores, patch, iterations=5) > 0)
