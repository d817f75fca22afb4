"""Choosing the input shape, the training window and the batch from the data."""

import math
from collections.abc import Sequence

import numpy as np

from vedette.core.boxes import area
from vedette.core.letterbox import Size, fitted
from vedette.data.dataset import Sample
from vedette.training.settings import STEP, Settings

SMALL_OBJECT = 20  # input pixels that nine objects in ten should measure
FEWEST_PIXELS, MOST_PIXELS = 320 * 224, 1280 * 736
_MOST_ENLARGED = 1.25  # enlarging adds no detail, but gives small objects more cells
_SMALLEST_WINDOW = 160
_BATCH_PIXELS = 480_000
_FEWEST_STEPS = 500  # a shorter run gets smaller batches, and so more steps
_VALIDATION_PIXELS = 120_000_000  # what two cores can score in torch, in float and in INT8 within a minute


def _scale(sample: Sample, size: Size) -> float:
    return fitted(sample.size, size)[0] / sample.size[0]


def input_size(samples: Sequence[Sample]) -> Size:
    """The smallest input with the pictures' aspect at which small objects can still be seen."""
    aspect = float(np.median([sample.size[0] / sample.size[1] for sample in samples]))
    native = float(np.median([math.prod(sample.size) for sample in samples]))
    shares = np.concatenate([area(sample.xyxy[~sample.crowd]) / math.prod(sample.size) for sample in samples])
    needed = SMALL_OBJECT**2 / np.percentile(shares, 10)
    pixels = max(
        min(max(needed, FEWEST_PIXELS), native * _MOST_ENLARGED**2, MOST_PIXELS), _SMALLEST_WINDOW**2
    )

    def cost(size: Size) -> float:
        used = min(size[0] ** 2 / aspect, size[1] ** 2 * aspect)
        return abs(math.log(used / pixels)) + 3 * (1 - used / math.prod(size))

    sides = range(2 * STEP, 64 * STEP + 1, STEP)
    return min(((w, h) for w in sides for h in sides if w * h <= MOST_PIXELS), key=cost)


def window_size(samples: Sequence[Sample], size: Size) -> Size:
    """The crop to train on: room for the larger objects, so that few pixels are spent on background."""
    sides = np.concatenate([(s.xyxy[:, 2:] - s.xyxy[:, :2])[~s.crowd] * _scale(s, size) for s in samples])
    wanted = np.maximum(2 * np.percentile(sides, 90, axis=0), _SMALLEST_WINDOW)
    width, height = np.minimum(np.round(wanted / STEP) * STEP, size).astype(int).tolist()
    return size if width * height > 0.6 * math.prod(size) else (width, height)


def fit_to_data(settings: Settings, samples: Sequence[Sample]) -> Settings:
    """Fills in the sizes and counts that the user left open."""
    size = settings.size or input_size(samples)
    window = settings.window or window_size(samples, size)
    crops = (settings.epochs or math.inf) * len(samples) * math.prod(size) / math.prod(window)
    wanted = min(16, _BATCH_PIXELS / math.prod(window), crops / _FEWEST_STEPS)
    batch = settings.batch or max(4, 2 * math.ceil(wanted / 2))
    val_images = settings.val_images or min(500, max(20, _VALIDATION_PIXELS // math.prod(size)))
    return settings.model_copy(
        update={"size": size, "window": window, "batch": batch, "val_images": val_images}
    )
