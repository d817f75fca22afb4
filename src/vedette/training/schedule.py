"""The learning-rate schedule and validation times, by steps or by elapsed time."""

import math
import time

from vedette.training.checkpoint import RunState
from vedette.training.settings import Settings
from vedette.utils.progress import say

_VALIDATIONS = 8  # at most, before the last
_VALIDATION_SHARE = 0.03  # of a timed run
_PATIENCE = 20  # epochs, since a plateau schedule validates after each
_SHORTEST = 2.0  # seconds of training, however long loading took


class Schedule:
    def __init__(self, settings: Settings, per_epoch: int, run_state: RunState, started: float) -> None:
        """`started` is when the user's time began to run, by `time.monotonic`."""
        self._settings, self._run_state, self._per_epoch = settings, run_state, per_epoch
        self._steps = settings.epochs * per_epoch if settings.epochs else math.inf
        self._gap = per_epoch * math.ceil((settings.epochs or 0) / _VALIDATIONS)
        self._origin = started - run_state.seconds
        self._start, self._done_before = time.monotonic(), run_state.done
        self._span = self._origin + 60 * (settings.minutes or math.inf) - self._start
        if self._span < _SHORTEST and not run_state.step:
            say(f"Loading took {self._start - started:.0f} s, leaving almost no time. Give more --minutes.")
        self._span = max(self._span, _SHORTEST)
        self._validate_at = self._start + self._span / 4

    def advance(self) -> None:
        """Counts a step."""
        now, run_state = time.monotonic(), self._run_state
        run_state.step += 1
        run_state.seconds = now - self._origin
        by_clock = self._done_before + (1 - self._done_before) * (now - self._start) / self._span
        run_state.done = min(1.0, max(run_state.step / self._steps, by_clock))

    def _falls(self) -> int:
        """How often `_PATIENCE` validations in a row have brought no better score."""
        best, waited, falls = -math.inf, 0, 0
        for row in self._run_state.history:
            if "scores" in row and row["epoch"] % 1 == 0:  # Ctrl-C adds a validation within an epoch
                score = row["scores"][self._settings.best_by] or 0.0
                best, waited = (score, 0) if score > best else (best, waited + 1)
                falls += waited > 0 and waited % _PATIENCE == 0
        return falls

    @property
    def lr(self) -> float:
        """A short rise, then a fall: straight, along a cosine, or tenfold at each plateau."""
        settings, done = self._settings, self._run_state.done
        peak = settings.lr * min(1.0, (done + 1e-3) / (settings.warmup + 1e-3))
        if settings.schedule == "plateau":
            return peak / 10 ** self._falls()
        fallen = done if settings.schedule == "linear" else (1 - math.cos(math.pi * done)) / 2
        return peak * (1 - (1 - settings.final_lr_ratio) * fallen)

    @property
    def validation_due(self) -> bool:
        if self._settings.schedule == "plateau":
            return self._run_state.step % self._per_epoch == 0
        if self._settings.minutes:
            return time.monotonic() > self._validate_at and self._run_state.done < 0.95
        return self._run_state.step % self._gap == 0

    def validated(self, seconds: float) -> None:
        """Puts the next validation far enough off that scoring takes little of the time."""
        self._validate_at = time.monotonic() + max(seconds / _VALIDATION_SHARE, self._span / _VALIDATIONS)
