"""Telling when a camera's picture is black, covered or frozen."""

import cv2
import numpy as np

from vedette.core.letterbox import fitted, resize, size_of

_THUMBNAIL = (160, 160)
_BLACK = 16  # the grey level that a black picture's brightest spots stay under
_BANNER = 0.12  # the share at the top and bottom where cameras print their name and clock
_SAME = 0.03  # mean grey levels between a picture and its repeat; any sensor's noise is more
_MOVED = 8  # grey levels at any spot, against the picture that the stillness began with


class Sight:
    def __init__(self, least_detail: float, frozen_after: float) -> None:
        """Either limit may be 0, which turns its test off."""
        self._least_detail, self._frozen_after = least_detail, frozen_after
        self._previous = self._first = np.empty((0, 0), np.uint8)
        self._since, self._doubt = 0.0, 0.0

    def _is_frozen(self, grey: np.ndarray, small: np.ndarray, clock: float) -> bool:
        previous, self._previous = self._previous, grey
        if previous.shape == grey.shape and cv2.absdiff(small, self._first).max() <= _MOVED:
            # An encoder repaints even a frozen picture at each key frame, so some changes are allowed.
            changed = cv2.norm(grey, previous, cv2.NORM_L1) > _SAME * grey.size
            self._doubt += 0.05 * (changed - self._doubt)
            if self._doubt < 0.6:
                return 0 < self._frozen_after <= clock - self._since
        self._first, self._since, self._doubt = small, clock, 0.0
        return False

    def fault(self, image: np.ndarray, clock: float) -> str | None:
        """`black`, `covered`, `frozen` or None for an RGB picture, which may be a reduced one."""
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        small = resize(grey, fitted(size_of(grey), _THUMBNAIL))
        frozen = self._is_frozen(grey, small, clock)
        banner = int(_BANNER * len(small))
        # Blurring takes out sensor noise, and the difference of two blurs takes out a smooth glow.
        fine = cv2.GaussianBlur(small[banner : len(small) - banner].astype(np.float32), (0, 0), 1)
        if self._least_detail and fine.max() < _BLACK:
            return "black"
        if np.abs(fine - cv2.GaussianBlur(fine, (0, 0), 2))[3:-3, 3:-3].max(initial=0) < self._least_detail:
            return "covered"
        return "frozen" if frozen else None
