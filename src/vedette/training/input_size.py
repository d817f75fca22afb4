"""Choosing the input shape, the training window and the batch from the data."""

import math
from collections.abc import Sequence

import numpy as np

from vedette.core.letterbox import Size
from vedette.data.dataset import Sample
from vedette.tasks import task_named
from vedette.training.settings import STEP, Settings

MOST_PIXELS, _MOST_PIXELS_FOR_TINY = 1280 * 736, 1920 * 1088
_TILE, _TILED_FROM = (512, 512), 2 * MOST_PIXELS  # a picture that needs more pixels than this is tiled
_SMALLEST_SIDE = 160
_HURRIED_WINDOW = 128
_BATCH_PIXELS = 480_000
_FEWEST_STEPS = 500  # a shorter run gets smaller batches, and so more steps
_GFLOPS_PER_MINUTE = 12_000  # about what two cores get through
# What two cores can score in torch, in float and in INT8 within a minute.
_VALIDATION_PIXELS, _VALIDATION_GFLOPS = 120_000_000, 1_500


def sides_seen(sample: Sample, settings: Settings) -> np.ndarray:
    """(boxes, 2) widths and heights in input pixels."""
    return np.asarray(
        (sample.xyxy[:, 2:] - sample.xyxy[:, :2]) * settings.seen(sample.size)[0] / sample.size[0]
    )


def object_sides(samples: Sequence[Sample], settings: Settings) -> np.ndarray:
    return np.concatenate([sides_seen(sample, settings)[~sample.crowd] for sample in samples])


def picture_pixels(samples: Sequence[Sample], settings: Settings) -> float:
    """Returns the input pixels that one picture takes on average."""
    assert settings.size
    return (
        float(np.mean([math.prod(settings.seen(sample.size)) for sample in samples]))
        if settings.tile
        else math.prod(settings.size)
    )


def _native(samples: Sequence[Sample]) -> float:
    return float(np.median([math.prod(sample.size) for sample in samples]))


def _pixels_needed(samples: Sequence[Sample], task: str) -> float:
    return task_named(task).pixels_needed(samples, _native(samples))


def input_size(samples: Sequence[Sample], task: str = "detect") -> Size:
    """The smallest input with the pictures' aspect at which small objects can still be seen."""
    aspect = float(np.median([sample.size[0] / sample.size[1] for sample in samples]))
    pixels = min(max(_pixels_needed(samples, task), _SMALLEST_SIDE**2), MOST_PIXELS)
    most = MOST_PIXELS
    if (for_tiny := task_named(task).pixels_for_tiny(samples, _native(samples))) > pixels:
        pixels, most = min(for_tiny, _MOST_PIXELS_FOR_TINY), _MOST_PIXELS_FOR_TINY

    def cost(size: Size) -> float:
        used = min(size[0] ** 2 / aspect, size[1] ** 2 * aspect)
        return abs(math.log(used / pixels)) + 3 * (1 - used / math.prod(size))

    sides = range(2 * STEP, 64 * STEP + 1, STEP)
    return min(((w, h) for w in sides for h in sides if w * h <= most), key=cost)


def window_size(samples: Sequence[Sample], settings: Settings, task: str) -> Size:
    """The crop to train on: room for the larger objects, so that few pixels are spent on background."""
    size = settings.size
    assert size
    least = task_named(task).SMALLEST_WINDOW
    wanted = np.maximum(2 * np.percentile(object_sides(samples, settings), 90, axis=0), least)
    width, height = np.minimum(np.round(wanted / STEP) * STEP, size).astype(int).tolist()
    return size if width * height > 0.6 * math.prod(size) else (width, height)


def fit_to_data(
    settings: Settings, samples: Sequence[Sample], task: str, gflops_per_pixel: float
) -> Settings:
    """Fills in the sizes and counts that the user left open. A costlier network gets smaller counts."""
    tile = settings.tile
    if tile is None:
        tile = not settings.size and bool(_pixels_needed(samples, task) > _TILED_FROM)
    size = settings.size or (_TILE if tile else input_size(samples, task))
    settings = settings.model_copy(update={"size": size, "tile": tile})
    window = (
        size if settings.augment == "eightfold" else settings.window or window_size(samples, settings, task)
    )
    pixels = picture_pixels(samples, settings)
    picture = gflops_per_pixel * pixels
    # How many whole pictures the run will get through; a backward pass costs two forward ones.
    seen = min(
        (settings.epochs or math.inf) * len(samples),
        (settings.minutes or math.inf) * _GFLOPS_PER_MINUTE / (3 * picture),
    )
    if task_named(task).DENSE and not settings.window and settings.augment == "random":
        # Any crop teaches a segmenter something, so a costly one gets smaller crops, and so more steps.
        affordable = min(seen * pixels / (4 * _FEWEST_STEPS), math.prod(size)) ** 0.5
        side = max(_HURRIED_WINDOW, STEP * round(affordable / STEP))
        if side**2 < 0.6 * math.prod(window):
            window = min(window[0], side), min(window[1], side)
    wanted = min(16, _BATCH_PIXELS / math.prod(window), seen * pixels / math.prod(window) / _FEWEST_STEPS)
    batch = settings.batch or max(4, 2 * math.ceil(wanted / 2))
    affordable = max(min(_VALIDATION_PIXELS / pixels, _VALIDATION_GFLOPS / picture) / (1 + tile), seen / 20)
    val_images = settings.val_images or int(min(500, max(8, affordable)))
    return settings.model_copy(update={"window": window, "batch": batch, "val_images": val_images})
