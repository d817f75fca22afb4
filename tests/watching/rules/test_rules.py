"""Rules through time, on scripted detections."""

from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import traffic
from hypothesis import given, settings
from hypothesis import strategies as st

from vedette.core.detections import Detections
from vedette.watching.alarms.debounce import Debounce
from vedette.watching.alarms.manager import AlarmManager
from vedette.watching.cameras.health import Health
from vedette.watching.cameras.monitor import Monitor, Parts
from vedette.watching.config.site import Site
from vedette.watching.rules.engine import RuleEngine

CLASSES = ("hb90", "hb00", "hb30_60", "caimei", "ship", "boat")
PLATES = {"normal": [["hb90"], ["caimei"], ["caimei", "hb00"]], "after": 0.5, "clear_after": 2}


def found(*objects):
    """Each is a label, or a label with the x and y of its 100x40 box's centre."""
    rows = [(one, 100 + 150 * n, 100) if isinstance(one, str) else one for n, one in enumerate(objects)]
    xyxy = np.array([[x - 50, y - 20, x + 50, y + 20] for _, x, y in rows], float).reshape(-1, 4)
    return Detections(
        xyxy, np.ones(len(rows)), np.array([CLASSES.index(row[0]) for row in rows], int), CLASSES
    )


def play(rule, seconds, scene, fps=10, fault=lambda _: None, analysed=None, acknowledge=None, looked=None):
    """The source has `fps`, of which `analysed` are due. Open alarms are acknowledged at `acknowledge`."""
    site = Site(cameras={"a": {"source": "", "rules": {"rule": rule}, "fps": analysed}})
    camera, alarms, events = site.cameras["a"], AlarmManager(site, Mock()), []
    alarms.listeners.append(events.append)

    def detect(picture):
        (looked if looked is not None else []).append(picture.time)
        return found(*scene(picture.time)), 0.25, None

    tamper = SimpleNamespace(check=lambda _, clock: fault(clock))
    parts = Parts(detect, RuleEngine(camera.rules), Health(camera, bool), tamper, alarms, Mock(), None)
    monitor = Monitor("a", camera, False, parts)
    for time in (index / fps for index in range(round(seconds * fps))):
        monitor.offer(SimpleNamespace(time=time, size=(1000, 500), damaged=fault(time) == "damaged"), time)
        for alarm in alarms.open() if time == acknowledge else ():
            monitor.acknowledge(alarm.start["id"])
    return [(round(e["time"], 2), e["kind"] if e["type"] == "start" else "end", e["reason"]) for e in events]


@pytest.mark.parametrize("fps", [2, 10, 25])
def test_delays_are_in_seconds_at_any_frame_rate(fps):
    events = play(
        {"present": "ship", "after": 2, "clear_after": 3}, 12, lambda t: ["ship"] * (1 <= t < 6), fps
    )
    assert events == [(3, "present", "ship"), (9, "end", "cleared")]


@pytest.mark.parametrize(("shown", "period"), [(1, 2), (1, 3), (3, 6), (4, 30)])
def test_flicker_neither_raises_nor_clears(shown, period):
    def flicker(t):
        return ["ship"] * (round(10 * t) % period < shown)

    assert play({"present": "ship"}, 30, flicker) == []
    assert play({"present": "ship"}, 30, lambda t: ["ship"] if t < 1 else flicker(t)) == [
        (0.5, "present", "ship")
    ]


def test_a_moored_ship_that_is_hidden_or_missed_is_one_alarm_on_time():
    def scene(t):
        return ["ship"] * (not (20 <= t < 22 or 70 <= t < 72 or round(10 * t) % 7 == 6))

    assert play({"present": "ship", "after": "1min"}, 100, scene) == [(60, "present", "ship")]


def test_two_short_visits_do_not_add_up():
    assert play({"present": "ship", "after": 60}, 100, lambda t: ["ship"] * (not 45 <= t < 50)) == []


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from([True, False, None]), st.integers(1, 12)), max_size=20))
def test_any_history_respects_both_delays(spells):
    causes, delays = [cause for cause, frames in spells for _ in range(frames)], Debounce(4, 6)
    for clock, cause in enumerate(causes):
        changed, lately = delays.update(clock, cause), causes[: clock + 1]
        if changed:
            assert (
                (True in lately[-2:] and lately.count(True) >= 3)
                if delays.active
                else lately[-7:] == [False] * 7
            )
        assert delays.active or lately[-5:] != [True] * 5
        assert not delays.active or lately[-7:] != [False] * 7


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["hb90", "hb90"], None),
        (["caimei"], None),
        (["hb00", "caimei"], None),
        (["hb00"], ("abnormal", "poor support")),
        (["hb90", "hb30_60"], ("abnormal", "poor support")),
        (["caimei", "hb90"], ("abnormal", "interference")),
        ([], ("nothing-seen", "nothing seen")),
    ],
)
def test_the_papers_rule(labels, expected):
    rule = PLATES | {"reasons": {"caimei": "interference"}, "reason": "poor support"}
    assert play(rule, 2, lambda _: labels) == ([(0.5, *expected)] if expected else [])


def test_seeing_nothing_neither_clears_a_bad_state_nor_hides_one():
    events = play(PLATES, 12, lambda t: ["hb00"] if t < 1 else [] if t < 8 else ["hb90"])
    assert [event[:2] for event in events] == [
        (0.5, "abnormal"),
        (1.5, "nothing-seen"),
        (10, "end"),
        (10, "end"),
    ]
    assert play(PLATES, 5, lambda t: ["hb00"] * (round(10 * t) % 2))[0][1] == "abnormal"


def test_zones_counts_and_nearness():
    def fires(rule, *objects):
        return bool(play(rule, 1, lambda _: objects))

    zone = {"present": "ship", "zone": [[0, 0.5], [1, 0.5], [0, 1]]}
    assert fires(zone, ("ship", 200, 300)) and not fires(zone, ("ship", 900, 400), ("boat", 200, 300))
    assert not fires(zone, ("ship", 200, 240)) and fires(zone | {"point": "bottom"}, ("ship", 200, 240))
    two = {"present": ["ship", "boat"], "count": 2}
    assert fires(two, "ship", "boat") and not fires(two, ("ship", 200, 99), ("boat", 203, 99))
    near = {"present": "hb90", "near": "caimei", "within": 0.05}
    assert fires(near, ("hb90", 100, 99), ("caimei", 249, 99)) and not fires(
        near, ("hb90", 100, 99), ("caimei", 251, 99)
    )
    crowded = {"present": "ship", "near": "ship"}
    assert fires(crowded, "ship", "ship") and not fires(crowded, "ship")


def test_a_class_that_a_rule_does_not_name_hides_none_that_it_does():
    both = ("ship", 200, 99), ("boat", 203, 99)
    for rule in (
        {"present": "boat"},
        {"normal": ["hb90"], "labels": ["hb90", "boat"]},
        {"present": "boat", "near": "ship"},
    ):
        assert play(rule, 1, lambda _: both)[0][2] == "boat"
    assert play({"present": ["ship", "boat"], "near": "boat"}, 1, lambda _: both) == []

    def passing(t):
        return [("ship", 100 + 100 * t, 100), ("boat", 103 + 100 * t, 100)]

    assert [event[2] for event in play(LINE | {"labels": "boat"}, 8, passing)] == ["boat, in"]
    assert len(play(LINE, 8, passing)) == 1


@pytest.mark.parametrize("fault", ["black", "covered", "dark", "veiled", "frozen", "moved", "damaged"])
def test_a_blind_camera_holds_its_alarms_as_they_are(fault):
    events = play(
        {"present": "ship"}, 20, lambda t: ["ship"] * (t < 2), fault=lambda t: fault if 2 <= t < 10 else None
    )
    assert events == [
        (0.5, "present", "ship"),
        (5, "blind", fault),
        (11, "end", "cleared"),
        (13, "end", "cleared"),
    ]


def test_what_shows_through_dust_raises_an_alarm_and_what_shows_in_a_damaged_picture_does_not():
    def kinds(fault, *labels):
        return [event[1] for event in play(PLATES, 2, lambda _: labels, fault=lambda _: fault)]

    assert (kinds("veiled", "hb00"), kinds("veiled"), kinds("damaged", "hb00")) == (["abnormal"], [], [])


def test_each_incident_under_a_latch_has_its_own_alarm():
    def patrol(t):
        return ["hb00"] if t < 1 or 18 <= t < 19 else ["hb30_60"] if 9 <= t < 10 else ["hb90"]

    events = play(PLATES | {"latch": True}, 25, patrol, acknowledge=24)
    assert events[:3] == [(0.5, "abnormal", "hb00"), (9.5, "abnormal", "hb30_60"), (18.5, "abnormal", "hb00")]
    assert events[3:] == [(24, "end", "acknowledged")] * 3


def test_a_new_reason_sounds_again_but_not_a_flicker_or_a_part_of_the_old_one():
    def scene(t):
        return ["ship"] * (t < 8) + ["boat"] * (2 <= t < 2.2 or 5 <= t < 12)

    assert play({"present": ["ship", "boat"]}, 20, scene) == [
        (0.5, "present", "ship"),
        (5.5, "present", "boat, ship"),
        *[(15, "end", "cleared")] * 2,
    ]
    rule = PLATES | {"reasons": {"caimei": "interference"}, "reason": "poor support"}
    events = play(rule, 9, lambda t: ["hb30_60"] + ["caimei"] * (3 <= t < 6))
    assert [event[::2] for event in events] == [
        (0.5, "poor support"),
        (3.5, "interference"),
        (6.5, "poor support"),
    ]


def test_a_further_object_sounds_an_acknowledged_alarm_again():
    def scene(t):
        return ["ship"] * (1 + (t >= 5))

    assert play({"present": "ship"}, 9, scene, acknowledge=2) == [
        (0.5, "present", "ship"),
        (5.5, "present", "ship"),
    ]
    assert (
        len(play({"present": "ship"}, 9, scene))
        == len(play({"present": "ship"}, 9, scene, acknowledge=7))
        == 1
    )


def test_a_rule_whose_cause_never_goes_keeps_few_alarms_open_and_ends_with_a_start():
    events = play({"present": ["ship", "boat"]}, 100, lambda t: ["ship"] + ["boat"] * (t % 6 > 4))
    kinds = [event[1] for event in events]
    assert kinds.count("present") - kinds.count("end") == 8 and kinds[-2:] == ["end", "present"]


@pytest.mark.parametrize(
    ("fps", "lasts", "alarms"), [(25, 0.52, 10), (25, 0.44, 0), (5, 0.72, 10), (5, 0.3, 0)]
)
def test_a_short_cause_is_timed_by_the_sources_frames_wherever_it_begins(fps, lasts, alarms):
    looked = []
    events = play(
        {"present": "ship", "clear_after": 1},
        51,
        lambda t: ["ship"] * (t > 1 and (t + 4.0001) % 5.04 < lasts),
        fps,
        analysed=5,
        looked=looked,
    )
    assert [event[1] for event in events].count("present") == alarms and len(looked) < 51 * 8


LINE = {"crossing": [[0.5, 0], [0.5, 0.5]], "directions": ["in", "out"]}


def test_crossings_have_a_direction_and_the_majority_class():
    def scene(t):
        liar = "boat" if 3.5 < t < 5 else "ship"
        return [(liar, 100 + 100 * t, 100), ("boat", 900 - 60 * t, 200), ("ship", 100 + 100 * t, 400)]

    assert [event[2] for event in play(LINE, 8, scene)] == [
        "ship, in",
        "boat, out",
    ]  # the third passes the line's end
    assert [event[2] for event in play(LINE | {"labels": "boat"}, 8, scene)] == ["boat, out"]


def test_jitter_on_a_line_counts_nothing_and_turning_back_counts_twice():
    random = np.random.default_rng(0)
    assert play(LINE, 60, lambda _: [("ship", 500 + random.uniform(-15, 15), 100)]) == []
    assert [e[2] for e in play(LINE, 20, lambda t: [("ship", 500 - 200 * np.cos(t / 3), 100)])] == [
        "ship, in",
        "ship, out",
    ]


def test_a_ship_that_is_hidden_while_it_crosses_counts_once():
    assert len(play(LINE, 8, lambda t: [("ship", 100 + 100 * t, 100)] * (not 3 < t < 5))) == 1


def test_busy_simulated_traffic_is_counted_within_two_percent():
    truth, counted = traffic.count(400, 5, seed=100)
    assert truth.total() > 70 and ((truth - counted) + (counted - truth)).total() <= 0.02 * truth.total()
