"""The event store: SQLite, which is also the outbox. When the disk fails, writes wait in memory."""

import json
import math
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from vedette.utils.errors import VedetteError
from vedette.utils.progress import say
from vedette.watching.storage.schema import connect

Event = dict[str, Any]
Statement = tuple[str, Sequence[Any]]
_MOST_WAITING = 100_000  # writes held in memory; then the oldest go
_IN_MEMORY = -(10**12)  # `seq` counts from here until the file can be opened
_NOTE_EVERY = 600.0  # seconds between notes of the clock
_MOVE_CURSOR = "INSERT OR REPLACE INTO cursors VALUES (?, ?)"
_REJECT = "INSERT OR IGNORE INTO rejected VALUES (?, ?)"
_COLUMNS = "id, type, camera, rule, reason, recorded, body, open, cleared, acknowledged, lasted"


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


class Start(NamedTuple):
    camera: str
    rule: str
    kind: str
    reason: str
    recorded: float
    lasted: float | None
    acknowledged: float | None
    false_alarm: int


class Store:
    def __init__(self, file: Path, outputs: Sequence[str] = (), longest_break: float = 0.0) -> None:
        """A new output begins with the events that come from now on.

        A longer time than `longest_break` since the last run could be a step of the wall clock, and does not
        age the events.
        """
        self.file, self._outputs, self._longest_break = file, outputs, longest_break
        self.fault: str | None = None
        self.available = False  # whether the file is open; until then, events are kept in memory
        self.changed = threading.Condition()  # guards all below, and announces each event
        self._waiting: deque[Statement] = deque(maxlen=_MOST_WAITING)
        self._unsaved: deque[tuple[int, Event]] = deque(maxlen=_MOST_WAITING)
        self.rejected: dict[str, list[str]] = {output: [] for output in outputs}  # ids that were set aside
        try:
            self._open(str(file.absolute()))
        except sqlite3.OperationalError as error:
            self.fault = f"{file} cannot be opened ({error}), so events wait in memory"
            say(f"Warning: {self.fault}. It will be tried again.")
            self._open(f"file:vedette-{id(self)}?mode=memory&cache=shared", _IN_MEMORY)
        except (sqlite3.DatabaseError, ValueError) as error:
            raise self._damaged(error) from error
        self.write()

    def _damaged(self, error: Exception) -> VedetteError:
        return VedetteError(f"{self.file} is damaged ({error}). Move it away to start a new one.")

    def _open(self, target: str, first_seq: int = 0) -> None:
        """Changes nothing if it fails."""
        db = connect(target)
        try:
            cursors = dict(db.execute("SELECT output, seq FROM cursors"))
            rejected = db.execute("SELECT output, id FROM rejected ORDER BY rowid").fetchall()
            newest = db.execute("SELECT seq, recorded, skew FROM events ORDER BY seq DESC LIMIT 1").fetchall()
            noted = [row[1:] for row in newest] + db.execute("SELECT wall, skew FROM clock").fetchall()
            for (body,) in db.execute("SELECT body FROM events WHERE open"):
                json.loads(body)
        except BaseException:
            db.close()
            raise
        self._db, self._target, self.available = db, target, not first_seq
        self.seq: int = max([first_seq, *(row[0] for row in newest), *cursors.values()])
        self.cursors = {output: cursors.get(output, self.seq) for output in self._outputs}
        self._waiting += [(_MOVE_CURSOR, row) for row in self.cursors.items() if row[0] not in cursors]
        for output, name in rejected:
            self.rejected.get(output, []).append(name)
        wall, skew = max(noted, key=sum, default=(time.time(), 0.0))
        away = time.time() - wall
        self._epoch = wall + skew + away * (0 <= away <= self._longest_break) - time.monotonic()
        self._noted = -math.inf

    def clock(self) -> float:
        """Seconds by which events age. It follows Unix time, but for the steps of that."""
        return self._epoch + time.monotonic()

    def _note_clock(self) -> None:
        self._noted, now = time.monotonic(), time.time()
        self.write(("INSERT OR REPLACE INTO clock VALUES (1, ?, ?)", (now, self.clock() - now)))

    def _leave_memory(self) -> None:
        """Opens the file, if it can be now, and adds to it the events that came meanwhile."""
        memory, delivered = self._db, self.cursors
        try:
            self._open(str(self.file.absolute()))
        except sqlite3.OperationalError:
            return
        except (sqlite3.DatabaseError, ValueError, VedetteError) as error:
            self.fault = str(error if isinstance(error, VedetteError) else self._damaged(error))
            return
        with closing(memory):
            rows = memory.execute(f"SELECT {_COLUMNS} FROM events ORDER BY seq").fetchall()
        # An output with older events to deliver sends these again after them.
        caught_up = {
            name: self.seq + delivered[name] - _IN_MEMORY
            for name, at in self.cursors.items()
            if at == self.seq
        }
        for row in rows:
            self._insert(row, json.loads(row[6]))
        self._waiting += [
            (_REJECT, (output, name)) for output, names in self.rejected.items() for name in names
        ]
        for output, seq in caught_up.items():
            self.delivered(output, seq)
        say(f"{self.file} is open again.")

    def retry(self) -> None:
        """Tries again what has failed: opening the file, and writing to it."""
        with self.changed:
            if not self.available:
                self._leave_memory()
            if time.monotonic() - self._noted > _NOTE_EVERY:
                self._note_clock()
            self.write()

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
                self.fault = None if self.available else self.fault

    def _insert(self, row: Sequence[Any], event: Event) -> None:
        self.seq += 1
        insert = f"INSERT INTO events (seq, skew, {_COLUMNS}) VALUES (?, ?{', ?' * len(row)})"
        self._waiting.append((insert, (self.seq, self.clock() - event["recorded"], *row)))
        self._unsaved.append((self.seq, event))

    def append(self, event: Event, opens: bool = False) -> None:
        """`opens` marks the start of an alarm, which its end event closes."""
        columns = [event[key] for key in ("id", "type", "camera", "rule", "reason", "recorded")]
        with self.changed:
            self._insert((*columns, json.dumps(event), opens, False, None, None), event)
            if event["type"] == "end":
                self._waiting.append(
                    ("UPDATE events SET open = 0, lasted = ? WHERE id = ?", (event["lasted"], event["alarm"]))
                )
            self.write()
            self.changed.notify_all()

    def mark(self, alarm: str, cleared: bool, acknowledged: float | None) -> None:
        self.write(
            ("UPDATE events SET cleared = ?, acknowledged = ? WHERE id = ?", (cleared, acknowledged, alarm))
        )

    def mark_false(self, name: str, false: bool) -> None:
        self.write(("UPDATE events SET false_alarm = ? WHERE id = ?", (false, name)))

    def note_action(
        self,
        operator: str,
        action: str,
        camera: str | None,
        rule: str | None = None,
        event: str | None = None,
    ) -> None:
        row = round(time.time(), 3), operator, action, camera, rule, event, self.clock()
        self.write(("INSERT INTO actions VALUES (?, ?, ?, ?, ?, ?, ?)", row))

    def follow(self, outputs: Sequence[str]) -> None:
        """Takes up an edited site file's outputs. One that was there earlier goes on where it stopped."""
        with self.changed:
            stored = dict(self._db.execute("SELECT output, seq FROM cursors")) | self.cursors
            refused = self._db.execute("SELECT output, id FROM rejected ORDER BY rowid").fetchall()
            self._outputs, self.cursors = (
                outputs,
                {output: stored.get(output, self.seq) for output in outputs},
            )
            self.rejected = {
                one: self.rejected.get(one, [n for by, n in refused if by == one]) for one in outputs
            }
            self.write(*((_MOVE_CURSOR, row) for row in self.cursors.items()))

    def open_alarms(self) -> list[tuple[Event, bool, float | None]]:
        """Each one's start, whether its cause has gone, and when it was acknowledged."""
        with self.changed:
            rows = self._db.execute("SELECT body, cleared, acknowledged FROM events WHERE open ORDER BY seq")
            return [(json.loads(body), bool(cleared), acknowledged) for body, cleared, acknowledged in rows]

    def age(self, name: str) -> float:
        """Seconds since an event was stored, by the steady clock."""
        with self.changed:
            (stored,) = self._db.execute(
                "SELECT recorded + skew FROM events WHERE id = ?", (name,)
            ).fetchone()
            return max(self.clock() - float(stored), 0)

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
            if seq < 0 and self.available:  # it was sent from memory, and has been numbered again since
                return
            self.cursors[output] = seq
            self.write((_MOVE_CURSOR, (output, seq)))
            self.changed.notify_all()

    def set_aside(self, output: str, name: str) -> None:
        """Notes an event that the other side refuses."""
        with self.changed:
            if name not in self.rejected[output]:
                self.rejected[output].append(name)
                self.write((_REJECT, (output, name)))

    def settle(self, output: str, name: str) -> None:
        """An event that was set aside has been delivered, dismissed or deleted."""
        with self.changed:
            if name in self.rejected[output]:
                self.rejected[output].remove(name)
                self.write(("DELETE FROM rejected WHERE output = ? AND id = ?", (output, name)))

    def forget(self, before: float, most: int = 2000) -> int:
        """Deletes up to `most` events that are older than `before` by `clock`, and returns how many.

        Open and undelivered ones stay.
        """
        with self.changed:
            if self._waiting or not self.available:
                return 0
            # The newest stays too, so that `seq` never runs back.
            last = min([self.seq - 1, *self.cursors.values()])
            oldest = "SELECT seq FROM events WHERE seq <= ? AND NOT open ORDER BY seq LIMIT ?"
            delete = f"DELETE FROM events WHERE seq IN ({oldest}) AND recorded + skew < ? RETURNING id"
            try:
                with self._db:
                    gone = {name for (name,) in self._db.execute(delete, (last, most, before))}
                    if math.isfinite(before):
                        self._db.execute("DELETE FROM actions WHERE stored < ?", (before,))
            except sqlite3.OperationalError:  # locked or full; it is tried again later
                return 0
            except sqlite3.DatabaseError as error:
                raise self._damaged(error) from error
            for output, names in self.rejected.items():
                for name in gone.intersection(names):
                    self.settle(output, name)
            if gone:
                with suppress(sqlite3.DatabaseError):
                    self._db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")
            return len(gone)

    @contextmanager
    def _reader(self) -> Iterator[sqlite3.Connection]:
        """A connection of its own, so that a long query never holds up an alarm."""
        try:
            with closing(sqlite3.connect(self._target, uri=self._target.startswith("file:"))) as db:
                db.execute("PRAGMA read_uncommitted = 1")  # only a store in memory heeds this, and needs it
                yield db
        except sqlite3.OperationalError as error:
            raise VedetteError(f"{self.file} cannot be read ({error}).") from error
        except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
            raise self._damaged(error) from error

    def _select(self, where: str, values: Sequence[Any], most: int) -> list[Event]:
        who = "SELECT operator FROM actions WHERE event = events.id AND action = 'acknowledge' ORDER BY rowid"
        columns = f"body, seq, open, acknowledged, lasted, false_alarm, ({who})"
        query = f"SELECT {columns} FROM events WHERE {where} ORDER BY seq DESC LIMIT ?"
        with self._reader() as db:
            return [
                {"seq": seq, "open": bool(still), "acknowledged": acknowledged, "lasted": lasted}
                | {"false_alarm": bool(false), "acknowledged_by": by}
                | json.loads(body)
                for body, seq, still, acknowledged, lasted, false, by in db.execute(query, [*values, most])
            ]

    def starts(self, since: float, until: float) -> list[Start]:
        """Those of a period, and the `offline` and `blind` alarms that reach into it."""
        query = (
            "SELECT camera, rule, json_extract(body, '$.kind'), reason, recorded, lasted, "
            "acknowledged, false_alarm FROM events "
            "WHERE type = 'start' AND recorded < :until AND (recorded >= :since "
            "OR rule IN ('offline', 'blind') AND (open OR recorded + lasted > :since))"
        )
        with self._reader() as db:
            return list(map(Start._make, db.execute(query, {"since": since, "until": until})))

    def actions(self, since: float, until: float, most: int) -> list[dict[str, Any]]:
        """What operators did, newest first."""
        names = ("time", "operator", "action", "camera", "rule", "event")
        query = f"SELECT {', '.join(names)} FROM actions WHERE time BETWEEN ? AND ? ORDER BY 1 DESC LIMIT ?"
        with self._reader() as db:
            return [
                dict(zip(names, row, strict=True)) for row in db.execute(query, (since, until + 0.001, most))
            ]

    def history(self, chosen: Filter, most: int) -> list[Event]:
        """Newest first, each with its `seq` and, for a start, what became of its alarm."""
        return self._select(*chosen.sql(), most)

    def event(self, name: str) -> Event | None:
        """As outputs send it."""
        with self.changed:
            unsaved = [event for _, event in self._unsaved if event["id"] == name]
        with self._reader() as db:
            row = db.execute("SELECT body FROM events WHERE id = ?", (name,)).fetchone()
            return json.loads(row[0]) if row else next(iter(unsaved), None)

    def entry(self, name: str) -> Event | None:
        """As `history` gives it."""
        return next(iter(self._select("id = ?", [name], 1)), None) or self.event(name)

    def counts(self, chosen: Filter) -> list[dict[str, Any]]:
        """Starts, or the chosen type, by camera, rule and reason. A crossing's is its class and direction."""
        where, values = replace(chosen, type=chosen.type or "start").sql()
        query = (
            f"SELECT camera, rule, reason, count(*) FROM events WHERE {where} GROUP BY camera, rule, reason"
        )
        with self._reader() as db:
            return [
                dict(zip(("camera", "rule", "reason", "count"), row, strict=True))
                for row in db.execute(query, values)
            ]

    def names(self) -> list[tuple[str, str]]:
        """Each camera and rule that has events, whether or not the site file still has it."""
        with self._reader() as db:
            return db.execute("SELECT DISTINCT camera, rule FROM events WHERE type = 'start'").fetchall()

    def close(self) -> None:
        with self.changed:
            self.retry()
            self._note_clock()
            if self._unsaved or not self.available:
                say(f"Warning: {self.file} could not be written, so the events that waited for it are lost.")
            self._db.close()
