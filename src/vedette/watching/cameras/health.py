"""A camera's health: every reason why it cannot vouch for its rules.

The page, events, lights, heartbeat, MQTT, `/health` and metrics all read it. A fault shows in the state at
once, and raises the camera's `offline` or `blind` alarm if it lasts.
"""

import math
import statistics
from collections import deque
from collections.abc import Callable, Collection
from enum import StrEnum
from itertools import pairwise

from vedette.watching.alarms.debounce import Debounce
from vedette.watching.alarms.incidents import Change
from vedette.watching.config.site import FAULTS, LIVE_FPS, Camera

# Faults beside those of tamper detection and those of the connection.
DAMAGED, GAPS, OVERLOADED = "damaged", "gaps in the video", "overloaded"
HUNG, NO_STORE = "model hung", "store unavailable"

_SEEING_AGAIN = 1.0  # seconds without a fault that end `blind`
_SHORTEST_GAP, _COUNTING_GAP = 0.5, 2.0  # seconds between analysed frames that are no fault yet
_SLOWEST_SOURCE = 1.0  # seconds between frames up to which a source counts as slow, and not as failing
_LATE = 1.0  # seconds that a frame may be late, since a network's hiccup delays frames and loses none
_REMEMBERED, _BRIEF_HOLD, _LONG_HOLD = 60.0, 2.0, 20.0  # seconds, for gaps


class State(StrEnum):
    STARTING = "starting"
    NORMAL = "normal"
    DISARMED = "disarmed"  # as normal, but some rule is not being watched
    ABNORMAL = "abnormal"
    OFFLINE = "offline"
    BLIND = "blind"
    FINISHED = "finished"


class Gaps:
    """Finds the stretches of a live stream that went unanalysed for longer than its rules allow."""

    def __init__(self, camera: Camera) -> None:
        self._camera = camera
        self._arrivals: deque[float] = deque(maxlen=16)
        self._analysed: float | None = None
        self._recent: deque[tuple[float, float]] = deque()  # each gap's end and length
        self._fault, self._until = GAPS, -math.inf

    def arrived(self, clock: float) -> None:
        self._arrivals.append(clock)

    @property
    def _period(self) -> float:
        return statistics.median([b - a for a, b in pairwise(list(self._arrivals))] or [math.inf])

    def lost_before(self, clock: float) -> float:
        """Seconds of video that the source left out just before this frame, if too few to be a fault."""
        gap = next((b - a for a, b in pairwise(self._arrivals) if b == clock), 0.0)
        return gap - self._period if 1.5 * self._period < gap <= self.allowed else 0.0

    @property
    def allowed(self) -> float:
        """The longest time between analysed frames: the shortest on delay, if `fps` and the source permit."""
        delay = self._camera.shortest_delay
        usual = 1 / (self._camera.fps or LIVE_FPS) + 1.5 * min(self._period, _SLOWEST_SOURCE)
        return max(_COUNTING_GAP if delay is None else delay, _SHORTEST_GAP, usual)

    def analysed(self, clock: float, overloaded: bool) -> float:
        """Returns the gap before this frame in seconds, or 0 if there was none."""
        length, self._analysed = 0.0 if self._analysed is None else clock - self._analysed, clock
        if length <= _SHORTEST_GAP or length <= self.allowed:
            return 0.0
        self._recent.append((clock, length))
        while self._recent[0][0] < clock - _REMEMBERED:
            self._recent.popleft()
        # One gap shows only briefly. Gaps that add up hold the fault for long enough to raise `blind`.
        lost, blind_after = sum(length for _, length in self._recent), self._camera.blind_after
        chronic = lost >= blind_after and (overloaded or len(self._recent) > 1)
        hold = blind_after + _LONG_HOLD if chronic else min(_BRIEF_HOLD, 0.6 * blind_after)
        self._fault, self._until = OVERLOADED if overloaded else GAPS, max(self._until, clock + hold)
        return length

    def restart(self) -> None:
        """An outage has raised `offline`, so it is not counted as a gap too."""
        self._analysed = None

    def fault(self, clock: float) -> str | None:
        return self._fault if clock <= self._until else None


class Health:
    def __init__(self, camera: Camera, store_fails: Callable[[], bool]) -> None:
        self._camera, self._store_fails = camera, store_fails
        self._blind, self._offline = Debounce(camera.blind_after, _SEEING_AGAIN), False
        self._frame_faults: list[str] | None = None  # of the last analysed frame
        self._silence: str | None = None  # why no frame has come since
        self.gaps = Gaps(camera)

    @property
    def faults(self) -> list[str]:
        """The present reasons why the camera cannot vouch for its rules."""
        faults = [self._silence] if self._silence else self._frame_faults or []
        return faults + [NO_STORE] * self._store_fails()

    @property
    def fault_state(self) -> State | None:
        """None if the camera vouches for its rules."""
        if self._offline or self._silence not in (None, OVERLOADED):
            return State.OFFLINE
        if self._blind.active or self.faults:
            return State.BLIND
        return State.STARTING if self._frame_faults is None else None

    @property
    def is_watched(self) -> bool:
        """Whether the watcher does its part for this camera, even if the camera itself fails."""
        own = {HUNG, NO_STORE} | (set() if self._camera.shortest_delay is None else {OVERLOADED})
        return self.fault_state != State.STARTING and own.isdisjoint(self.faults)

    def state(self, alarms: Collection[str], finished: bool = False) -> State:
        """`alarms` has the rule of each of the camera's open alarms."""
        if finished:
            raised = (State(fault) for fault in FAULTS if fault in alarms)
            return next(raised, State.ABNORMAL if alarms else State.FINISHED)
        if set(alarms) - set(FAULTS) and not (self._offline or self._blind.active or self._silence):
            return State.ABNORMAL
        return self.fault_state or State.NORMAL

    def adopt(self, fault: str) -> None:
        """Takes up an open `offline` or `blind` alarm."""
        if fault == State.OFFLINE:
            self._offline = True
        else:
            self._blind.activate()

    def blind(self, reason: str) -> list[Change]:
        """Raises `blind` without its delay."""
        raised = self._blind.active
        self._blind.activate()
        self._blind.forget()
        return [] if raised else [Change("blind", "blind", True, reason)]

    def offline(self, reason: str) -> list[Change]:
        """Raises `offline` without its delay."""
        raised, self._offline, self._silence = self._offline, True, reason
        self._blind.forget()
        self.gaps.restart()
        return [] if raised else [Change("offline", "offline", True, reason)]

    def _is_stale(self, age: float) -> bool:
        return age > _LATE and age > self.gaps.allowed + _LATE

    def frame(self, clock: float, fault: str | None, age: float = 0.0) -> list[Change]:
        """A frame was analysed `age` seconds after it was taken. `fault` is that of its picture."""
        changes = [Change("offline", "offline", False, "cleared")] * self._offline
        timing = OVERLOADED if self._is_stale(age) else self.gaps.fault(clock)
        before, self._frame_faults = self.faults, [one for one in (fault, timing) if one]
        self._offline, self._silence = False, None
        if self._blind.update(clock, bool(faults := self.faults)):
            reason = (faults or before or [NO_STORE])[0] if self._blind.active else "cleared"
            changes.append(Change("blind", "blind", self._blind.active, reason))
        return changes

    def silence(self, seconds: float, age: float, reason: str) -> list[Change]:
        """No frame has been analysed for `seconds`, and the last one was taken `age` seconds ago."""
        if reason != OVERLOADED and seconds > self._camera.offline_after:
            return self.offline(reason)
        if self._is_stale(age) and (self._frame_faults is not None or reason == OVERLOADED):
            self._silence = reason
            if reason == OVERLOADED and seconds > self._camera.blind_after and not self._offline:
                return self.blind(reason)
        return []
