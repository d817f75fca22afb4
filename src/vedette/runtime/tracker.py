"""Multi-object tracking, independent of the class that each frame gives an object."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment

from vedette.core import boxes
from vedette.core.card import Card
from vedette.core.detections import NO_TRACK, Detections, distinct_rows

_WEAK = 0.4  # of the confidence threshold: boxes down to it keep a track alive, but never start one
_COAST = 3.0  # seconds that an established track outlives its last sighting
_PARKED, _PARKED_COAST = 5.0, 30.0  # likewise, for one that has stood still for the first of these
_ESTABLISHED = 3  # sightings
_GATE, _STRICT_GATE = 20.0, 8.0  # the largest cost of a match, and of one with a weak box or a parked track
# Standard deviations, in lengths of the object: a box's jitter, a new object's speed, and its acceleration.
_JITTER, _SPEED, _ACCELERATION = 0.08, 2.5, 0.5
_RESIZING = 0.2  # likewise, of the logarithm of a side from one sighting to the next
_STILL = 0.2  # lengths that a parked object's box may wander


def lowest_score(card: Card, confidence: float) -> float:
    """A model's threshold for tracking. A segmenter has no weak boxes, as its regions would grow."""
    return confidence * (_WEAK if card.task == "detect" else 1)


@dataclass(eq=False)
class Track:
    """A Kalman filter with constant velocity. Both axes share one covariance, in lengths of the object."""

    centre: np.ndarray
    sides: np.ndarray
    seen: float  # the time of the last sighting, to which the state belongs
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))
    covariance: tuple[float, float, float] = (_JITTER**2, 0.0, _SPEED**2)  # of place, of both, of velocity
    votes: Counter[str] = field(default_factory=Counter)
    id: int | None = None  # once it is established

    def __post_init__(self) -> None:
        self._rest = self.centre, self.seen  # where it has stayed, and since when

    @property
    def xyxy(self) -> np.ndarray:
        return np.concatenate([self.centre - self.sides / 2, self.centre + self.sides / 2])

    @property
    def parked(self) -> bool:
        return self.seen - self._rest[1] >= _PARKED

    def expected(self, clock: float) -> tuple[np.ndarray, tuple[float, float, float]]:
        """The centre and the covariance. A parked object that is long unseen is looked for where it stood."""
        step, (place, both, speed), noise = clock - self.seen, self.covariance, _ACCELERATION**2
        if step > _COAST:
            return self.centre, (_STILL**2, 0.0, _SPEED**2)
        return self.centre + step * self.velocity, (
            place + 2 * step * both + step**2 * speed + noise * step**3 / 3,
            both + step * speed + noise * step**2 / 2,
            speed + noise * step,
        )

    def update(self, centre: np.ndarray, sides: np.ndarray, clock: float) -> None:
        expected, (place, both, speed) = self.expected(clock)
        spread, error = place + _JITTER**2, centre - expected
        self.centre, self.velocity = expected + place / spread * error, self.velocity + both / spread * error
        self.covariance = place - place**2 / spread, both - place * both / spread, speed - both**2 / spread
        self.sides, self.seen = (self.sides + sides) / 2, clock
        if (np.abs(self.centre - self._rest[0]) > _STILL * self.sides).any():
            self._rest = self.centre, clock


def _costs(tracks: Sequence[Track], centres: np.ndarray, sides: np.ndarray, clock: float) -> np.ndarray:
    """(tracks, boxes): twice the negative log likelihood, so that a sure track outbids a vague one."""
    expected = [track.expected(clock) for track in tracks]
    places, own = (
        np.array([one[0] for one in expected])[:, None],
        np.array([t.sides for t in tracks])[:, None],
    )
    spread = np.array([one[1][0] for one in expected])[:, None] + _JITTER**2
    moved = (((centres - places) / own) ** 2).sum(axis=2) / spread
    return np.asarray(
        moved + 2 * np.log(spread / _JITTER**2) + (np.log(sides / own) ** 2).sum(axis=2) / _RESIZING**2
    )


class Tracker:
    def __init__(self, ids: Iterator[int] | None = None) -> None:
        """Trackers that share `ids` never give the same one."""
        self.tracks: list[Track] = []
        self._ids, self._last = ids or count(1), 0.0

    def assign(self, found: Detections, clock: float, confidence: float = 0.0) -> list[Track | None]:
        """Returns each detection's track, which may be new. A box up to `confidence` may be left without."""
        step, self._last = clock - self._last, clock
        centres, sides = boxes.centres(found.xyxy), (found.xyxy[:, 2:] - found.xyxy[:, :2]).clip(min=1)
        brief = min(max(0.5, 3.5 * step), _COAST)
        self.tracks = [
            track
            for track in self.tracks
            if 0
            <= clock - track.seen
            <= (brief if not track.id else _PARKED_COAST if track.parked else _COAST)
        ]
        sure, owners = found.scores > confidence, dict[int, Track]()
        established = [track for track in self.tracks if track.id]
        # Established tracks choose first, or a stray box's track could take their object over.
        for tracks, wanted, gate in (
            ([track for track in established if clock - track.seen <= _COAST], sure, _GATE),
            ([track for track in established if clock - track.seen > _COAST], sure, _STRICT_GATE),
            ([track for track in self.tracks if not track.id], sure, _GATE),
            (established, ~sure, _STRICT_GATE),
        ):
            idle = [track for track in tracks if track not in owners.values()]
            if idle and (free := [index for index in np.flatnonzero(wanted).tolist() if index not in owners]):
                costs = _costs(idle, centres[free], sides[free], clock)
                for row, column in zip(*linear_sum_assignment(costs.clip(max=gate)), strict=True):
                    if costs[row, column] < gate:
                        owners[free[column]] = idle[row]
        for index, label in enumerate(found.labels):
            if index in owners:
                owners[index].update(centres[index], sides[index], clock)
            elif sure[index]:
                owners[index] = Track(centres[index], sides[index], clock)
                self.tracks.append(owners[index])
            if sure[index]:
                (track := owners[index]).votes[label] += 1
                if not track.id and track.votes.total() >= _ESTABLISHED:
                    track.id = next(self._ids)
        return [owners.get(index) for index in range(len(found))]

    def follow(
        self, found: Detections, clock: float, confidence: float = 0.0, preferred: Collection[str] = ()
    ) -> tuple[Detections, list[Track]]:
        """The detections with their tracks' ids, and the established tracks that this frame shows.

        An object with boxes of several classes is tracked by one: a `preferred` class's, or else the best.
        """
        rows, ids = distinct_rows(found, preferred, confidence), np.full(len(found), NO_TRACK)
        owners = self.assign(found[rows], clock, confidence)
        ids[rows] = [(track and track.id) or NO_TRACK for track in owners]
        return replace(found, track_ids=ids), [track for track in owners if track and track.id]
