"""Warps of labelled pictures, and the simulated conditions of the papers' robustness tests."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from vedette.core import boxes
from vedette.core.letterbox import PAD, Size, fitted, size_of
from vedette.core.masks import IGNORED
from vedette.data.dataset import Sample

Random = np.random.Generator
_VISIBLE = 0.3  # the share of an object that must be in view for it to be worth finding


@dataclass(frozen=True)
class View:
    image: np.ndarray  # (h, w, 3) uint8
    xyxy: np.ndarray  # (n, 4)
    class_ids: np.ndarray  # (n,)
    ignored: np.ndarray  # (n,) bool: neither an object to find nor background
    mask: np.ndarray | None = None  # (h, w) uint8, with IGNORED outside the picture


def resample(
    pixels: np.ndarray, picture: Size, matrix: np.ndarray, window: Size, how: int, fill: float
) -> np.ndarray:
    # OpenCV counts from a pixel's centre and boxes from its corner, hence the half-pixel term.
    step = matrix[:, :2] * np.divide(picture, size_of(pixels))
    warp = np.column_stack([step, matrix[:, 2] + (step.sum(axis=1) - 1) / 2])
    return cv2.warpAffine(pixels, warp, window, flags=how, borderValue=(fill, fill, fill))


def warped(
    sample: Sample, image: np.ndarray, mask: np.ndarray | None, matrix: np.ndarray, window: Size
) -> View:
    """`matrix`, (2, 3), takes the picture's pixels to the window's. The arrays may be reduced copies."""
    whole = boxes.moved(sample.xyxy, matrix)
    xyxy = boxes.clip(whole, *window)
    findable = (boxes.area(xyxy) > _VISIBLE * boxes.area(whole)) & (
        (xyxy[:, 2:] - xyxy[:, :2]).min(axis=1) > 1
    )
    ignored = sample.crowd | (~findable & (boxes.area(xyxy) > math.prod(window) / 4))
    keep = findable | ignored
    return View(
        resample(image, sample.size, matrix, window, cv2.INTER_LINEAR, PAD),
        xyxy[keep],
        sample.class_ids[keep],
        ignored[keep],
        None if mask is None else resample(mask, sample.size, matrix, window, cv2.INTER_NEAREST, IGNORED),
    )


def turn(degrees: float) -> np.ndarray:
    """Returns a (2, 2) rotation matrix."""
    return cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2]


def _clouds(image: np.ndarray, random: Random, across: int) -> np.ndarray:
    """(h, w, 1) smooth noise from 0 to 1, with about `across` humps."""
    coarse = random.random((across, across), np.float32)
    return cv2.resize(coarse, size_of(image), interpolation=cv2.INTER_CUBIC).clip(0, 1)[..., None]


def _noise(image: np.ndarray, random: Random, mean: float, variance: float) -> np.ndarray:
    """The same in each channel, so that a grey picture stays grey."""
    return image + (mean + variance**0.5 * random.standard_normal((*image.shape[:2], 1), np.float32))


def _veil(image: np.ndarray, colour: tuple[int, int, int], opacity: np.ndarray) -> np.ndarray:
    return image * (1 - opacity) + np.array(colour, np.float32) * opacity


def _dust(image: np.ndarray, random: Random) -> np.ndarray:
    blurred = cv2.GaussianBlur(image, (0, 0), max(image.shape) / 600)
    return _noise(_veil(blurred, (120, 105, 85), 0.25 + 0.45 * _clouds(image, random, 10)), random, 0, 36)


@dataclass(frozen=True)
class Transform:
    geometry: Callable[[Random], np.ndarray] = lambda _: np.eye(2)  # (2, 2), about the picture's centre
    light: Callable[[np.ndarray, Random], np.ndarray] = lambda image, _: image

    def view(
        self, sample: Sample, image: np.ndarray, mask: np.ndarray | None, frame: Size, random: Random
    ) -> View:
        """The altered picture, fitted to the middle of `frame`."""
        linear = self.geometry(random) * np.divide(fitted(sample.size, frame), sample.size)
        matrix = np.column_stack([linear, (frame - linear @ sample.size) / 2])
        seen = warped(sample, image, mask, matrix, frame)
        return replace(seen, image=self.light(seen.image, random).round().clip(0, 255).astype(np.uint8))


def rotation(least: float, most: float) -> Transform:
    return Transform(lambda random: turn(random.uniform(least, most) * random.choice([-1, 1])))


LIGHTING = {
    "brighter": Transform(light=lambda image, _: image * np.float32(1.3)),
    "dimmer": Transform(light=lambda image, _: image * np.float32(0.7)),
    "noise": Transform(light=lambda image, random: _noise(image, random, 10, 15)),
}
# The crater paper's augmentation: the picture itself, both flips, its transpose, and these.
EIGHTFOLD = (
    Transform(),
    Transform(lambda _: np.diag([-1, 1])),
    Transform(lambda _: np.diag([1, -1])),
    Transform(lambda _: np.eye(2)[::-1]),
    rotation(0, 180),
    *LIGHTING.values(),
)
WEATHER = {
    "darkness": Transform(light=lambda image, random: _noise(image * np.float32(0.25), random, 0, 9)),
    "fog": Transform(
        light=lambda image, random: _veil(image, (215, 218, 222), 0.45 + 0.3 * _clouds(image, random, 4))
    ),
    "dust": Transform(light=_dust),
}
