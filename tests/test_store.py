"""The event store, the outbox and the limits of storage."""

import os
import sqlite3
import time
import uuid
from contextlib import closing
from unittest.mock import Mock

import pytest

from vedette import VedetteError
from vedette.watching.board import Board
from vedette.watching.judge import Change
from vedette.watching.shelf import Shelf
from vedette.watching.site import Light, Site, Storage
from vedette.watching.store import Filter, Store

RULES = {"held": {"present": "a", "latch": True}, "free": {"present": "a"}}
SITE = Site(cameras={"cam": {"source": "", "rules": RULES}, "other": {"source": ""}})


def opened(folder, outputs=("mqtt",), live=("cam",)):
    board = Board(SITE, store := Store(folder / "events.sqlite", outputs))
    board.restore(set(live))
    return store, board


def turn(board, rule, active, camera="cam"):
    return board.apply(
        camera, Change(rule, "present" if rule in RULES else rule, active, "why"), {"time": 1.0}
    )


def test_a_latched_alarm_needs_both_its_end_and_an_acknowledgement_even_across_restarts(tmp_path):
    _, board = opened(tmp_path)
    start = turn(board, "held", True)
    assert [turn(board, "held", active) for active in (False, True, False)] == [None] * 3
    _, board = opened(tmp_path)
    end = board.acknowledge(start["id"], {"time": 5.0})
    assert (end["type"], end["alarm"], end["lasted"]) == ("end", start["id"], 4) and end["id"] != start["id"]

    assert board.acknowledge(turn(board, "held", True)["id"], {"time": 2.0}) is None and board.alarms()
    _, board = opened(tmp_path)
    assert turn(board, "held", False)["type"] == "end" and not opened(tmp_path)[1].alarms()


def test_the_alarms_of_a_camera_that_has_gone_are_ended(tmp_path):
    turn(opened(tmp_path)[1], "held", True)
    store, board = opened(tmp_path, live=())
    assert not board.alarms() and [event["reason"] for _, event in store.undelivered("mqtt")] == [
        "why",
        "watcher restarted",
    ]


def test_which_alarms_light_a_light(tmp_path):
    _, board = opened(tmp_path)
    events = [
        turn(board, "held", True),
        turn(board, "free", True),
        turn(board, "offline", True),
        turn(board, "blind", True, "other"),
    ]
    for light, expected in [
        (Light(), [1, 1, 1, 1]),
        (Light(faults=False), [1, 1, 0, 0]),
        (Light(rules=["held"]), [1, 0, 1, 0]),
        (Light(rules=["blind"]), [0, 0, 0, 1]),
    ]:
        assert [board.lights(light, event) for event in events] == expected


def test_each_output_resumes_where_it_was_and_a_new_one_starts_now(tmp_path):
    store, board = opened(tmp_path)
    events = [turn(board, "free", active) for active in (True, False, True)]
    store.delivered("mqtt", 1)
    store, _ = opened(tmp_path, ("mqtt", "webhook"))
    assert [event for _, event in store.undelivered("mqtt")] == events[1:] and not store.undelivered(
        "webhook"
    )


def test_a_full_disk_stops_no_alarm_and_loses_no_event(tmp_path):
    store, board = opened(tmp_path)
    store._db.execute("PRAGMA max_page_count = 1")  # SQLite now fails as it does on a full disk
    events = [turn(board, "free", number % 2 == 0) for number in range(201)]
    assert "full" in store.fault and len(board.alarms()) == 1
    assert [event for _, event in store.undelivered("mqtt", 500)] == events
    store._db.execute("PRAGMA max_page_count = 100000")
    store.write()
    store, board = opened(tmp_path)
    assert [event for _, event in store.undelivered("mqtt", 500)] == events and len(board.alarms()) == 1


def test_a_store_that_cannot_be_opened_falls_back_to_memory(tmp_path):
    store, board = opened(tmp_path / "missing")
    start = turn(board, "free", True)
    assert "memory only" in store.fault and [event["id"] for event in store.history(Filter(), 5)] == [
        start["id"]
    ]


def test_a_foreign_newer_or_damaged_store_is_refused_and_left_alone(tmp_path):
    file = tmp_path / "events.sqlite"
    for script, cause in (
        ("CREATE TABLE mine (x)", "not an event store"),
        ("PRAGMA user_version = 2", "format 2"),
    ):
        with closing(sqlite3.connect(file)) as db:
            db.executescript(script)
        before = file.read_bytes()
        with pytest.raises(VedetteError, match=cause):
            Store(file)
        assert file.read_bytes() == before
    file.write_bytes(b"not a database" * 100)
    with pytest.raises(VedetteError, match="damaged"):
        Store(file)


FORMAT_1 = """
CREATE TABLE events (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, type TEXT NOT NULL, camera TEXT NOT
    NULL, rule TEXT NOT NULL, reason TEXT NOT NULL, recorded REAL NOT NULL, body TEXT NOT NULL, open INTEGER
    NOT NULL, cleared INTEGER NOT NULL DEFAULT 0, acknowledged REAL, lasted REAL);
CREATE TABLE cursors (output TEXT PRIMARY KEY, seq INTEGER NOT NULL);
INSERT INTO cursors VALUES ('mqtt', 6);
INSERT INTO events VALUES (7, 'x', 'start', 'cam', 'held', 'a', 9, '{"id": "x", "type": "start", "camera":
    "cam", "rule": "held", "time": 8, "alarm": "x", "kind": "present", "reason": "a", "recorded": 9}', 1, 1,
    NULL, NULL);
PRAGMA user_version = 1;
"""


def test_a_format_1_store_still_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "events.sqlite")) as db:
        db.executescript(FORMAT_1)
    store, board = opened(tmp_path)
    assert board.acknowledge("x", {"time": 10})["lasted"] == 2
    assert [seq for seq, _ in store.undelivered("mqtt")] == [7, 8]
    assert store.counts(Filter()) == [{"camera": "cam", "rule": "held", "reason": "a", "count": 1}]


def shelve(shelf, size):
    shelf.folder.mkdir(exist_ok=True)
    shelf.put(name := f"{uuid.uuid4()}.jpg", lambda file: file.write_bytes(bytes(size)))
    return shelf.folder / name


def test_the_oldest_files_go_but_never_reviewed_frames_or_a_users_own(tmp_path):
    store, _ = opened(tmp_path)
    shelf = Shelf(tmp_path, Storage(max_size="3MB", keep="1d"), store)
    kept = [tmp_path / "reviewed" / f"{uuid.uuid4()}.jpg", tmp_path / "media/holiday.jpg"]
    for file in kept:
        file.parent.mkdir()
        file.write_bytes(bytes(500_000))
        os.utime(file, (0, 0))
    shelf.tidy()
    files = [shelve(shelf, 1_000_000) for _ in range(4)]
    assert [file.exists() for file in files] == [False, False, True, True]
    os.utime(files[2], (time.time() - 90_000,) * 2)
    Shelf(tmp_path, Storage(keep="1d"), store).tidy()
    assert [file.exists() for file in files[2:]] == [False, True]
    Shelf(tmp_path, Storage(max_size="1KB"), store).tidy()
    assert all(file.exists() for file in kept) and not files[3].exists()


@pytest.mark.parametrize("limits", [{"keep": "1ms"}, {"max_size": "1KB"}])
def test_events_go_by_age_and_size_unless_open_or_undelivered(limits, tmp_path):
    store, board = opened(tmp_path)
    held = turn(board, "held", True)
    events = [turn(board, "free", number % 2 == 0) for number in range(10)]
    store.delivered("mqtt", 8)
    time.sleep(0.01)
    Shelf(tmp_path, Storage(**limits), store).tidy()
    assert [event["id"] for event in store.history(Filter(), 99)][::-1] == [
        one["id"] for one in (held, *events[7:])
    ]


def test_pictures_leave_the_last_of_the_disk_to_events(tmp_path, monkeypatch):
    shelf = Shelf(tmp_path, Storage(), opened(tmp_path)[0])
    old = shelve(shelf, 10)
    with monkeypatch.context() as patch:
        patch.setattr("shutil.disk_usage", lambda _: Mock(free=1000))
        assert not shelve(shelf, 10).exists() and shelf.fault and old.exists()
    assert shelve(shelf, 10).exists() and not shelf.fault
