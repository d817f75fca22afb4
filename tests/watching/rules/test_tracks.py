"""Tracks: their ids, `dwell`, and the keys that choose what a rule sees."""

import numpy as np
import pytest
from yard import found

import vedette
from vedette.runtime.tracker import Tracker
from vedette.watching.rules.crossing import Crossing
from vedette.watching.rules.engine import RuleEngine
from vedette.watching.rules.present import Present

SIZE, LEFT = (1000, 500), [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]


def box(x, score=0.9, y=200, side=40):
    return [x - side / 2, y - side, x + side / 2, y + side, score, 0]


def play(rule, seconds, scene, engine=None):
    """The time and the change of each start and end, at 5 frames/s and a threshold of 0.5."""
    engine, changes = engine or RuleEngine({"r": rule}), []
    for time in np.arange(0, seconds, 0.2).round(1).tolist():
        followed = engine.follow(seen := found(scene(time)), SIZE, time, 0.5)
        causes = engine.causes(seen, SIZE, 0.5) | followed.causes
        changes += [(time, change) for change in engine.update(causes, time) + followed.crossings]
    return changes


def test_weak_boxes_keep_a_track_through_a_long_occlusion_but_start_none():
    tracker, ids = Tracker(), []
    for time in np.arange(0, 8, 0.2):
        rows = [box(50 + 40 * time, 0.3 if 1 < time < 6 else 0.9), box(800, 0.3)]
        ids.append(tracker.follow(found(rows), time, 0.5)[0].tracks)
    assert ids == [[None, None]] * 2 + [[1, None]] * 38


def test_a_parked_object_keeps_its_id_when_it_flickers_and_a_moving_one_does_not_wait_so_long():
    tracker = Tracker()
    for time in np.arange(0, 20, 0.2):
        rows = [] if 8 < time < 18 else [box(100), box(300 + 20 * min(time, 8))]
        ids = tracker.follow(found(rows), time)[0].tracks
    assert ids == [1, 3]


def test_ten_who_pass_in_turn_are_not_one_who_stays():
    def passing(time):
        return [box(100 * (time - 3 * n)) for n in range(10) if 0 <= time - 3 * n < 9]

    assert play(Present(present="a", zone=LEFT, after=10), 35, passing)
    rule = Present(present="a", zone=LEFT, dwell=10)
    assert not play(rule, 35, passing)
    (start, change), (end, _) = play(
        rule, 35, lambda time: passing(time) + [box(200, y=400)] * (5 <= time < 20)
    )
    assert (
        start == pytest.approx(16, abs=0.3)
        and change.details == {"count": 1}
        and end == pytest.approx(23, abs=0.3)
    )


def test_a_dwell_alarm_outlasts_a_restart_while_its_object_stays():
    engine = RuleEngine({"r": (rule := Present(present="a", dwell=30))})
    engine.adopt({"rule": "r", "kind": "present", "reason": "a", "count": 1})
    ((time, change),) = play(rule, 20, lambda time: [box(200)] * (time < 12), engine)
    assert not change.active and time == 15


@pytest.mark.parametrize(
    ("keys", "score", "seen"),
    [
        ({}, 0.4, False),
        ({"conf": 0.3}, 0.4, True),
        ({"conf": 0.95}, 0.9, False),
        ({"min_size": 0.05, "max_size": 0.1}, 0.9, True),
        ({"min_size": 0.1}, 0.9, False),
        ({"max_size": 0.05}, 0.9, False),
        ({"ignore": [[[0, 0], [1, 0], [1, 0.5], [0, 0.5]]]}, 0.9, False),
        ({"ignore": [[[0, 0.5], [1, 0.5], [1, 1], [0, 1]]]}, 0.9, True),
    ],
)
def test_a_rule_sees_only_its_own_scores_sizes_and_places(keys, score, seen):
    for rule in (Present(present="a", **keys), Crossing(crossing=[[0.5, 0], [0.5, 1]], **keys)):
        assert bool(play(rule, 4, lambda time: [box(400 + 50 * time, score)])) == seen


def test_a_crossing_names_its_track():
    rule = Crossing(crossing=[[0.5, 0], [0.5, 1]])
    ((_, change),) = play(rule, 4, lambda time: [box(100, 0.95), box(400 + 50 * time)])
    assert change.details == {"label": "a", "direction": "forward", "track": 2}


def test_predict_gives_ids_to_the_same_detections_and_writes_motchallenge(trained, passage, tmp_path):
    plain, tracked = (vedette.predict(trained, passage, **more) for more in ({}, {"mot": tmp_path}))
    rows = [result.to_json()["detections"] for result in tracked]
    assert "track" not in plain[0].to_json()["detections"][0] and rows[0][0]["track"] is None
    for result, row in zip(plain, rows, strict=True):
        assert result.detections.xyxy.ravel() == pytest.approx(
            [x for one in row for x in one["box"]], abs=0.1
        )
    assert {one["track"] for row in rows[2:] for one in row if one["label"] == "ship"} == {1}
    table = np.loadtxt(tmp_path / "passage.txt", delimiter=",")
    left, top, right, bottom = rows[2][0]["box"]
    assert table[0, :6] == pytest.approx([3, 1, left, top, right - left, bottom - top], abs=0.02)
    with pytest.raises(vedette.VedetteError, match=r"passage\.txt"):
        vedette.predict(trained, passage, mot=tmp_path)
