"""Thresholds without true labels, fusing teachers, and mending their boxes with time."""

import numpy as np
import pytest
import yard
from yard import found

from vedette.labelling.carry import carry
from vedette.labelling.proposals import SURE, Calibration, doubt, fuse
from vedette.labelling.temporal import against_background, along_tracks


def sure(frames):
    return [one[one.scores > SURE] for one in frames]


def test_each_class_gets_its_own_threshold_and_an_absent_one_gets_no_box():
    random, classes = np.random.default_rng(0), ("bold", "shy", "absent", "clean")
    groups = [(0.7, 30, 0), (0.2, 90, 0), (0.22, 30, 1), (0.03, 90, 1), (0.05, 90, 2), (0.5, 30, 3)]
    rows = [
        [0, 0, 9, 9, mean * random.uniform(0.8, 1.2), i] for mean, count, i in groups for _ in range(count)
    ]
    frames = [found(rows, classes)]
    (kept,) = sure(map(Calibration.fit(frames, np.full(4, 0.1)), frames))
    assert np.bincount(kept.class_ids, minlength=4).tolist() == [30, 30, 0, 30]


def test_two_teachers_average_their_boxes_and_outvote_a_lone_guess():
    first = [found([[0, 0, 20, 40, 1, 0], [50, 0, 70, 40, 1, 0], [100, 0, 120, 40, 0.7, 0]])]
    second = [found([[4, 0, 24, 40, 1, 0], [50, 0, 70, 40, 1, 0]])]
    assert sure(fuse([first, second]))[0].xyxy.tolist() == [[2, 0, 22, 40], [50, 0, 70, 40]]


def test_a_teacher_that_is_blind_to_a_class_has_no_say_in_it():
    seeing = [found([[30 * n, 0, 30 * n + 20, 40, 0.8, 1] for n in range(4)])]
    for teachers in ([seeing, [found([])]], [[found([])], seeing]):
        assert len(sure(fuse(teachers))[0]) == 4


def test_an_object_gets_one_class():
    assert fuse([[found([[0, 0, 20, 40, 0.7, 0], [0, 0, 20, 41, 0.9, 1]])]])[0].labels == ["b"]


def test_tracks_fill_misses_drop_flickers_and_settle_classes():
    rows = [[[5 * n, 0, 5 * n + 20, 40, 0.9, 0]] for n in range(9)]
    rows[2][0][4], rows[4], rows[6][0][5] = 0.3, [], 1
    rows[3].append([200, 100, 220, 140, 0.7, 0])
    mended = sure(along_tracks(list(map(found, rows)), np.arange(9) * 0.4))
    assert [one.xyxy.tolist() for one in mended] == [[[5 * n, 0, 5 * n + 20, 40]] for n in range(9)]
    assert {label for one in mended for label in one.labels} == {"a"}


def test_what_never_moves_is_labelled_in_every_frame_or_in_none():
    post, parked = [10, 100, 50, 180], [200, 100, 300, 180]
    greys = [yard.picture({"red ball": (30 + 30 * n, 40)})[..., 0] for n in range(9)]
    rows = [
        [
            [12 + 30 * n, 22, 48 + 30 * n, 58, 0.6, 0],
            *[[*post, 0.8, 0]] * (n < 3),
            *[[*parked, 0.9, 1]] * (n > 1),
        ]
        for n in range(9)
    ]
    mended = sure(against_background(list(map(found, rows)), greys, 1))
    assert all(one.labels == ["a", "b"] and np.allclose(one.xyxy[1], parked) for one in mended)


def test_doubt_counts_the_boxes_near_the_threshold():
    assert doubt(found([[0, 0, 9, 9, score, 0] for score in (1, 0.5, 0.5, 0)])) == 2


def test_a_box_is_carried_with_its_object_and_dropped_when_that_has_gone():
    before, box = yard.picture({"red ball": (100, 90)}), np.array([80.0, 70, 120, 110])
    after = yard.picture({"red ball": (125, 80), "blue ball": (80, 130)})
    assert carry(box, before, after) == pytest.approx([105, 60, 145, 100], abs=2)
    assert carry(box, before, yard.picture({})) is None
