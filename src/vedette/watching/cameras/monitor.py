"""One camera's logic, with no thread of its own: which frames to analyse, and the events that follow."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vedette.core.detections import Detections
from vedette.media.picture import Picture
from vedette.watching.alarms.incidents import Change
from vedette.watching.alarms.manager import Alarm, AlarmManager
from vedette.watching.cameras.health import DAMAGED, NO_STORE, Health, State
from vedette.watching.cameras.pace import Pace
from vedette.watching.cameras.tamper import TamperDetector
from vedette.watching.config.site import FAULTS, LIVE_FPS, Camera
from vedette.watching.rules.engine import Causes, RuleEngine
from vedette.watching.storage.events import Event
from vedette.watching.storage.recorder import AnalysedFrame, Recorder

_LOOK_BACK = 12  # skipped frames that are kept, to find when a cause began
STRAINED_GAP = 0.4  # seconds between analysed frames while the machine is behind
LEGIBLE = (None, "frozen", "dark", "veiled")  # faults of a picture in which what is found is still there


@dataclass(frozen=True)
class Analysis:
    moment: AnalysedFrame  # with weak boxes too, for the tracker
    confidence: float
    image: np.ndarray  # the reduced copy that the network saw
    causes: Causes


@dataclass
class Parts:
    """What a monitor works with."""

    # Also gives the camera's threshold and the reduced picture.
    detect: Callable[[Picture], tuple[Detections, float, np.ndarray]]
    engine: RuleEngine
    health: Health
    tamper: TamperDetector
    alarms: AlarmManager
    recorder: Recorder
    position: Callable[[], Any]
    disarmed: Callable[[], Collection[str]] = tuple  # the rules that are, just now


class Monitor:
    """A live camera's `clock` is on the scale of `time.monotonic`, and a file's counts from its start."""

    def __init__(self, name: str, settings: Camera, live: bool, parts: Parts) -> None:
        self._name, self._settings, self._live, self._parts = name, settings, live, parts
        self.engine, self.health = parts.engine, parts.health
        self._lock = threading.RLock()  # a supervisor and the page call in too
        self._pace = Pace(settings.fps or (LIVE_FPS if live else None))
        self._skipped: deque[tuple[Picture, float]] = deque(maxlen=_LOOK_BACK)
        self._fault: str | None = None  # of the last picture
        self.latest: AnalysedFrame | None = None
        self.frames = 0  # analysed so far
        self.analysed = time.monotonic()  # when the last one was
        self.finished = False

    @property
    def state(self) -> State:
        alarms = {alarm.start["rule"] for alarm in self._parts.alarms.open(self._name)}
        state = self.health.state(alarms, self.finished)
        return State.DISARMED if state == State.NORMAL and self._parts.disarmed() else state

    def adopt(self, alarm: Alarm) -> None:
        """Takes up an alarm whose cause showed when the watcher last stopped."""
        with self._lock:
            if alarm.start["rule"] in FAULTS:
                self.health.adopt(alarm.start["rule"])
            else:
                self.engine.adopt(alarm.start)

    def analyse(self, picture: Picture, clock: float) -> Analysis:
        """Changes nothing, so several threads may call it."""
        found, confidence, image = self._parts.detect(picture)
        moment = AnalysedFrame(
            picture, found, clock, time.time() - (time.monotonic() - clock) if self._live else clock
        )
        return Analysis(moment, confidence, image, self.engine.causes(found, picture.size, confidence))

    def _is_due(self, clock: float, behind: bool) -> bool:
        if behind and self.latest and clock - self.latest.clock < STRAINED_GAP - self._pace.gap / 2:
            return False
        return self._pace.takes(clock)

    def offer(self, picture: Picture, clock: float, behind: bool = False, overloaded: bool = False) -> None:
        """Takes each frame in order, and analyses it if it is due or an on delay is about to run out.

        `behind` means that later frames are waiting, and `overloaded` that some had to be dropped.
        """
        with self._lock:
            self.health.gaps.arrived(clock)
            wanted = self._is_due(clock, behind) or self.engine.imminent
        if not wanted:
            self._skipped.append((picture, clock))
            return
        analyses = [self.analyse(picture, clock)]
        # A cause is timed from its first frame, so that a short one is not missed between analysed frames.
        while self._skipped and not self._fault and self._is_new(analyses[-1]):
            analyses.append(self.analyse(*self._skipped.pop()))
        self._skipped.clear()
        for analysis in reversed(analyses):
            self.conclude(analysis, overloaded)

    def _is_new(self, analysis: Analysis) -> bool:
        with self._lock:
            off = self._parts.disarmed()
            return self.engine.is_new({key: one for key, one in analysis.causes.items() if key[0] not in off})

    def conclude(self, analysis: Analysis, overloaded: bool = False) -> None:
        moment, clock, engine = analysis.moment, analysis.moment.clock, self.engine
        fault = DAMAGED if moment.picture.damaged else self._parts.tamper.check(analysis.image, clock)
        with self._lock:
            if self._live and self.health.gaps.analysed(clock, overloaded):
                engine.interrupt()
            changes = self.health.frame(clock, fault, time.monotonic() - clock if self._live else 0)
            unseen = self.health.gaps.lost_before(clock) if self._live else 0.0
            if fault in LEGIBLE:
                followed = engine.follow(moment.found, moment.picture.size, clock, analysis.confidence)
                changes += engine.update(analysis.causes | followed.causes, clock, not fault, unseen)
                changes, found = changes + followed.crossings, followed.found
            else:
                changes += engine.update({}, clock, False, unseen)
                found = moment.found[moment.found.scores > engine.least(analysis.confidence)]
            moment, off = replace(moment, found=found), self._parts.disarmed()
            changes = [one for one in changes if one.rule not in off]
            changes += [ending for name in off for ending in engine.disarm(name)]
            previous, self.latest, self._fault = self.latest or moment, moment, fault
            self.frames, self.analysed = self.frames + 1, time.monotonic()
            shown = [(change, previous if change.earlier else moment) for change in changes]
            events = [(e, at) for change, at in shown for e in self._apply(change, at.to_json(), at.clock)]
            self._parts.recorder.add(moment, self.state, always=bool(events))
            for event, at in events:
                self._parts.recorder.record(event, at, clock)

    def _located(self, scene: dict[str, Any]) -> dict[str, Any]:
        return scene | ({"position": self._parts.position()} if self._settings.position else {})

    def _apply(self, change: Change, scene: dict[str, Any], clock: float) -> list[Event]:
        return self._parts.alarms.apply(self._name, change, self._located(scene), clock)

    def _now(self) -> tuple[dict[str, Any], float]:
        """The scene and the clock for an event that no frame caused."""
        latest = self.latest
        if not self._live:
            return (latest.to_json(), latest.clock) if latest else ({"time": 0.0}, 0.0)
        scene = latest.to_json() if latest else {}
        if self.health.fault_state == State.OFFLINE and latest:  # the last picture says nothing of now
            scene["detections"] = []
        return scene | {"time": round(time.time(), 3)}, time.monotonic()

    def _record(self, events: list[Event], clock: float) -> None:
        if latest := self.latest:
            for event in events:
                self._parts.recorder.record(event, latest, clock)

    def _announce(self, changes: list[Change]) -> None:
        if changes:
            scene, clock = self._now()
            self._record([event for change in changes for event in self._apply(change, scene, clock)], clock)

    def silence(self, reason: str) -> None:
        """Raises a fault if no frame has been analysed for too long. `reason` says why that would be."""
        with self._lock:
            now, taken = time.monotonic(), self.latest.clock if self.latest else self.analysed
            if changes := self.health.silence(now - self.analysed, now - taken, reason):
                self.engine.interrupt(outage=True)
                self._announce(changes)

    def fail(self, reason: str) -> None:
        with self._lock:
            self._announce(self.health.offline(reason))

    def lack_store(self) -> None:
        """The stored alarms cannot be read, so a latched one may be missing."""
        with self._lock:
            self._announce(self.health.blind(NO_STORE))

    def end_file(self) -> None:
        with self._lock:
            keys = dict.fromkeys(alarm.key[1:] for alarm in self._parts.alarms.open(self._name))
            self._announce([Change(*key, False, "file ended") for key in keys])

    def acknowledge(self, alarm: str) -> None:
        with self._lock:
            scene, clock = self._now()
            self._record(self._parts.alarms.acknowledge(alarm, self._located(scene), clock), clock)
            self._parts.recorder.finish(math.inf if self.finished else -math.inf)
