"""Camera tamper detection: judging each picture against that camera's own recent past."""

import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from vedette.utils.errors import VedetteError
from vedette.utils.progress import say
from vedette.watching.cameras.tamper_memory import Memory
from vedette.watching.cameras.tamper_view import Background, ViewCheck
from vedette.watching.cameras.tamper_visibility import Baseline, Cover, Measures

_THUMBNAIL = (160, 96)
_SAME = 0.03  # mean grey levels between a picture and its repeat; any sensor's noise is more
_CHANGED = 8  # grey levels at any spot, against the picture that the stillness began with
_HALVING, _HALVING_IF_MOVING = 600.0, 200.0  # the fewest seconds in which the baseline halves or doubles
_HYSTERESIS = 1.25  # the factor by which a picture must clear a limit to end a fault
_REUSE = 0.5  # seconds for which a verdict may stand for pictures that barely differ
_GAP = 60.0  # seconds without a picture, after which the light may be any
_SAVE_EVERY, _SAVE_CHANGE = 900.0, 10.0  # seconds between writes: usually, and after a fault or a failure


def _thumbnail(image: np.ndarray) -> np.ndarray:
    """A grey copy of one fixed size. A pixel averages 16 samples at most, which bounds the cost."""
    double = (2 * _THUMBNAIL[0], 2 * _THUMBNAIL[1])
    if image.shape[1] > 640:  # cheaper than making every pixel grey
        image = cv2.resize(image, double)
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return cv2.resize(cv2.resize(grey, double) if grey.shape[1] > double[0] else grey, _THUMBNAIL)


class _Stillness:
    """Times how long a picture has had neither change nor sensor noise."""

    def __init__(self) -> None:
        self._previous: np.ndarray = np.empty((0, 0), np.uint8)
        self._first = self._previous
        self._since, self._doubt, self._count = 0.0, 0.0, 0

    def seconds(self, image: np.ndarray, thumbnail: np.ndarray, clock: float) -> float:
        # Single pixels, since averaging would take out the noise.
        samples = cv2.resize(image, _THUMBNAIL, interpolation=cv2.INTER_NEAREST)
        grey = cv2.cvtColor(samples, cv2.COLOR_RGB2GRAY)
        previous, self._previous = self._previous, grey
        if previous.size and cv2.norm(thumbnail, self._first, cv2.NORM_INF) <= _CHANGED:
            # An encoder repaints even a frozen picture at each key frame, so some changes are allowed.
            changed = cv2.norm(grey, previous, cv2.NORM_L1) > _SAME * grey.size
            self._count += 1
            self._doubt += max(0.05, 1 / (self._count + 3)) * (changed - self._doubt)
            if self._doubt < 0.6:
                return clock - self._since if self._count > 5 else 0.0  # fewer cannot rule out noise
        self._first, self._since, self._doubt, self._count = thumbnail, clock, 0.0, 0
        return 0.0


@dataclass(frozen=True)
class _Judged:
    """The last picture that was measured in full."""

    fault: str | None = None
    clock: float = -math.inf
    thumbnail: np.ndarray | None = None
    strength: float = 0.0

    def holds_for(self, thumbnail: np.ndarray, clock: float) -> bool:
        """No fault begins or ends with a change that is smaller than the picture's own detail."""
        if self.thumbnail is None or not 0 <= clock - self.clock < _REUSE:
            return False
        return cv2.norm(thumbnail, self.thumbnail, cv2.NORM_L1) < self.strength * thumbnail.size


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
        """Either limit may be 0, which turns its tests off. Only a `fixed_view` can be `moved`.

        A `moving` camera's baseline follows its surroundings faster. `file` keeps the memory over a restart.
        """
        self._least_detail, self._frozen_after = least_detail, frozen_after
        self._halving = _HALVING_IF_MOVING if moving else _HALVING
        self._fixed_view, self._file = fixed_view and not moving, file
        self._memory = Memory.load(file) if file else Memory()
        if not self._fixed_view:
            self._memory.background = None
        self._stillness, self._view, self._cover = _Stillness(), ViewCheck(), Cover()
        self._judged, self._accepted, self._resuming = _Judged(), False, False
        self._saved: tuple[float, tuple[bool, bool] | None] = (-math.inf, None)  # when, and in which state
        self._saves, self._unsaved = 0, False

    def accept_view(self) -> None:
        """Makes the next picture this camera's normal one. Any thread may call it."""
        self._accepted = True

    def _obscured(self, now: Measures, lit_alike: bool) -> str | None:
        memory = self._memory
        if blank := now.blank(self._least_detail, has_past=bool(memory.baseline)):
            return blank
        if (self._resuming or not memory.baseline) and now.is_only_overlays(self._least_detail):
            return "black"
        if self._resuming:
            if memory.baseline and memory.baseline.is_dark(now, recently=False):
                return "dark"
            self._resuming = False
            if not (lit_alike or memory.faulty):  # day has turned to night, or the reverse
                memory.baseline = None
        if not memory.baseline:
            return None
        margin = _HYSTERESIS if memory.faulty else 1
        if memory.baseline.is_dark(now, margin):
            return "dark"
        return "veiled" if memory.baseline.is_veiled(now, margin) else None

    def _judge(self, now: Measures, clock: float, seconds: float) -> str | None:
        memory = self._memory
        lit_alike = not memory.baseline or memory.baseline.is_lit_alike(now)
        obscured = self._cover.verdict(self._obscured(now, lit_alike), now, clock)
        fault = obscured if self._least_detail else None
        if not self._resuming:  # many cameras start with a few black pictures
            memory.faulty = bool(fault)
        if fault:
            return fault
        if self._fixed_view:
            memory.background = memory.background or Background.of(now.band)
            if not obscured:
                if clock - self._view.seen > _GAP:
                    self._view = ViewCheck(expected=lit_alike)
                self._view.update(memory.background, now.band, clock)
            if memory.background.moved:
                return "moved"
        memory.baseline = memory.baseline or Baseline.of(now)
        memory.baseline.learn(now, seconds, self._halving)
        return None

    def _save(self, file: Path, clock: float) -> None:
        """Writes when a fault begins or ends, and otherwise at gaps that double up to a limit."""
        memory, (saved, before) = self._memory, self._saved
        state = memory.faulty, bool(memory.background and memory.background.moved)
        # A flickering fault must not wear the disk out, so only its start is written at once.
        gap = min(2.0**self._saves, _SAVE_EVERY)
        if state != before or self._unsaved:
            gap = min(gap, _SAVE_CHANGE) if self._unsaved or (before and any(before)) else 0
        if clock - saved < gap:
            return
        self._saved, self._saves = (clock, state), min(self._saves + 1, 20)
        try:
            memory.save(file)
            self._unsaved = False
        except (OSError, VedetteError) as error:
            if not self._unsaved:
                cause = error.strerror if isinstance(error, OSError) else "something else is in its place"
                say(f"Warning: {file} cannot be written ({cause}). It will be tried again.")
            self._unsaved = True

    def check(self, image: np.ndarray, clock: float) -> str | None:
        """`black`, `covered`, `dark`, `veiled`, `frozen`, `moved` or None.

        `image` is (h, w, 3) uint8 RGB of any size, and `clock` is in steady seconds.
        """
        if self._accepted:
            self._accepted, self._memory, self._view, self._judged = False, Memory(), ViewCheck(), _Judged()
            self._saved, self._saves, self._cover = (-math.inf, None), 0, Cover()
        thumbnail = _thumbnail(image)
        frozen = self._frozen_after and self._stillness.seconds(image, thumbnail, clock) >= self._frozen_after
        if (self._least_detail or self._fixed_view) and not self._judged.holds_for(thumbnail, clock):
            now, seconds = Measures.of(thumbnail), clock - self._judged.clock
            self._resuming |= seconds > _GAP
            fault = self._judge(now, clock, min(max(seconds, 0.01), 1))
            self._judged = _Judged(fault, clock, thumbnail, now.strength)
            if self._file:
                self._save(self._file, clock)
        return self._judged.fault or ("frozen" if frozen else None)
