"""The alarm manager: the open alarms, one per incident, and their start and end events."""

import threading
import time
import uuid
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from vedette.watching.alarms.incidents import CROSSING, Change
from vedette.watching.config.site import FAULTS, Light, Site
from vedette.watching.rules.base import AlarmRule
from vedette.watching.storage.events import Event, Store

type Key = tuple[str, str, str]  # camera, rule and kind
_MOST_OPEN = 8  # of one rule whose cause never goes; older ones then end, unless a latch holds them


@dataclass
class Alarm:
    start: Event
    began: float  # by its camera's steady clock
    cleared: bool = False  # its cause has gone, and only its latch holds it
    acknowledged: float | None = None  # Unix time

    @property
    def key(self) -> Key:
        return self.start["camera"], self.start["rule"], self.start["kind"]


class AlarmManager:
    def __init__(self, site: Site, store: Store) -> None:
        self._site, self._store = site, store
        self._lock = threading.RLock()
        self._open: dict[str, Alarm] = {}  # by the id of the start
        self.listeners: list[Callable[[Event], None]] = []  # each must return at once
        self.restored = False  # until then, a latched alarm may be missing

    def restore(self, live: Collection[str]) -> list[Alarm]:
        """Takes up the stored open alarms, and returns those whose cause was still showing.

        A file starts over, so only a latch keeps its alarms. `live` names the other cameras.
        """
        with self._lock:
            stored = [row for row in self._store.open_alarms() if row[0]["id"] not in self._open]
            for start, cleared, acknowledged in stored:
                began = (
                    time.monotonic() - self._store.age(start["id"])
                    if start["camera"] in live
                    else start["time"]
                )
                self._open[start["id"]] = Alarm(start, began, cleared, acknowledged)
            showing = self._carried_over([self._open[row[0]["id"]] for row in stored], live)
            self.restored = self._store.available
        return showing

    def follow(self, site: Site, restarted: Collection[str], live: Collection[str]) -> list[Alarm]:
        """Takes up an edited site file. Treats the `restarted` cameras' alarms as `restore` does."""
        with self._lock:
            self._site = site
            return self._carried_over([one for one in self._open.values() if one.key[0] in restarted], live)

    def _carried_over(self, alarms: list[Alarm], live: Collection[str]) -> list[Alarm]:
        showing = []
        for alarm in alarms:
            is_live = alarm.key[0] in live
            if is_live and self._exists(alarm) and not alarm.cleared:
                showing.append(alarm)
            elif self._exists(alarm) and self._is_held(alarm):
                self._mark_cleared(alarm)
            else:
                scene = {"time": time.time() if is_live else alarm.start["time"]}
                self._end(alarm, "watcher restarted", scene, time.monotonic() if is_live else alarm.began)
        return showing

    def _exists(self, alarm: Alarm) -> bool:
        """Whether the site file still has its camera and rule."""
        name, rule, kind = alarm.key
        if not (camera := self._site.cameras.get(name)):
            return False
        return rule in FAULTS or (rule in camera.rules and kind in camera.rules[rule].alarms)

    def _is_held(self, alarm: Alarm) -> bool:
        camera, name, _ = alarm.key
        rule = self._site.cameras[camera].rules.get(name)
        return isinstance(rule, AlarmRule) and rule.latch and not alarm.acknowledged

    def _mark_cleared(self, alarm: Alarm) -> None:
        alarm.cleared = True
        self._store.mark(alarm.start["id"], True, alarm.acknowledged)

    def _event(self, type: str, key: Key, reason: str, scene: dict[str, Any]) -> Event:
        name, (camera, rule, kind) = str(uuid.uuid4()), key
        event = {"id": name, "type": type, "camera": camera, "rule": rule, "time": scene["time"]}
        return event | {
            "alarm": name,
            "kind": kind,
            "reason": reason,
            "recorded": round(time.time(), 3),
            **scene,
        }

    def _emit(self, event: Event) -> Event:
        self._store.append(event, opens=event["id"] in self._open)
        for listener in self.listeners:
            listener(event)
        return event

    def _end(self, alarm: Alarm, reason: str, scene: dict[str, Any], clock: float) -> Event:
        del self._open[alarm.start["id"]]
        ending = {"alarm": alarm.start["id"], "lasted": round(max(clock - alarm.began, 0), 3)}
        return self._emit(self._event("end", alarm.key, reason, scene | ending))

    def apply(self, camera: str, change: Change, scene: dict[str, Any], clock: float) -> list[Event]:
        """`scene` has the events' `time` and what else is known of that moment, and `clock` is steady."""
        key, events = (camera, change.rule, change.kind), []
        with self._lock:
            showing = [alarm for alarm in self._open.values() if alarm.key == key and not alarm.cleared]
            if not change.active:
                for alarm in showing:
                    if self._is_held(alarm):
                        self._mark_cleared(alarm)
                    else:
                        events.append(self._end(alarm, change.reason, scene, clock))
                return events
            if change.if_acknowledged and not all(alarm.acknowledged for alarm in showing):
                return []
            # Ends come first, so that the rule's last event is a start for as long as its cause shows.
            for alarm in showing[: 1 - _MOST_OPEN]:
                if not self._is_held(alarm):
                    events.append(self._end(alarm, "superseded", scene, clock))
            start = self._event("start", key, change.reason, scene | change.details)
            if change.kind != CROSSING:
                self._open[start["id"]] = Alarm(start, clock)
            return [*events, self._emit(start)]

    def acknowledge(self, name: str, scene: dict[str, Any], clock: float) -> list[Event]:
        """Returns the end event, if only the latch held the alarm."""
        with self._lock:
            if not (alarm := self._open.get(name)):
                return []
            alarm.acknowledged = alarm.acknowledged or time.time()
            self._store.mark(name, alarm.cleared, alarm.acknowledged)
            return [self._end(alarm, "acknowledged", scene, clock)] if alarm.cleared else []

    def open(self, camera: str | None = None) -> list[Alarm]:
        # With no lock, so that a slow disk does not hold up the lights.
        return [alarm for alarm in self._open.copy().values() if camera in (None, alarm.start["camera"])]

    def lights(self, light: Light, event: Event) -> bool:
        """Whether an event's alarm is one of a light's. A rule whose camera cannot see is not a safe one."""
        rules = camera.rules if (camera := self._site.cameras.get(event["camera"])) else {}
        if event["rule"] in FAULTS and light.faults and (not light.rules or set(light.rules) & set(rules)):
            return True
        return event["kind"] != CROSSING and event["rule"] in (light.rules or rules)
