"""Tamper detection: whether a picture has lost the light, contrast or focus that its camera usually has.

No fault is found by where things are, so the measures serve a moving camera too. None can be satisfied by a
lamp or a caption.
"""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

_CELL = 8  # side, in thumbnail pixels, of the squares in which detail is measured
_BANNER = 0.12  # the share at the top and bottom where cameras print their name and clock
_LARGE = np.ones((13, 5), np.uint8)  # taller than a caption or a lamp
_BLACK = 16  # grey level
_DIM = 40  # grey level under which a picture that is all but flat is black
_NOISE_GAIN = 0.125  # white noise's strength in the middle band, over that in the fine one
_FLOOR = 0.03  # grey levels of detail that mean none
_TEXTURE = 0.15  # grey levels of detail that can be recognised
_FAINT = 10  # grey levels of an outline that tells nothing
_CRISP = 8  # grey levels of detail that no thick veil lets through
_PASSING = 10.0  # seconds that something may take to pass
_SETTLING = 2.0  # seconds in which the baseline is the plain mean
_RECENT = 10.0  # seconds over which the recent light is averaged


def cell_means(image: np.ndarray, side: int = _CELL) -> np.ndarray:
    return cv2.resize(image, None, fx=1 / side, fy=1 / side, interpolation=cv2.INTER_AREA)


def _opened(image: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Without the peaks that are smaller than `kernel`, even at the border."""
    return cv2.morphologyEx(image, cv2.MORPH_OPEN, kernel, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))


def _quantile(values: np.ndarray, share: float) -> float:
    return float(np.sort(values, axis=None)[int(share * values.size)])


@dataclass(frozen=True)
class Measures:
    """Of one grey thumbnail, in grey levels."""

    band: np.ndarray  # the picture without its noise and its smooth glow
    light: float  # of the brightest large area, or of lights on many rows
    level: float  # the mean
    strength: float  # the band's mean
    peak: float  # the strongest detail outside the banners
    spread: float  # the detail that more rows reach than captions fill
    outline: float  # the steps between large areas, such as a horizon
    steps: np.ndarray  # those at each pixel
    # Logarithms for the stronger half of the cells, in order, (2, 3, n): as it is and over the cell's level;
    # in the middle band, in that without rows as thin as a caption, and in the fine band without those.
    detail: np.ndarray

    @classmethod
    def of(cls, thumbnail: np.ndarray) -> Self:
        plain = thumbnail.astype(np.float32)
        smooth = cv2.GaussianBlur(plain, (5, 5), 1)
        band = smooth - cv2.GaussianBlur(smooth, (11, 11), 2)
        strength, banner = np.abs(band), int(_BANNER * len(band)) + 3

        cells = np.stack([cell_means(strength), cell_means(cv2.absdiff(plain, smooth))])
        noise = _quantile(cells[1], 0.1) * np.array([_NOISE_GAIN, 1], np.float32)[:, None, None]
        middle, fine = np.sqrt(np.maximum(cells**2 - noise**2, _FLOOR**2))
        tall = [_opened(one, _LARGE[:3, :1]) for one in (middle, fine)]
        kinds, levels = np.stack([middle, *tall]), cell_means(smooth)
        ranked = np.sort(np.stack([kinds, kinds / (levels + 2)]).reshape(2, 3, -1))

        areas = cv2.morphologyEx(_opened(thumbnail, _LARGE), cv2.MORPH_CLOSE, _LARGE)
        steps = cv2.morphologyEx(areas, cv2.MORPH_GRADIENT, _LARGE[:3, :3])
        return cls(
            band,
            light=max(_quantile(np.sort(smooth[::2, ::2])[:, -4], 0.7), float(areas.max()), 1),
            level=float(levels.mean()) + 1,
            strength=float(cells[0].mean()),
            peak=float(strength[banner:-banner, 3:-3].max()),
            spread=_quantile(strength.max(axis=1), 0.5),
            outline=max(_quantile(steps.max(axis=0), 0.5), 1),
            steps=steps,
            detail=np.log(ranked[..., levels.size // 2 :]),
        )

    def blank(self, least_detail: float, has_past: bool) -> str | None:
        """`black` or `covered` for a picture that is of no use whatever came before it."""
        if self.light < _BLACK:
            return "black"
        # Dusk takes detail from a plain view. With a past, a baseline tells that from a cover.
        scale = min(self.light / (2 * _DIM), 1) if has_past else 1
        return "covered" if self.peak < scale * least_detail else None

    def is_only_overlays(self, least_detail: float) -> bool:
        """Whether it is dim and flat but for a lamp or a caption."""
        return self.light < _DIM and self.spread < min(least_detail, float(np.abs(self.band).max()) / 25)


class Cover:
    """Holds `covered` while something passes behind a veil, and lends a plain view some faint detail."""

    def __init__(self) -> None:
        self._since: float | None = None
        self._last = self._level = 0.0  # of the last picture that was faulty by itself

    def verdict(self, fault: str | None, now: Measures, clock: float) -> str | None:
        """`fault` is that of this picture alone. The hold grows with the fault, so a flicker has none."""
        if fault:
            if fault == "covered" and self._since is None:
                self._since = clock
            self._last, self._level = clock, now.level
            return fault
        alike = now.spread < _CRISP and max(now.outline, abs(now.level - self._level)) < _FAINT
        hold = 0 if self._since is None else min(3 * (self._last - self._since), _PASSING)
        if alike and 0 < clock - self._last <= hold:
            return "covered"
        self._since = None
        return None


@dataclass
class Baseline:
    """A camera's usual measures, as logarithms."""

    light: float
    recent_light: float
    level: float
    outline: float
    band: np.ndarray  # not a logarithm
    detail: np.ndarray
    age: float = 0.0  # seconds of pictures in it

    @classmethod
    def of(cls, now: Measures) -> Self:
        light = math.log(now.light)
        maps = now.band.copy(), now.detail.copy()
        return cls(light, light, math.log(now.level), math.log(now.outline), *maps)

    def is_lit_alike(self, now: Measures) -> bool:
        return abs(math.log(now.level) - self.level) < math.log(2)

    def is_dark(self, now: Measures, margin: float = 1, recently: bool = True) -> bool:
        """Dusk is slow enough for the recent light to follow it, but not that of the last minutes."""
        sudden = 0.18 * math.exp(self.recent_light) if recently else 0
        return now.light < margin * max(sudden, 0.12 * math.exp(self.light))

    def _is_clear_in_parts(self, now: Measures) -> bool:
        """Whether outlines over a quarter of the width, or texture over half the height, are as they were.

        A caption is neither.
        """
        usual, shared, present = (
            cell_means(product, 2 * _CELL) for product in (self.band**2, self.band * now.band, now.band**2)
        )
        intact = (usual > _TEXTURE**2) & (shared > 0.7 * usual) & (shared**2 > 0.5 * usual * present)
        outlined = intact & (cell_means((now.steps > _FAINT).astype(np.float32), 2 * _CELL) > 0)
        tall = _opened(intact.astype(np.uint8), _LARGE[:3, :1])
        return bool(outlined.any(axis=0).mean() >= 0.25 or tall.any())

    def is_veiled(self, now: Measures, margin: float = 1) -> bool:
        """A `margin` above 1 widens the limits. A ship that leaves takes detail too, but only its own."""
        return self._has_lost_detail(now, margin) and not self._is_clear_in_parts(now)

    def _has_lost_detail(self, now: Measures, margin: float) -> bool:
        # Less light takes detail but leaves contrast, and more light does the reverse. A veil takes both.
        detail, contrast = np.exp(np.sort(now.detail - self.detail)[..., now.detail.shape[-1] // 2])
        kept = np.where(np.maximum(detail, contrast) < 0.6 * margin, np.sqrt(detail * contrast), 1)
        middle, tall, fine = (kept / margin).tolist()
        if fine < 0.22 and fine < 0.65 * detail[1]:  # out of focus
            return True
        usual = math.exp(self.outline)
        if now.outline / margin > max(0.5 * usual, _FAINT) or now.spread / margin > _CRISP:
            return False  # something with much detail has left, and the rest is as clear as ever
        # Where a view is plain, noise passes for detail, but not for an outline.
        faded = usual > _FAINT and now.outline / margin < 0.22 * usual
        return min(middle, tall) < (0.5 if faded else 0.33) or fine < 0.22

    def learn(self, now: Measures, seconds: float, halving: float) -> None:
        """Follows a good picture, by a factor of two in `halving` seconds at most."""
        self.age += seconds
        light = math.log(now.light)
        self.recent_light += (light - self.recent_light) * seconds / min(self.age, _RECENT)
        self.level += (math.log(now.level) - self.level) * seconds / min(self.age, _RECENT)
        settling = self.age <= _SETTLING
        weight, limit = (seconds / self.age, math.inf) if settling else (1, math.log(2) * seconds / halving)
        self.light += weight * min(max(light - self.light, -limit), limit)
        self.outline += weight * min(max(math.log(now.outline) - self.outline, -limit), limit)
        self.band += (now.band - self.band) * (weight if settling else limit)
        self.detail += weight * np.clip(now.detail - self.detail, -limit, limit)
