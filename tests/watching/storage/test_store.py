"""The event store, the outbox and the limits of storage."""

import os
import sqlite3
import time
import uuid
from contextlib import closing
from unittest.mock import Mock

import pytest

from vedette import VedetteError
from vedette.watching.alarms.incidents import Change
from vedette.watching.alarms.manager import AlarmManager
from vedette.watching.cameras.overload import Overload
from vedette.watching.config.site import Light, Site, Storage
from vedette.watching.storage.events import Filter, Store
from vedette.watching.storage.media import MediaStore
from vedette.watching.storage.writer import MediaWriter, Priority

RULES = {"held": {"present": "a", "latch": True}, "free": {"present": "a"}}
SITE = Site(cameras={"cam": {"source": "", "rules": RULES}, "other": {"source": ""}})


def opened(folder, outputs=("mqtt",), live=("cam",)):
    alarms = AlarmManager(SITE, store := Store(folder / "events.sqlite", outputs))
    alarms.restore(set(live))
    return store, alarms


def turn(alarms, rule, active, camera="cam"):
    """The event that comes of it, if any."""
    change = Change(rule, "present" if rule in RULES else rule, active, "why")
    return next(iter(alarms.apply(camera, change, {"time": time.time()}, time.monotonic())), None)


def acknowledge(alarms, start):
    return next(iter(alarms.acknowledge(start["id"], {"time": time.time()}, time.monotonic())), None)


@pytest.mark.parametrize("live", [("cam",), ()])
def test_a_latched_alarm_needs_both_its_end_and_an_acknowledgement_even_across_restarts(live, tmp_path):
    _, alarms = opened(tmp_path)
    first, _, second = (turn(alarms, "held", active) for active in (True, False, True))
    _, alarms = opened(tmp_path, live=live)
    end = acknowledge(alarms, first)
    assert (end["type"], end["alarm"]) == ("end", first["id"]) and end["id"] != first["id"]
    assert [alarm.start for alarm in alarms.open()] == [second]

    acknowledge(alarms, second)
    _, alarms = opened(tmp_path)
    turn(alarms, "held", False)
    assert not opened(tmp_path)[1].open()


def test_a_file_starts_over_without_its_unlatched_alarms(tmp_path):
    turn(opened(tmp_path)[1], "free", True)
    store, alarms = opened(tmp_path, live=())
    assert not alarms.open() and [event["reason"] for _, event in store.undelivered("mqtt")] == [
        "why",
        "watcher restarted",
    ]


def test_which_alarms_light_a_light(tmp_path):
    _, alarms = opened(tmp_path)
    events = [
        turn(alarms, "held", True),
        turn(alarms, "free", True),
        turn(alarms, "offline", True),
        turn(alarms, "blind", True, "other"),
    ]
    for light, expected in [
        (Light(), [1, 1, 1, 1]),
        (Light(faults=False), [1, 1, 0, 0]),
        (Light(rules=["held"]), [1, 0, 1, 0]),
        (Light(rules=["blind"]), [0, 0, 0, 1]),
    ]:
        assert [alarms.lights(light, event) for event in events] == expected


def test_each_output_resumes_where_it_was_and_a_new_one_starts_now(tmp_path):
    store, alarms = opened(tmp_path)
    events = [turn(alarms, "free", active) for active in (True, False, True)]
    store.delivered("mqtt", 1)
    store, _ = opened(tmp_path, ("mqtt", "webhook"))
    assert [event for _, event in store.undelivered("mqtt")] == events[1:] and not store.undelivered(
        "webhook"
    )


def test_a_full_disk_stops_no_alarm_and_loses_no_event(tmp_path):
    store, alarms = opened(tmp_path)
    store._db.execute("PRAGMA max_page_count = 1")  # SQLite now fails as it does on a full disk
    events = [turn(alarms, "free", number % 2 == 0) for number in range(201)]
    assert "full" in store.fault and len(alarms.open()) == 1
    assert [event for _, event in store.undelivered("mqtt", 500)] == events
    store._db.execute("PRAGMA max_page_count = 100000")
    store.write()
    store, alarms = opened(tmp_path)
    assert [event for _, event in store.undelivered("mqtt", 500)] == events and len(alarms.open()) == 1


@pytest.mark.parametrize("backlog", [False, True])
def test_a_store_that_cannot_be_opened_is_tried_again_and_loses_nothing(backlog, tmp_path):
    (home := tmp_path / "disk").mkdir()
    store, alarms = opened(home)
    held = turn(alarms, "held", True)
    store.delivered("mqtt", 1 - backlog)
    store.close()
    home.rename(tmp_path / "away")
    store, alarms = opened(home)
    events = [turn(alarms, "free", active) for active in (True, False)]
    assert "wait in memory" in store.fault and not alarms.restored and len(store.history(Filter(), 5)) == 2
    store.delivered("mqtt", (sent := store.undelivered("mqtt"))[0][0])

    (tmp_path / "away").rename(home)
    store.retry()
    alarms.restore({"cam"})
    store.delivered("mqtt", sent[1][0])  # a late acknowledgement, by the old numbers
    assert not store.fault and [alarm.start for alarm in alarms.open()] == [held]
    assert [event for _, event in opened(home)[0].undelivered("mqtt")] == (
        [held, *events] if backlog else events[1:]
    )


def test_latches_are_restored_while_another_client_holds_the_write_lock(tmp_path):
    held = turn(opened(tmp_path)[1], "held", True)
    with closing(sqlite3.connect(tmp_path / "events.sqlite")) as other:
        other.execute("BEGIN IMMEDIATE")
        store, alarms = opened(tmp_path)
        free = turn(alarms, "free", True)
        assert store.fault and [alarm.start for alarm in alarms.open()] == [held, free]
    store.retry()
    assert not store.fault and len(opened(tmp_path)[1].open()) == 2


def test_any_damaged_page_gives_a_message(tmp_path):
    store, alarms = opened(tmp_path)
    for number in range(41):
        turn(alarms, "free", number % 2 == 0)
    store.close()
    whole = store.file.read_bytes()
    for start in range(0, len(whole), 4096):
        store.file.write_bytes(whole[:start] + b"\xff" * 4096 + whole[start + 4096 :])
        with pytest.raises(VedetteError, match=r"is damaged .* Move it away"):
            opened(tmp_path)


@pytest.mark.parametrize("step", [31 * 86400, -3600])
@pytest.mark.parametrize("restart", [False, True])
def test_a_step_of_the_clock_erases_nothing_and_bends_no_duration(step, restart, tmp_path, monkeypatch):
    store, alarms = opened(tmp_path, ())
    media_store = MediaStore(tmp_path, Storage(), store)
    turn(alarms, "free", True), turn(alarms, "free", False), turn(alarms, "free", True)
    files, true_time = [shelve(media_store, 10)], time.time
    monkeypatch.setattr("time.time", lambda: true_time() + step)
    for _ in range(2):
        if restart:
            store.close()
            media_store = MediaStore(tmp_path, Storage(), store := Store(store.file, (), 3 * 86400))
        else:
            assert 0 <= turn(alarms, "free", False)["lasted"] < 600
            turn(alarms, "free", True)
        files.append(shelve(media_store, 10))
        media_store.tidy()
    assert all(file.exists() for file in files) and store.history(Filter(), 99)[-1]["seq"] == 1

    steady = time.monotonic
    monkeypatch.setattr("time.monotonic", lambda: steady() + 31 * 86400)
    media_store.tidy()
    assert not any(file.exists() for file in files) and len(store.history(Filter(), 99)) == 1


def test_an_open_alarms_pictures_are_kept_beyond_the_limits(tmp_path):
    media_store = MediaStore(tmp_path, Storage(), store := opened(tmp_path)[0])
    kept, other = shelve(media_store, 10), shelve(media_store, 10)
    MediaStore(tmp_path, Storage(max_size="1KB"), store, lambda: {kept.stem}).tidy()
    assert kept.exists() and not other.exists()


def test_a_flood_of_crossings_costs_no_alarm_its_pictures_and_the_loss_is_told(tmp_path, capsys):
    media_store, overload = Mock(), Overload()
    writer = MediaWriter(media_store, overload)
    for number in range(300):
        for priority in (
            Priority if number % 50 == 49 else (Priority.CROSSING_SNAPSHOT, Priority.CROSSING_CLIP)
        ):
            writer.submit(priority.name, print, priority, wait=False)
    overload.report(lag=2)
    assert writer._next() == Priority.ALARM_SNAPSHOT
    writer.start()
    writer.close()
    written = [call.args[0] for call in media_store.put.call_args_list]
    assert written[:12] == ["ALARM_SNAPSHOT"] * 6 + ["ALARM_CLIP"] * 6 and len(written) == 140
    assert "236 crossing clip(s)" in writer.fault and writer.fault in capsys.readouterr().err


def test_a_foreign_newer_or_damaged_store_is_refused_and_left_alone(tmp_path):
    file = tmp_path / "events.sqlite"
    for script, cause in (
        ("CREATE TABLE mine (x)", "not an event store"),
        ("PRAGMA user_version = 99", "format 99"),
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
    store, alarms = opened(tmp_path)
    assert acknowledge(alarms, {"id": "x"})["reason"] == "acknowledged"
    assert [seq for seq, _ in store.undelivered("mqtt")] == [7, 8]
    assert store.counts(Filter()) == [{"camera": "cam", "rule": "held", "reason": "a", "count": 1}]


def shelve(media_store, size):
    media_store.folder.mkdir(exist_ok=True)
    media_store.put(name := f"{uuid.uuid4()}.jpg", lambda file: file.write_bytes(bytes(size)))
    return media_store.folder / name


def test_the_oldest_files_go_but_never_reviewed_frames_or_a_users_own(tmp_path):
    store, _ = opened(tmp_path)
    media_store = MediaStore(tmp_path, Storage(max_size="3MB", keep="1d"), store)
    kept = [tmp_path / "reviewed" / f"{uuid.uuid4()}.jpg", tmp_path / "media/holiday.jpg"]
    for file in kept:
        file.parent.mkdir()
        file.write_bytes(bytes(500_000))
        os.utime(file, (0, 0))
    media_store.tidy()
    files = [shelve(media_store, 1_000_000) for _ in range(4)]
    assert [file.exists() for file in files] == [False, False, True, True]
    os.utime(files[2], (time.time() - 90_000,) * 2)
    MediaStore(tmp_path, Storage(keep="1d"), store).tidy()
    assert [file.exists() for file in files[2:]] == [False, True]
    MediaStore(tmp_path, Storage(max_size="1KB"), store).tidy()
    assert all(file.exists() for file in kept) and not files[3].exists()


@pytest.mark.parametrize("limits", [{"keep": "1ms"}, {"max_size": "1KB"}])
def test_events_go_by_age_and_size_unless_open_or_undelivered(limits, tmp_path):
    store, alarms = opened(tmp_path)
    held = turn(alarms, "held", True)
    events = [turn(alarms, "free", number % 2 == 0) for number in range(10)]
    store.delivered("mqtt", 8)
    time.sleep(0.01)
    MediaStore(tmp_path, Storage(**limits), store).tidy()
    assert [event["id"] for event in store.history(Filter(), 99)][::-1] == [
        one["id"] for one in (held, *events[7:])
    ]


def test_pictures_leave_the_last_of_the_disk_to_events(tmp_path, monkeypatch):
    media_store = MediaStore(tmp_path, Storage(), opened(tmp_path)[0])
    old = shelve(media_store, 10)
    with monkeypatch.context() as patch:
        patch.setattr("shutil.disk_usage", lambda _: Mock(free=1000))
        assert not shelve(media_store, 10).exists() and media_store.fault and old.exists()
    assert shelve(media_store, 10).exists() and not media_store.fault
