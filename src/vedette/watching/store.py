"""The event store: SQLite, which is also the outbox. When the disk fails, writes wait in memory."""

import json
import sqlite3
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from vedette.core.errors import VedetteError
from vedette.core.progress import say

Event = dict[str, Any]
Statement = tuple[str, Sequence[Any]]
FORMAT = 1
_MOST_WAITING = 100_000  # writes held in memory; then the oldest go
_SCHEMA = f"""
BEGIN;
CREATE TABLE events (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, type TEXT NOT NULL, camera TEXT NOT NULL,
    rule TEXT NOT NULL, reason TEXT NOT NULL,
    recorded REAL NOT NULL,  -- Unix time
    body TEXT NOT NULL,  -- the JSON that outputs send
    -- Of the alarm that a start began:
    open INTEGER NOT NULL, cleared INTEGER NOT NULL DEFAULT 0, acknowledged REAL, lasted REAL
);
CREATE INDEX by_time ON events (recorded);
CREATE INDEX by_rule ON events (type, camera, rule, reason, recorded);
CREATE INDEX still_open ON events (seq) WHERE open;
CREATE TABLE cursors (output TEXT PRIMARY KEY, seq INTEGER NOT NULL);  -- the last that each delivered
PRAGMA user_version = {FORMAT};
COMMIT;
"""


@dataclass(frozen=True)
class Filter:
    camera: str | None = None
    rule: str | None = None
    type: str | None = None
    since: float | None = None
    until: float | None = None
    before: int | None = None  # a `seq`, for the next page

    def sql(self) -> tuple[str, list[Any]]:
        tests = {"camera = ?": self.camera, "rule = ?": self.rule, "type = ?": self.type}
        given = tests | {"recorded >= ?": self.since, "recorded < ?": self.until, "seq < ?": self.before}
        used = {test: value for test, value in given.items() if value is not None}
        return " AND ".join(used) or "1", list(used.values())


def _connect(target: str) -> sqlite3.Connection:
    db = sqlite3.connect(target, timeout=0.05, check_same_thread=False, uri=target.startswith("file:"))
    try:
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise VedetteError(
                f"{target} has format {version}, and this Vedette reads up to {FORMAT}. Upgrade it."
            )
        if not version and db.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise VedetteError(f"{target} is not an event store. Choose another `storage.path`.")
        db.executescript(
            "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
        )
        db.executescript(
            "PRAGMA journal_size_limit = 262144; PRAGMA wal_autocheckpoint = 60;" + _SCHEMA * (not version)
        )
    except BaseException:
        db.close()
        raise
    return db


class Store:
    def __init__(self, file: Path, outputs: Sequence[str] = ()) -> None:
        """A new output begins with the events that come from now on."""
        self.file, self._target = file, str(file.absolute())
        self.fault: str | None = None
        self._unusable: str | None = None
        try:
            self._db = _connect(self._target)
        except sqlite3.OperationalError as error:
            self._unusable = self.fault = (
                f"{file} cannot be opened ({error}), so events are kept in memory only"
            )
            say(f"Warning: {self.fault}.")
            self._target = f"file:vedette-{id(self)}?mode=memory&cache=shared"
            self._db = _connect(self._target)
        except sqlite3.DatabaseError as error:
            raise VedetteError(f"{file} is damaged ({error}). Move it away to start a new one.") from error
        self.changed = threading.Condition()  # guards all below, and announces each event
        self._waiting: deque[Statement] = deque(maxlen=_MOST_WAITING)
        self._unsaved: deque[tuple[int, Event]] = deque(maxlen=_MOST_WAITING)
        stored = dict(self._db.execute("SELECT output, seq FROM cursors"))
        self.seq: int = max(
            [self._db.execute("SELECT max(seq) FROM events").fetchone()[0] or 0, *stored.values()]
        )
        self.cursors: dict[str, int] = {}
        for output in outputs:
            self.delivered(output, stored.get(output, self.seq))

    def write(self, *statements: Statement) -> None:
        """Commits these, after any that failed before."""
        with self.changed:
            self._waiting += statements
            try:
                # A little at a time, so that each failure is quick however much waits.
                while part := list(islice(self._waiting, 100)):
                    with self._db:
                        for statement in part:
                            self._db.execute(*statement)
                    for _ in part:
                        self._waiting.popleft()
            except sqlite3.DatabaseError as error:
                if not self.fault:
                    say(f"Warning: cannot write to {self.file} ({error}), so events wait in memory.")
                self.fault = f"events wait in memory ({error})"
            else:
                self._unsaved.clear()
                self.fault = self._unusable

    def append(self, event: Event, opens: bool = False) -> None:
        """`opens` marks the start of an alarm, which its end event closes."""
        columns = [event[key] for key in ("id", "type", "camera", "rule", "reason", "recorded")]
        with self.changed:
            self.seq += 1
            statements: list[Statement] = [
                (
                    "INSERT INTO events (seq, id, type, camera, rule, reason, recorded, body, open) "
                    "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    (self.seq, *columns, json.dumps(event), opens),
                )
            ]
            if event["type"] == "end":
                statements.append(
                    ("UPDATE events SET open = 0, lasted = ? WHERE id = ?", (event["lasted"], event["alarm"]))
                )
            self._unsaved.append((self.seq, event))
            self.write(*statements)
            self.changed.notify_all()

    def mark(self, alarm: str, cleared: bool, acknowledged: float | None) -> None:
        self.write(
            ("UPDATE events SET cleared = ?, acknowledged = ? WHERE id = ?", (cleared, acknowledged, alarm))
        )

    def open_alarms(self) -> list[tuple[Event, bool, float | None]]:
        """Each one's start, whether its cause has gone, and when it was acknowledged."""
        with self.changed:
            rows = self._db.execute("SELECT body, cleared, acknowledged FROM events WHERE open ORDER BY seq")
            return [(json.loads(body), bool(cleared), acknowledged) for body, cleared, acknowledged in rows]

    def undelivered(self, output: str, most: int = 50) -> list[tuple[int, Event]]:
        with self.changed:
            cursor = self.cursors[output]
            rows = self._db.execute(
                "SELECT seq, body FROM events WHERE seq > ? ORDER BY seq LIMIT ?", (cursor, most)
            )
            saved = [(seq, json.loads(body)) for seq, body in rows]
            last = saved[-1][0] if saved else cursor
            return (saved + [row for row in self._unsaved if row[0] > last])[:most]

    def delivered(self, output: str, seq: int) -> None:
        with self.changed:
            self.cursors[output] = seq
            self.write(("INSERT OR REPLACE INTO cursors VALUES (?, ?)", (output, seq)))
            self.changed.notify_all()

    def forget(self, recorded_before: float, most: int = 2000) -> int:
        """Deletes up to `most` of the oldest events, and returns how many. Open and undelivered ones stay."""
        with self.changed:
            # The newest stays too, so that `seq` never runs back.
            last, before = min([self.seq - 1, *self.cursors.values()]), self._db.total_changes
            done = "recorded < ? AND +seq <= ? AND NOT open"  # the + keeps SQLite on the index of times
            oldest = f"SELECT seq FROM events WHERE {done} ORDER BY recorded LIMIT ?"
            if not self._waiting:
                self.write((f"DELETE FROM events WHERE seq IN ({oldest})", (recorded_before, last, most)))
            if self._waiting or self._db.total_changes == before:
                return 0
            with suppress(sqlite3.DatabaseError):
                self._db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")
            return self._db.total_changes - before

    @contextmanager
    def _reader(self) -> Iterator[sqlite3.Connection]:
        """A connection of its own, so that a long query never holds up an alarm."""
        with closing(sqlite3.connect(self._target, uri=self._target.startswith("file:"))) as db:
            db.execute("PRAGMA read_uncommitted = 1")  # only a store in memory heeds this, and needs it
            yield db

    def history(self, chosen: Filter, most: int) -> list[Event]:
        """Newest first, each with its `seq` and, for a start, what became of its alarm."""
        where, values = chosen.sql()
        columns = "body, seq, open, acknowledged, lasted"
        query = f"SELECT {columns} FROM events WHERE {where} ORDER BY seq DESC LIMIT ?"
        with self._reader() as db:
            return [
                {"seq": seq, "open": bool(still), "acknowledged": acknowledged, "lasted": lasted}
                | json.loads(body)
                for body, seq, still, acknowledged, lasted in db.execute(query, [*values, most])
            ]

    def event(self, name: str) -> Event | None:
        with self._reader() as db:
            row = db.execute("SELECT body FROM events WHERE id = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else None

    def counts(self, chosen: Filter) -> list[dict[str, Any]]:
        """Starts by camera, rule and reason. A crossing's reason is its class and direction."""
        where, values = replace(chosen, type="start").sql()
        query = (
            f"SELECT camera, rule, reason, count(*) FROM events WHERE {where} GROUP BY camera, rule, reason"
        )
        with self._reader() as db:
            return [
                dict(zip(("camera", "rule", "reason", "count"), row, strict=True))
                for row in db.execute(query, values)
            ]

    def close(self) -> None:
        with self.changed:
            self.write()
            self._db.close()
