"""Camera tamper detection: judging each picture against that camera's own recent past."""

import threading
from pathlib import Path

import cv2
import numpy as np

from vedette.watching.tamper_visibility import Measures, Visibility

_THUMBNAIL = (160, 96)
_SAME = 0.03  # mean grey levels between a picture and its repeat; any sensor's noise is more
_CHANGED = 8  # grey levels at any spot, against the picture that the stillness began with


def _thumbnail(image: np.ndarray) -> np.ndarray:
    """A grey copy of one fixed size. Each pixel averages 16 samples, so large pictures cost little more."""
    double = cv2.resize(image, (2 * _THUMBNAIL[0], 2 * _THUMBNAIL[1]))
    return cv2.resize(cv2.cvtColor(double, cv2.COLOR_RGB2GRAY), _THUMBNAIL)


class _Stillness:
    """Times how long a picture has had neither change nor sensor noise."""

    def __init__(self) -> None:
        self._previous = self._first = np.empty((0, 0), np.uint8)
        self._since, self._doubt = 0.0, 0.0

    def seconds(self, image: np.ndarray, thumbnail: np.ndarray, clock: float) -> float:
        # Single pixels, since averaging would take out the noise.
        samples = cv2.resize(image, _THUMBNAIL, interpolation=cv2.INTER_NEAREST)
        grey = cv2.cvtColor(samples, cv2.COLOR_RGB2GRAY)
        previous, self._previous = self._previous, grey
        if previous.size and cv2.norm(thumbnail, self._first, cv2.NORM_INF) <= _CHANGED:
            # An encoder repaints even a frozen picture at each key frame, so some changes are allowed.
            changed = cv2.norm(grey, previous, cv2.NORM_L1) > _SAME * grey.size
            self._doubt += 0.05 * (changed - self._doubt)
            if self._doubt < 0.6:
                return clock - self._since
        self._first, self._since, self._doubt = thumbnail, clock, 0.0
        return 0.0


class TamperDetector:
    def __init__(
        self,
        least_detail: float,
        frozen_after: float,
        *,
        moving: bool = False,
        fixed_view: bool = False,
        file: Path | None = None,
    ) -> None:
        """Either limit may be 0, which turns its tests off."""
        self._least_detail, self._frozen_after = least_detail, frozen_after
        self._stillness, self._visibility = _Stillness(), Visibility(least_detail)
        self._accepted, self._clock = threading.Event(), 0.0

    def accept_view(self) -> None:
        """Makes the next picture this camera's normal one. Any thread may call it."""
        self._accepted.set()

    def check(self, image: np.ndarray, clock: float) -> str | None:
        """`black`, `covered`, `dark`, `veiled`, `frozen`, `moved` or None for an RGB picture."""
        if self._accepted.is_set():
            self._accepted.clear()
            self._visibility = Visibility(self._least_detail)
        seconds, self._clock = min(max(clock - self._clock, 0.01), 1), clock
        thumbnail = _thumbnail(image)
        frozen = 0 < self._frozen_after <= self._stillness.seconds(image, thumbnail, clock)
        if self._least_detail:
            now = Measures.of(thumbnail)
            if fault := self._visibility.fault(now):
                return fault
            self._visibility.learn(now, seconds)
        return "frozen" if frozen else None
