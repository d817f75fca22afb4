"""Which rules are armed: by their schedules, unless an operator has armed, disarmed or snoozed them."""

import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from vedette.utils.errors import VedetteError, unknown
from vedette.utils.progress import say
from vedette.utils.versioned import read_versioned, write_versioned
from vedette.watching.config.fields import Seconds
from vedette.watching.config.site import Site
from vedette.watching.storage.events import Store

FORMAT = 1
_LONGEST_SNOOZE = 86400.0  # seconds


class Order(BaseModel):
    """From the page, the API or MQTT. It is for every camera and rule that it does not narrow down."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    action: Literal["arm", "disarm", "snooze", "schedule"]
    camera: str | None = None
    rule: str | None = None
    duration: Annotated[Seconds, Field(gt=0, le=_LONGEST_SNOOZE)] | None = None

    @model_validator(mode="after")
    def _timed(self) -> Self:
        if (self.action == "snooze") != (self.duration is not None):
            raise ValueError("a snooze needs a `duration`, and no other action takes one")
        return self


class _Override(BaseModel):
    camera: str
    rule: str
    action: Literal["arm", "disarm", "snooze"]
    by: str
    since: float
    until: float | None


class Arming:
    def __init__(self, file: Path, site: Site, store: Store) -> None:
        self._file, self._store, self._lock = file, store, threading.Lock()
        self._overrides: dict[tuple[str, str], _Override] = {}
        self._deadlines: dict[tuple[str, str], float] = {}  # of snoozes, by the steady clock
        try:
            with read_versioned(file, FORMAT, "Every rule follows its schedule again.") as fields:
                rows = list(map(_Override.model_validate, fields.get("overrides", ())))
        except (VedetteError, OSError) as error:
            say(f"Warning: {error}")
            rows = []
        for row in (row for row in rows if row.until is None or row.since <= time.time()):
            self._note(row)
        self.follow(site)

    def _note(self, row: _Override) -> None:
        self._overrides[row.camera, row.rule] = row
        if row.until is not None:
            self._deadlines[row.camera, row.rule] = time.monotonic() + row.until - time.time()

    def _save(self, overrides: dict[tuple[str, str], _Override]) -> None:
        write_versioned(self._file, FORMAT, overrides=[row.model_dump() for row in overrides.values()])

    def follow(self, site: Site) -> None:
        """Takes up a site file. A rule that has left it is forgotten, so one of that name starts armed."""
        with self._lock:
            self._site, named = (
                site,
                {(name, rule) for name, one in site.cameras.items() for rule in one.rules},
            )
            if self._overrides.keys() - named:
                self._overrides = {key: row for key, row in self._overrides.items() if key in named}
                with suppress(OSError):
                    self._save(self._overrides)

    def _chosen(self, order: Order) -> list[tuple[str, str]]:
        if order.camera not in (None, *self._site.cameras):
            raise unknown("camera", order.camera or "", self._site.cameras)
        cameras = {name: one for name, one in self._site.cameras.items() if order.camera in (None, name)}
        rules = [(name, rule) for name, camera in cameras.items() for rule in camera.rules]
        if not (chosen := [key for key in rules if order.rule in (None, key[1])]):
            raise unknown("rule", order.rule or "", dict.fromkeys(rule for _, rule in rules))
        return chosen

    def obey(self, order: Order, operator: str) -> None:
        """An order to stop watching that cannot be stored is refused. One to watch holds all the same."""
        with self._lock:
            chosen, now = self._chosen(order), time.time()
            kept = {key: row for key, row in self._overrides.items() if key not in chosen}
            facts = {
                "action": order.action,
                "by": operator,
                "since": now,
                "until": order.duration and now + order.duration,
            }
            new = {
                key: _Override.model_validate({"camera": key[0], "rule": key[1], **facts})
                for key in chosen * (order.action != "schedule")
            }
            with suppress(*[OSError] * (order.action in ("arm", "schedule"))):
                self._save(kept | new)
            self._overrides = kept
            for row in new.values():
                self._note(row)
        for camera, rule in chosen:
            self._store.note_action(operator, order.action, camera, rule)

    def status(self, camera: str, rule: str, scheduled: bool = True) -> dict[str, Any]:
        """`armed`, why and by whom. Without `scheduled`, as for a recording, only an operator disarms."""
        row = self._overrides.get((camera, rule))
        # A step of the wall clock can end a snooze early, but never makes it longer.
        if row and (
            row.until is None
            or (time.time() < row.until and time.monotonic() < self._deadlines[camera, rule])
        ):
            return {"armed": row.action == "arm", "why": row.action, "by": row.by, "until": row.until}
        settings = self._site.cameras.get(camera)
        if not (
            scheduled and settings and rule in settings.rules and (periods := settings.rules[rule].schedule)
        ):
            return {"armed": True, "why": None}
        local = datetime.fromtimestamp(time.time(), UTC).astimezone(self._site.timezone)
        return {"armed": any(period.holds(local) for period in periods), "why": "schedule"}
