"""A watcher never says "normal" without evidence."""

import signal
import socket
import threading
from contextlib import ExitStack, suppress
from dataclasses import replace

import harbour
import onnx
import pytest
import rig
from conftest import needs
from rig import until
from site_simulation import History, simulate

import vedette
from vedette import VedetteError
from vedette.exporting import graph
from vedette.runtime.model import Model
from vedette.watching.cameras.overload import Overload
from vedette.watching.service import running

BUOY = {"buoy": {"present": "buoy", "after": "1s", "latch": True}}


@pytest.fixture(scope="module")
def long_clip(tmp_path_factory):
    file = tmp_path_factory.mktemp("video") / "long.mp4"
    return harbour.film(file, 120, lambda t: harbour.staged(t, buoy=100), rate=2)


def test_no_incident_goes_unnoticed_in_simulated_histories(tmp_path):
    totals, failed = simulate([*range(100), 255, 424, 594, 818], tmp_path)  # the last four once failed
    assert not failed and totals["alarm"] > 5 * totals["fault state"] > 100


def history(tmp_path, *faults):
    one = History(0)
    one.rate, one.key_gap, one.faults, one._pending = (
        25,
        10,
        faults,
        [(b, e, k) for k, b, e in faults if k == "kill"],
    )
    one.rule, one.incidents = {"after": 0.5}, []
    return one.run(tmp_path / "site")


@pytest.mark.parametrize(
    ("faults", "expected"),
    [
        ([("slow", 10, 60)], ("blind", "overloaded")),
        ([("hung", 10, 60)], ("offline", "model hung")),
        ([("silent", 10, 60)], ("offline", "no picture")),
        ([("silent", start, start + 2) for start in range(10, 60, 3)], ("blind", "gaps in the video")),
        ([("damaged", 10, 60)], ("blind", "damaged")),
        ([("disk", 5, 61), ("kill", 10, 11)], ("blind", "store unavailable")),
    ],
)
def test_a_lasting_fault_raises_one_alarm_and_holds_the_state(faults, expected, tmp_path):
    one = history(tmp_path, *faults)
    assert [(event["rule"], event["reason"]) for time, event in one.events if time < 60] == [expected]
    assert all(fault for time, fault, _ in one.observed if 18 < time < 60)


def test_one_short_gap_shows_in_the_state_and_raises_no_alarm(tmp_path):
    one = history(tmp_path, ("silent", 10, 11))
    faulty = [time for time, fault, _ in one.observed if fault and 1 < time < 60]
    assert not one.events and 10 < min(faulty) < max(faulty) < 14


def test_counting_gives_way_while_alarms_are_behind(tmp_path, monkeypatch):
    one = History(0)
    one.faults, one._pending = [], []
    one.rules = {"r": {"crossing": [[0.5, 0], [0.5, 1]]}}
    monkeypatch.setattr(Overload, "active", property(lambda _: 10 < one.now < 20))
    monkeypatch.setattr(threading.Event, "wait", lambda _, seconds: one.advance(seconds))
    one.run(tmp_path / "site")
    assert [(event["type"], event["reason"]) for _, event in one.events] == [
        ("start", "overloaded"),
        ("end", "cleared"),
    ]


@needs("mosquitto")
def test_a_hung_model_is_offline_in_every_output(trained, long_clip, tmp_path, monkeypatch):
    free, look, events = threading.Event(), Model.infer, []
    monkeypatch.setattr(Model, "infer", lambda *arguments: free.wait() and look(*arguments))
    free.set()
    with ExitStack() as stack:
        broker, plc = stack.enter_context(rig.broker(tmp_path)), stack.enter_context(rig.Plc())
        centre = stack.enter_context(rig.Centre(broker.port))
        outputs = {
            "mqtt": {"host": rig.HOST, "port": broker.port},
            "modbus": {"host": rig.HOST, "port": plc.port, "coil": 2},
        }
        camera = {"source": long_clip, "realtime": True, "offline_after": 2}
        site = rig.write_site(tmp_path, trained, {"a": camera}, outputs=outputs, web={"enabled": False})
        watcher, _ = stack.enter_context(running(site, events.append))
        stack.callback(free.set)
        until(lambda: watcher.is_watching() and centre.health.get("cameras") == {"a": "normal"})
        free.clear()
        until(lambda: plc.coil(2) and centre.statuses[-1] == "offline" and centre.events)
        until(lambda: centre.health.get("faults") == {"a": ["model hung"]})
        assert centre.events[0]["reason"] == "model hung" and not watcher.is_watching()
        free.set()
        until(lambda: not plc.coil(2) and centre.statuses[-1] == "online")


def with_scores(trained, file, **scores):
    card = vedette.load(trained / "model.float.onnx").card
    graph.save(onnx.load(trained / "model.float.onnx"), replace(card, scores=scores), file)
    return file


def test_a_model_that_never_finds_a_rules_class_is_refused(trained, passage, tmp_path):
    rows = {"ship": {"labels": 9, "recall": 1.0}, "buoy": {"labels": 9, "recall": 0.0}}
    for number, scores in enumerate(({"recall": 0.0}, {"recall": 0.5, "classes": rows})):
        model = with_scores(trained, tmp_path / f"{number}.onnx", **scores)
        for rules in (BUOY, {"r": {"normal": ["ship"]}}):
            with pytest.raises(VedetteError, match=r"found no .*buoy in its validation"):
                vedette.watch(rig.write_site(tmp_path, model, {"a": {"source": passage, "rules": rules}}))


def test_an_unmeasured_class_is_named(trained, passage, tmp_path):
    rows = {"ship": {"labels": 9, "recall": 1.0}, "buoy": {"labels": 0, "recall": None}}
    model = with_scores(trained, tmp_path / "model.onnx", recall=1.0, classes=rows)
    camera = {"source": passage, "rules": BUOY | {"ship": {"present": "ship"}}}
    with rig.Watch(rig.write_site(tmp_path, model, {"a": camera}), "--stay") as watch:
        assert watch.get("api/state").json()["cameras"][0]["unmeasured"] == ["buoy"]
    assert "no validation score for buoy." in "".join(watch.log)


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="Windows has no SIGHUP")
def test_sighup_takes_up_a_good_edit_and_refuses_a_bad_one_and_a_latch_holds(trained, long_clip, tmp_path):
    cameras = {"a": {"source": long_clip, "realtime": True, "rules": BUOY}}
    site = rig.write_site(tmp_path, trained, cameras)

    def state():
        with suppress(OSError):  # the page restarts too
            return watch.get("api/state").json()
        return {"problems": [], "cameras": []}

    with rig.Watch(site) as watch, socket.create_server((rig.HOST, 0)) as taken:
        (start,) = until(lambda: watch.seen(rule="buoy"))
        for edit, cause in (
            ({"colour": 1}, "Unknown key"),
            ({"web": {"port": taken.getsockname()[1]}}, "in use"),
        ):
            rig.write_site(tmp_path, trained, cameras, **edit)
            watch.process.send_signal(signal.SIGHUP)
            until(lambda cause=cause: cause in str(state()["problems"]))
        rig.write_site(tmp_path, trained, cameras | {"b": {"source": long_clip, "realtime": True}})
        watch.process.send_signal(signal.SIGHUP)
        until(lambda: len(state()["cameras"]) == 2 and not state()["problems"])
        assert state()["alarms"][0]["id"] == start["id"] and not watch.seen(type="end")
