"""Multi-object tracking, independent of the class that each frame gives an object."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

from vedette.core import boxes
from vedette.core.detections import Detections

_COAST = 3.0  # seconds that an established track outlives its last sighting
_ESTABLISHED = 3  # sightings
_GATE = 20.0  # the largest cost of a match
# Standard deviations, in lengths of the object: a box's jitter, a new object's speed, and its acceleration.
_JITTER, _SPEED, _ACCELERATION = 0.08, 2.5, 0.5
_RESIZING = 0.2  # likewise, of the logarithm of a side from one sighting to the next


@dataclass(eq=False)
class Track:
    """A Kalman filter with constant velocity. Both axes share one covariance, in lengths of the object."""

    centre: np.ndarray
    sides: np.ndarray
    seen: float  # the time of the last sighting, to which the state belongs
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))
    covariance: np.ndarray = field(default_factory=lambda: np.diag([_JITTER**2, _SPEED**2]))
    votes: Counter[str] = field(default_factory=Counter)

    @property
    def xyxy(self) -> np.ndarray:
        return np.concatenate([self.centre - self.sides / 2, self.centre + self.sides / 2])

    @property
    def established(self) -> bool:
        return self.votes.total() >= _ESTABLISHED

    def _expected(self, clock: float) -> tuple[np.ndarray, np.ndarray]:
        step = clock - self.seen
        motion = np.array([[1, step], [0, 1]])
        drift = _ACCELERATION**2 * np.array([[step**3 / 3, step**2 / 2], [step**2 / 2, step]])
        return self.centre + step * self.velocity, motion @ self.covariance @ motion.T + drift

    def costs(self, centres: np.ndarray, sides: np.ndarray, clock: float) -> np.ndarray:
        """Twice the negative log likelihood of each box, so that a sure track outbids a vague one."""
        centre, covariance = self._expected(clock)
        spread = covariance[0, 0] + _JITTER**2
        moved = (((centres - centre) / self.sides) ** 2).sum(axis=1) / spread
        return (
            moved
            + 2 * np.log(spread / _JITTER**2)
            + (np.log(sides / self.sides) ** 2).sum(axis=1) / _RESIZING**2
        )

    def update(self, centre: np.ndarray, sides: np.ndarray, clock: float) -> None:
        expected, covariance = self._expected(clock)
        gain = covariance[0] / (covariance[0, 0] + _JITTER**2)
        self.centre = expected + gain[0] * (centre - expected)
        self.velocity = self.velocity + gain[1] * (centre - expected)
        self.covariance = covariance - np.outer(gain, covariance[0])
        self.sides, self.seen = (self.sides + sides) / 2, clock


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._last = 0.0

    def update(self, found: Detections, clock: float) -> list[Track]:
        """Returns the established tracks that this frame shows."""
        return [track for track in self.assign(found, clock) if track.established]

    def assign(self, found: Detections, clock: float) -> list[Track]:
        """Returns each detection's track, which may be new."""
        step, self._last = clock - self._last, clock
        centres, sides = (
            boxes.centres(found.xyxy),
            (found.xyxy[:, 2:] - found.xyxy[:, :2]).clip(min=1),
        )
        brief = min(max(0.5, 3.5 * step), _COAST)
        self.tracks = [t for t in self.tracks if 0 <= clock - t.seen <= (_COAST if t.established else brief)]
        owners: dict[int, Track] = {}
        # Established tracks choose first, or a stray box's track could take their object over.
        for tracks in [[t for t in self.tracks if t.established == wanted] for wanted in (True, False)]:
            free = [index for index in range(len(found)) if index not in owners]
            if tracks and free:
                costs = np.array([track.costs(centres[free], sides[free], clock) for track in tracks])
                for row, column in zip(*linear_sum_assignment(costs.clip(max=_GATE)), strict=True):
                    if costs[row, column] < _GATE:
                        owners[free[column]] = tracks[row]
        for index, label in enumerate(found.labels):
            if index in owners:
                owners[index].update(centres[index], sides[index], clock)
            else:
                owners[index] = Track(centres[index], sides[index], clock)
                self.tracks.append(owners[index])
            owners[index].votes[label] += 1
        return [owners[index] for index in range(len(found))]
