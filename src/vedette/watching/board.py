"""The alarms that are open, and the events that open and close them."""

import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from vedette.watching.judge import CROSSING, Change, alarms_of
from vedette.watching.site import FAULTS, Light, Site
from vedette.watching.store import Event, Store

Key = tuple[str, str, str]  # camera, rule and kind


@dataclass
class Alarm:
    start: Event
    cleared: bool = False  # its cause has gone, and only its latch holds it
    acknowledged: float | None = None  # Unix time


class Board:
    def __init__(self, site: Site, store: Store) -> None:
        self._site, self._store = site, store
        self._lock = threading.RLock()
        self._open: dict[Key, Alarm] = {}
        self.listeners: list[Callable[[Event], None]] = []  # each must return at once

    def restore(self, live: set[str]) -> None:
        """Takes up the alarms that were open when the watcher last stopped. A file starts over instead."""
        for start, cleared, acknowledged in self._store.open_alarms():
            key = camera, rule, kind = start["camera"], start["rule"], start["kind"]
            self._open[key] = Alarm(start, cleared, acknowledged)
            if camera not in live or (rule, kind) not in alarms_of(self._site.cameras[camera]):
                self._end(
                    key, "watcher restarted", {"time": time.time() if camera in live else start["time"]}
                )

    def _latches(self, camera: str, rule: str) -> bool:
        return rule not in FAULTS and self._site.cameras[camera].rules[rule].latch

    def _emit(self, type: str, key: Key, reason: str, scene: dict[str, Any]) -> Event:
        name, (camera, rule, kind) = str(uuid.uuid4()), key
        event = {
            "id": name,
            "type": type,
            "camera": camera,
            "rule": rule,
            "time": scene["time"],
            "alarm": name,
        }
        event |= {"kind": kind, "reason": reason, "recorded": round(time.time(), 3), **scene}
        if opens := type == "start" and kind != CROSSING:
            self._open[key] = Alarm(event)
        self._store.append(event, opens)
        for listener in self.listeners:
            listener(event)
        return event

    def _end(self, key: Key, reason: str, scene: dict[str, Any]) -> Event:
        start = self._open.pop(key).start
        lasted = round(scene["time"] - start["time"], 3)
        return self._emit("end", key, reason, scene | {"alarm": start["id"], "lasted": lasted})

    def apply(self, camera: str, change: Change, scene: dict[str, Any]) -> Event | None:
        """`scene` has the event's `time` and what else is known of that moment."""
        key = camera, change.rule, change.kind
        with self._lock:
            if (alarm := self._open.get(key)) is None:
                return (
                    self._emit("start", key, change.reason, scene | change.details) if change.active else None
                )
            if not change.active and (alarm.acknowledged or not self._latches(camera, change.rule)):
                return self._end(key, change.reason, scene)
            alarm.cleared = not change.active
            self._store.mark(alarm.start["id"], alarm.cleared, alarm.acknowledged)
            return None

    def acknowledge(self, name: str, scene: dict[str, Any]) -> Event | None:
        """Returns the end event, if only the latch held the alarm."""
        with self._lock:
            for key, alarm in self._open.items():
                if alarm.start["id"] == name:
                    alarm.acknowledged = alarm.acknowledged or time.time()
                    self._store.mark(name, alarm.cleared, alarm.acknowledged)
                    return self._end(key, "acknowledged", scene) if alarm.cleared else None
        return None

    def alarms(self, camera: str | None = None) -> list[Alarm]:
        # With no lock, so that a slow disk does not hold up the lights.
        return [alarm for key, alarm in self._open.copy().items() if camera in (None, key[0])]

    def lights(self, light: Light, event: Event) -> bool:
        """Whether an event's alarm is one of a light's. A rule whose camera cannot see is not a safe one."""
        rules = self._site.cameras[event["camera"]].rules
        if event["rule"] in FAULTS and light.faults and (not light.rules or set(light.rules) & set(rules)):
            return True
        return event["kind"] != CROSSING and event["rule"] in (light.rules or rules)
