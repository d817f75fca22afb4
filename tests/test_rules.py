"""Rules through time, on scripted detections."""

import cv2
import harbour
import numpy as np
import pytest
import rig
import traffic
from conftest import SHARED, needs_shared
from hypothesis import given, settings
from hypothesis import strategies as st

from vedette.core.detections import Detections
from vedette.media.video import read_video
from vedette.watching.delays import Delays
from vedette.watching.judge import Judge
from vedette.watching.sight import Sight
from vedette.watching.site import Camera

CLASSES = ("hb90", "hb00", "hb30_60", "caimei", "ship", "boat")
PLATES = {"normal": [["hb90"], ["caimei"], ["caimei", "hb00"]], "after": 0.5, "clear_after": 2}


def found(*objects):
    """Each is a label, or a label with the x and y of its 100x40 box's centre."""
    rows = [(one, 100 + 150 * n, 100) if isinstance(one, str) else one for n, one in enumerate(objects)]
    xyxy = np.array([[x - 50, y - 20, x + 50, y + 20] for _, x, y in rows], float).reshape(-1, 4)
    return Detections(
        xyxy, np.ones(len(rows)), np.array([CLASSES.index(row[0]) for row in rows], int), CLASSES
    )


def play(rule, seconds, scene, fps=10, fault=lambda _: None):
    judge = Judge(Camera(source="", rules={"rule": rule}))
    return [
        (round(index / fps, 2), change.kind if change.active else "end", change.reason)
        for index in range(round(seconds * fps))
        for change in judge.frame(found(*scene(index / fps)), (1000, 500), index / fps, fault(index / fps))
    ]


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
    causes, delays = [cause for cause, frames in spells for _ in range(frames)], Delays(4, 6)
    for clock, cause in enumerate(causes):
        changed, lately = delays.update(clock, cause), causes[: clock + 1]
        if changed:
            assert (cause and lately.count(True) >= 4) if delays.active else lately[-7:] == [False] * 7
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
    assert not fires({"present": "boat"}, ("ship", 200, 99), ("boat", 203, 99))  # a second guess at the ship
    near = {"present": "hb90", "near": "caimei", "within": 0.05}
    assert fires(near, ("hb90", 100, 99), ("caimei", 249, 99)) and not fires(
        near, ("hb90", 100, 99), ("caimei", 251, 99)
    )
    crowded = {"present": "ship", "near": "ship"}
    assert fires(crowded, "ship", "ship") and not fires(crowded, "ship")


def test_a_blind_camera_holds_its_alarms_as_they_are():
    events = play(
        {"present": "ship"},
        20,
        lambda t: ["ship"] * (t < 2),
        fault=lambda t: "black" if 2 <= t < 10 else None,
    )
    assert events == [
        (0.5, "present", "ship"),
        (5, "blind", "black"),
        (11, "end", "cleared"),
        (13, "end", "cleared"),
    ]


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


def faults(file):
    sight = Sight(**{key: Camera.model_fields[key].default for key in ("least_detail", "frozen_after")})
    return [
        sight.fault(frame.picture.fit((320, 320)), frame.time)
        for frame in read_video(file)
        if frame.index % 2 == 0
    ]


def with_clock(image, time):
    return cv2.putText(image.astype(np.uint8), f"CAM 1 {time:.0f}", (8, 22), 0, 0.7, (255, 255, 255), 2)


@pytest.mark.parametrize(
    ("expected", "picture"),
    [
        ("black", lambda t, noise: with_clock((4 + noise).clip(0), t)),
        ("covered", lambda t, noise: with_clock(np.linspace(60, 170, 512)[:, None] + noise, t)),
        ("frozen", lambda t, noise: harbour.staged(0, ship=200)),
        (None, lambda t, noise: (harbour.staged(0, ship=200) + noise).clip(0, 255)),
        (None, lambda t, noise: harbour.staged(t, ship=200) * 0.2),
        (None, lambda t, noise: with_clock(harbour.staged(0), t)),
    ],
)
def test_blind_pictures_through_a_real_encoder(expected, picture, tmp_path):
    random = np.random.default_rng(0)
    frames = (
        picture(index / 6, random.normal(0, 4, (288, 512, 1)).repeat(3, 2)).astype(np.uint8)
        for index in range(110)
    )
    seen = faults(rig.encode(tmp_path / "clip.mp4", frames, 6, g="12"))
    assert set(seen[-8:]) == {expected} and set(seen) <= {expected, None}


@needs_shared
@pytest.mark.parametrize("name", ["car-detection", "one-by-one-person-detection", "ship-small"])
def test_real_cameras_are_not_called_blind(name):
    assert set(faults(SHARED / f"data/videos/{name}.mp4")) == {None}
