"""Tamper detection: whether a picture has lost the light, contrast or focus that its camera usually has."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

_CELL = 8  # side, in thumbnail pixels, of the squares in which detail is measured
_BANNER = 0.12  # the share at the top and bottom where cameras print their name and clock
_BLACK = 16  # grey level
_DIM = 40  # grey level under which a picture without detail is black and not covered
_NOISE_GAIN = 0.125  # white noise's strength in the middle band, over that in the finest
_FLOOR = 0.02  # grey levels of detail that mean none


def _cells(band: np.ndarray) -> np.ndarray:
    """The mean strength of a band in each cell, sorted, so that it does not matter where things are."""
    means = cv2.resize(np.abs(band), None, fx=1 / _CELL, fy=1 / _CELL, interpolation=cv2.INTER_AREA)
    return np.sort(means, axis=None)


def _rank(values: np.ndarray, share: float) -> float:
    return float(np.sort(values, axis=None)[int(share * values.size)])


@dataclass(frozen=True)
class Measures:
    light: float
    peak: float
    edges: float
    detail: np.ndarray
    band: np.ndarray

    @classmethod
    def of(cls, thumbnail: np.ndarray) -> Self:
        plain = thumbnail.astype(np.float32)
        smooth = cv2.GaussianBlur(plain, (5, 5), 1)
        band = smooth - cv2.GaussianBlur(smooth, (11, 11), 2)
        strength, banner = np.abs(band), int(_BANNER * len(band)) + 3
        noise = _NOISE_GAIN * _rank(_cells(plain - smooth), 0.25)
        areas = cv2.erode(thumbnail, np.ones((13, 5), np.uint8))
        return cls(
            max(_rank(np.sort(smooth)[:, -8], 0.7), float(areas.max()), 1),
            float(strength[banner:-banner, 3:-3].max()),
            _rank(strength.max(axis=1), 0.6),
            np.sqrt(np.maximum(_cells(band) ** 2 - noise**2, _FLOOR**2)),
            band,
        )


class Visibility:
    def __init__(self, least_detail: float) -> None:
        self._least_detail = least_detail
        self._age = 0.0
        self._light = self._recent = 0.0
        self._contrast = np.empty(0)

    def fault(self, now: Measures) -> str | None:
        if now.light < _BLACK or (now.light < _DIM and now.edges < self._least_detail / 4):
            return "black"
        if now.peak < self._least_detail:
            return "covered"
        if not self._age:
            return None
        if now.light < max(0.25 * math.exp(self._recent), 0.11 * math.exp(self._light)):
            return "dark"
        kept = np.log(now.detail / now.light) - self._contrast
        return "veiled" if math.exp(np.median(kept[len(kept) // 2 :])) < 0.3 else None

    def learn(self, now: Measures, seconds: float) -> None:
        contrast, light = np.log(now.detail / now.light), math.log(now.light)
        if not self._age:
            self._contrast = contrast
        self._age += seconds
        self._recent += (light - self._recent) * seconds / min(self._age, 10)
        self._light += (light - self._light) * seconds / min(self._age, 600)
        self._contrast += (contrast - self._contrast) * seconds / min(self._age, 600)
