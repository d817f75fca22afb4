"""Local contrast normalisation: a network input that does not depend on bit depth, brightness or contrast.

Models are trained on its output, so a change to it needs a new name in `METHOD`.
"""

import cv2
import numpy as np

from vedette.core.letterbox import PAD, size_of

METHOD = "local-contrast"  # its name on a model card
CELL = 4  # pixels along a side of the cells in which local statistics are taken
NEAR, _FAR = 2, 8  # Gaussian sigmas, in cells
_FINE, _COARSE = 110, 45  # the most grey levels that each band adds or takes away
_KNEE = 6  # the multiple of the local contrast at which a band reaches half of that
_FLOOR = 0.2  # of the picture's contrast: the least local one, so that shadows' noise is not blown up


def as_grey(pixels: np.ndarray) -> np.ndarray:
    """Grey or RGB pixels of any type as (h, w) float32, with their values kept."""
    pixels = np.atleast_3d(pixels)
    if pixels.shape[2] == 1:
        return pixels[..., 0].astype(np.float32)
    return cv2.cvtColor(pixels.astype(np.float32, copy=False), cv2.COLOR_RGB2GRAY)


def cell_means(values: np.ndarray, cell: int = CELL) -> np.ndarray:
    size = -(-values.shape[1] // cell), -(-values.shape[0] // cell)
    return cv2.resize(values, size, interpolation=cv2.INTER_AREA)


def local_mean(values: np.ndarray, weights: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian mean in which only the places with weight count. It is 0 far from all of them."""
    side = 2 * round(2.5 * sigma) + 1
    total, weight = (
        cv2.GaussianBlur(one, (side, side), sigma, borderType=cv2.BORDER_CONSTANT)
        for one in (values * weights, weights)
    )
    return total / np.maximum(weight, 1e-12)


def normalised(pixels: np.ndarray) -> np.ndarray:
    """Grey or RGB pixels of any type, with NaN for no-data, as (h, w, 3) uint8 grey around `PAD`.

    A fine and a coarse band of detail are each divided by the local contrast and compressed. As they are
    compressed apart, small features survive beside a cliff, a shadow or a black border.
    """
    grey = as_grey(pixels)
    valid = np.isfinite(grey)
    if not valid.any():
        return np.full((*grey.shape, 3), PAD, np.uint8)
    grey -= grey.flat[valid.argmax()]  # a large offset would cost the sums their precision
    grey[~valid] = 0
    weights = cell_means(valid.astype(np.float32))
    cells = cell_means(grey) / np.maximum(weights, 1e-6)
    near, far = (local_mean(cells, weights, sigma) for sigma in (NEAR, _FAR))

    # Averaging square roots keeps a few strong edges from setting the contrast. Blank areas have no say.
    roots = np.sqrt(np.abs(cells - near))
    weights *= cv2.morphologyEx(cells, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
    overall = (float((roots * weights).sum()) / max(float(weights.sum()), 1e-6)) ** 2
    knee = _KNEE * np.maximum(local_mean(roots, weights, _FAR) ** 2, _FLOOR * overall or 1)

    coarse = PAD + _COARSE * (near - far) / (np.abs(near - far) + knee)
    near, knee, coarse = (cv2.resize(one, size_of(grey)) for one in (near, knee, coarse))
    grey -= near
    levels = cv2.addWeighted(grey / (np.abs(grey) + knee), _FINE, coarse, 1, 0, dtype=cv2.CV_8U)
    levels[~valid] = PAD
    return cv2.cvtColor(levels, cv2.COLOR_GRAY2RGB)
