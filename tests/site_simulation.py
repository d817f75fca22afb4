"""A simulated site in simulated time: incidents, camera and disk faults, overload, kills and clock steps.

The watcher, its rules, health, alarms and event store are the real ones. The clock, the stream, the model and
tamper detection are scripted, and no pictures are saved.
"""

import math
import random
import sqlite3
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import yaml

from vedette.core.card import Card
from vedette.core.detections import Detections
from vedette.watching.config.site_file import SiteFile
from vedette.watching.storage import schema
from vedette.watching.storage.events import Filter
from vedette.watching.watcher import Watcher

SECONDS = 60
CARD = Card("scripted", {}, ("hazard",), (64, 64), (8,), scores={"recall": 1.0})
NOTHING = Detections(np.empty((0, 4)), np.empty(0), np.empty(0, int), CARD.classes)
HAZARD = Detections(np.array([[10.0, 10, 30, 30]]), np.ones(1), np.zeros(1, int), CARD.classes)
HIDING = ("black", "veiled", "moved", "damaged")  # the model finds nothing in such pictures
FAULTS = (*HIDING, "silent", "slow", "hung", "disk", "kill", "step")
_TICK, _BACKLOG = 0.2, 2.0  # seconds between turns of the supervisor, and of video at which a feed drops it


class _Killed(BaseException):
    pass


@dataclass
class _Picture:
    hazard: bool
    fault: str | None
    size = (64, 64)

    @property
    def damaged(self):
        return self.fault == "damaged"

    def reduced(self, *_):
        return self

    def rgb(self):
        return self


class _Idle:
    """Stands in for tamper detection and for the recorder."""

    def __init__(self, *_, **__):
        pass

    def check(self, picture, _):
        return picture.fault

    add = record = finish = __init__


class History:
    rules = None  # in place of the one that is drawn

    def __init__(self, seed):
        self.random = draw = random.Random(seed)
        self.rate, self.key_gap = draw.choice([5, 10, 25]), draw.choice([1, 2, 10])
        self.rule = {
            "after": draw.choice([0.5, 1, 2]),
            "clear_after": draw.choice([0.5, 2]),
            "latch": draw.random() < 0.5,
        }
        shortest, self.incidents, start = math.ceil(self.rule["after"] * self.rate), [], draw.uniform(2, 6)
        while (
            start < SECONDS - 12
        ):  # each is a range of frames; half are as short as the rule's delay permits
            first = round(start * self.rate)
            self.incidents.append(
                range(first, first + shortest + draw.choice([0, draw.randrange(6 * self.rate)]))
            )
            start = self.incidents[-1].stop / self.rate + draw.uniform(3, 8)
        self.faults = [
            (
                draw.choice(FAULTS),
                begin := draw.uniform(0, SECONDS - 10),
                begin + math.exp(draw.uniform(-1, 2.5)),
            )
            for _ in range(draw.randrange(7))
        ]
        self.now, self.step, self._ticked = 0.0, 0.0, 0.0
        self.events, self.observed = [], []  # with their times; the latter has the state and the open alarms
        self.dropped, self.fault, self._next = -math.inf, "no picture", 0
        self._pending = sorted(
            (begin, end, kind) for kind, begin, end in self.faults if kind in ("kill", "step")
        )

    def during(self, time, *kinds):
        return next((kind for kind, begin, end in self.faults if kind in kinds and begin <= time < end), None)

    def advance(self, seconds):
        """Lets time pass, in which the watcher's other threads take their turns."""
        end = self.now + seconds
        while self._ticked + _TICK <= end:
            self.now = self._ticked = self._ticked + _TICK
            self._turn()
        self.now = end

    def _turn(self):
        watcher = self.watcher
        if watcher.store.available:
            watcher.store._db.execute(f"PRAGMA query_only = {bool(self.during(self.now, 'disk'))}")
        watcher._supervisor.turn()
        if round(self.now / _TICK) % 5 == 0:
            watcher._periodic[1].turn()
            watcher.media_store.tidy()
        for alarm in watcher.alarms.open():
            if self.random.random() < 0.01:
                self.acknowledged.add(alarm.start["id"])
                self.camera.monitor.acknowledge(alarm.start["id"])
        self.observe()
        if self.now > SECONDS:
            raise _Killed
        if self._pending and self._pending[0][0] <= self.now:
            if self._pending.pop(0)[2] == "kill":
                raise _Killed
            self.step += self.random.choice([31 * 86400, -3600, -(10**8)])

    def observe(self):
        alarms = {one.start["id"] for one in self.watcher.alarms.open() if one.start["rule"] == "r"}
        self.observed.append((self.now, bool(self.camera.problem), alarms))
        if not self.watcher.store.fault:
            self.saved |= {event["id"] for _, event in self.events[self._saved_up_to :]}
            self._saved_up_to = len(self.events)

    @property
    def waiting(self):
        return self._next / self.rate <= self.now

    def read(self, timeout):
        """As a live feed does."""
        self.observe()
        if self.now - self._next / self.rate > _BACKLOG:
            self._next = math.ceil((self.now - _BACKLOG) / self.key_gap) * self.key_gap * self.rate
            self.dropped = self.now
        while self.during(self._next / self.rate, "silent"):
            self._next += 1
        clock = self._next / self.rate
        self.advance(min(max(clock - self.now, 0), timeout))
        if clock > self.now + 1e-9:
            return None
        self._next += 1
        return _Picture(
            any(self._next - 1 in one for one in self.incidents), self.during(clock, *HIDING)
        ), clock

    def infer(self, small, _):
        """As a model does."""
        self.advance(0.7 if self.during(self.now, "slow") else 0.005)
        while self.during(self.now, "hung"):
            self.advance(_TICK)
        return HAZARD if small.hazard and not small.fault else NOTHING

    def _connect(self, target):
        if self.during(self.now, "disk") and not target.startswith("file:"):
            raise sqlite3.OperationalError("disk I/O error")
        db = schema.connect(target)
        db.execute("PRAGMA synchronous = OFF")
        return db

    def _run_until_killed(self, file):
        model = SimpleNamespace(card=CARD, tiled=False, infer=self.infer, confidence=lambda _: 0.25)
        with ExitStack() as stack:
            slot = type("Slot", (), {"model": model, "fault": None, "poll": None})()
            self.watcher = Watcher(file, {"a": slot}, stack)
            self.camera, self._saved_up_to = self.watcher.cameras["a"], len(self.events)
            self.watcher.alarms.listeners.append(lambda event: self.events.append((self.now, event)))
            self.watcher._report_start()
            self._next = math.ceil(self.now) * self.rate
            with suppress(_Killed):
                self.camera._watch_live(self)
            self.stored = {event["id"] for event in self.watcher.store.history(Filter(), 10**6)}
            store = self.watcher.store  # a kill saves nothing
            store.close = store._db.close
        self.observed += [(time, True, set()) for time in (self.now, self.now + 1)]
        self.now = self._ticked = self._ticked + 1

    def run(self, folder):
        camera = {
            "source": "rtsp://camera.example",
            "rules": self.rules or {"r": {"present": "hazard", **self.rule}},
        }
        folder.mkdir()
        (folder / "site.yaml").write_text(yaml.safe_dump({"model": "m", "cameras": {"a": camera}}))
        self.saved, self.acknowledged = set(), set()
        replaced = {
            "time.monotonic": lambda: self.now,
            "time.time": lambda: 1.8e9 + self.now + self.step,
            "vedette.watching.storage.events.connect": self._connect,
            "vedette.watching.storage.events.say": lambda _: None,
            "vedette.watching.cameras.camera.TamperDetector": _Idle,
            "vedette.watching.cameras.camera.Recorder": _Idle,
        }
        with ExitStack() as stack:
            for name, value in replaced.items():
                stack.enter_context(patch(name, value))
            while self.now <= SECONDS:
                self._run_until_killed(SiteFile(folder / "site.yaml"))
        return self

    def _is_undisturbed(self, begin, end):
        """Whether no fault but the disk's or the clock's comes near this time."""
        return not any(
            kind not in ("disk", "step") and first < end + 1 and begin < last + 15
            for kind, first, last in self.faults
        )

    def verdict(self):
        """Counts of incidents by outcome, and of each kind of wrong behaviour."""
        counts, events = Counter(), [(time, event) for time, event in self.events if event["rule"] == "r"]
        for frames in self.incidents:
            begin, end = frames.start / self.rate, frames.stop / self.rate
            # Under overload, a frame is analysed up to the backlog and one inference late.
            late = 0.3 if self._is_undisturbed(begin, end) else _BACKLOG + 1
            seen = [row for row in self.observed if begin <= row[0] <= end + late]
            own = any(begin <= time <= end + late and event["type"] == "start" for time, event in events)
            if own or (late > 0.3 and any(alarms for _, _, alarms in seen)):
                counts["alarm"] += 1
            else:
                counts["fault state" if late > 0.3 and any(fault for _, fault, _ in seen) else "missed"] += 1
            ends = (event for _, event in events if event["reason"] == "cleared" and not self.step)
            counts["cleared in view"] += sum(
                begin + 0.01 < event["time"] - 1.8e9 < end - 0.01 for event in ends
            )
        latched = {e["id"] for _, e in events if e["type"] == "start" and self.rule["latch"]} & self.saved
        counts["latch lost"] = len(latched - self.acknowledged - self.observed[-3][2]) * (
            not self.observed[-3][1]
        )
        counts["erased"] = len(self.saved - self.stored) * self.watcher.store.available
        counts["wrong duration"] = sum(not 0 <= e.get("lasted", 0) <= SECONDS + 2 for _, e in self.events)
        counts["false fault"] = sum(e["rule"] != "r" for _, e in self.events) * (not self.faults)
        return counts


WRONG = ("missed", "cleared in view", "latch lost", "erased", "wrong duration", "false fault")


def simulate(seeds, folder):
    """The totals, and the seeds of the histories in which anything went wrong."""
    verdicts = {seed: History(seed).run(folder / str(seed)).verdict() for seed in seeds}
    return sum(verdicts.values(), Counter()), [s for s, one in verdicts.items() if any(map(one.get, WRONG))]
