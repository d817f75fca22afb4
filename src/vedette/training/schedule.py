"""Where a run is in its schedule, by steps or by the clock, and what is due there."""

import math
import time

from vedette.core.progress import say
from vedette.training.checkpoint import Standing
from vedette.training.settings import Settings

_VALIDATIONS = 8  # at most, before the last
_VALIDATION_SHARE = 0.03  # of a timed run
_SHORTEST = 2.0  # seconds of training, however long loading took


class Schedule:
    def __init__(self, settings: Settings, per_epoch: int, standing: Standing, started: float) -> None:
        """`started` is when the user's time began to run, by `time.monotonic`."""
        self._settings, self._standing = settings, standing
        self._steps = settings.epochs * per_epoch if settings.epochs else math.inf
        self._gap = per_epoch * math.ceil((settings.epochs or 0) / _VALIDATIONS)
        self._origin = started - standing.seconds
        self._start, self._done_before = time.monotonic(), standing.done
        self._span = self._origin + 60 * (settings.minutes or math.inf) - self._start
        if self._span < _SHORTEST and not standing.step:
            say(f"Loading took {self._start - started:.0f} s, leaving almost no time. Give more --minutes.")
        self._span = max(self._span, _SHORTEST)
        self._validate_at = self._start + self._span / 4

    def advance(self) -> None:
        """Counts a step."""
        now, standing = time.monotonic(), self._standing
        standing.step += 1
        standing.seconds = now - self._origin
        by_clock = self._done_before + (1 - self._done_before) * (now - self._start) / self._span
        standing.done = min(1.0, max(standing.step / self._steps, by_clock))

    @property
    def lr(self) -> float:
        """A short rise, then a straight fall to almost nothing."""
        done = self._standing.done
        return (
            self._settings.lr * min(1.0, (done + 1e-3) / (self._settings.warmup + 1e-3)) * (1 - 0.98 * done)
        )

    @property
    def validation_due(self) -> bool:
        if self._settings.minutes:
            return time.monotonic() > self._validate_at and self._standing.done < 0.95
        return self._standing.step % self._gap == 0

    def validated(self, seconds: float) -> None:
        """Puts the next validation far enough off that scoring takes little of the time."""
        self._validate_at = time.monotonic() + max(seconds / _VALIDATION_SHARE, self._span / _VALIDATIONS)
