"""The clocks of live frames, on simulated deliveries."""

import itertools
import math
import random

import numpy as np
import pytest

from vedette.watching.cameras.playout import Playout

STEP = 0.04


def clocks(stamps, arrivals, **kind):
    playout = Playout(**kind)
    found = np.array([playout.clock(stamp, arrived) for stamp, arrived in zip(stamps, arrivals, strict=True)])
    assert (np.diff(found) >= 0).all()
    assert playout.paced or (found <= arrivals).all()
    return found


def taken(seconds):
    return np.arange(round(seconds / STEP)) * STEP


@pytest.mark.parametrize("drift", [-1e-3, 0, 1e-3])
def test_a_steady_stream_is_timed_by_its_arrival_however_its_clock_drifts(drift):
    times = taken(300)
    arrivals = 50 + times + np.random.default_rng(0).uniform(0, 0.01, len(times))
    assert (arrivals - clocks(times * (1 + drift), arrivals)).max() < 0.012


@pytest.mark.parametrize("catching_up", [1.5, 4, 1000])
@pytest.mark.parametrize("stalls", [[(5, 8)], [(5, 5.4)], [(5, 7), (7.01, 9)]])
def test_late_frames_keep_their_spacing(stalls, catching_up):
    times, arrivals = taken(30), [0.0]
    for time in times[1:]:
        earliest = max(time, arrivals[-1] + STEP / catching_up)
        arrivals.append(next((end for start, end in stalls if start <= earliest < end), earliest))
    assert clocks(times, arrivals) == pytest.approx(times, abs=STEP)


@pytest.mark.parametrize("renumbered", [False, True])
def test_lost_frames_leave_a_gap(renumbered):
    arrivals = np.delete(taken(20), slice(100, 175))
    found = clocks(taken(17) if renumbered else arrivals, arrivals)
    assert np.diff(found).max() == pytest.approx(3 + STEP) and found[120:] == pytest.approx(arrivals[120:])


@pytest.mark.parametrize(
    ("stamp", "lag"),
    [
        (lambda time: None, 0),
        (lambda time: 7, 0),
        (lambda time: time % 4, 0),
        (lambda time: time + 3600 * (time > 5), 0),
        (lambda time: time + 4 * (time > 5), 0),
        (lambda time: time * 3, 0),
        (lambda time: time / 2, 0.3),
        (lambda time: random.Random(time).uniform(-50, 50), 0.1),
    ],
)
def test_missing_or_wrong_timestamps_leave_no_gap_and_little_lag(stamp, lag):
    arrivals = taken(20)
    found = clocks([stamp(time) for time in arrivals], arrivals)
    assert (arrivals - found).max() <= lag + 1e-6 and np.diff(found).max() < 3 * STEP


def polled(times, segment, phase):
    """Arrivals as FFmpeg polls: again after a segment's length, or half of it if none was new."""
    now, fetched, arrivals = 2 * segment + phase, 0, []
    while len(arrivals) < len(times):
        ready = math.floor(now / segment)
        arrivals += [now + 0.2] * round((ready - fetched) * segment / STEP)
        now, fetched = now + 0.07 + (segment if ready > fetched else segment / 2), ready
    return np.array(arrivals[: len(times)])


@pytest.mark.parametrize(("segment", "phase"), list(itertools.product([2, 4, 10], [0.01, 0.5, 0.95])))
def test_segments_are_played_without_gaps_or_a_growing_delay(segment, phase):
    times = taken(600)
    arrivals = polled(times, segment, phase * segment)
    found = clocks(times % 100, arrivals, paced=True)  # with discontinuities
    assert (found >= arrivals - 1e-6).all() and (found - times).max() < 3 * segment + 0.5
    assert np.diff(found) == pytest.approx(STEP, rel=0.06)


def test_the_delay_that_an_outage_leaves_is_played_off():
    times = taken(900)
    arrivals = (times // 4 + 1) * 4
    arrivals[(arrivals > 40) & (arrivals < 60)] = 60
    delay = clocks(times, arrivals, paced=True) - times
    assert delay.max() > 19 and delay[-1] < 7.5


def test_any_source_that_keeps_delivering_in_bursts_is_paced():
    times = taken(60)
    arrivals = (times // 3 + 1) * 3 + times % 3 / 100
    found = clocks(times, arrivals)[times >= 6]
    assert (found >= arrivals[times >= 6] - 1e-6).all() and np.diff(found) == pytest.approx(STEP, rel=0.06)


def test_a_new_connection_goes_on_after_the_last_frame_of_the_old():
    assert clocks([0, 1, 2], [5, 5, 5], start=9, recorded=True).tolist() == [9, 10, 11]
