"""`crossing`: an event for each track that crosses a line."""

from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from vedette.core.letterbox import Size
from vedette.runtime.tracker import Track
from vedette.watching.config.fields import Line, Name, Names
from vedette.watching.rules.base import Rule

# How far past the line a track must get: this share of its own extent, or of the picture's if that is more.
_OWN_MARGIN, _PICTURE_MARGIN = 0.2, 0.01


class Crossing(Rule):
    kind = shape_key = "crossing"

    crossing: Line
    labels: Names | None = None
    directions: tuple[Name, Name] = ("forward", "backward")

    @property
    def tracked_labels(self) -> tuple[str, ...]:
        return tuple(self.labels or ())

    def needed(self, classes: Sequence[str]) -> Sequence[str]:
        return self.labels or classes

    def named_labels(self) -> Iterator[tuple[str, str]]:
        return (("labels", label) for label in self.labels or ())


class LineCounter:
    def __init__(self, rule: Crossing) -> None:
        self._rule = rule
        self._sides: WeakKeyDictionary[Track, tuple[float, float]] = WeakKeyDictionary()

    def update(self, tracks: list[Track], size: Size) -> Iterator[tuple[int | None, str, str]]:
        """Yields the id, majority class and direction of each track that has now crossed.

        Forward is to the right of a line drawn downwards, as the picture shows it.
        """
        if not tracks:
            return
        start, end = np.array(self._rule.crossing) * size
        length = np.linalg.norm(end - start)
        along = (end - start) / length
        normal, xyxy = np.array([along[1], -along[0]]), np.array([track.xyxy for track in tracks])
        offsets, sides = self._rule.points(xyxy) - start, xyxy[:, 2:] - xyxy[:, :2]
        margins = np.maximum(_OWN_MARGIN * sides @ abs(normal), _PICTURE_MARGIN * abs(normal) @ size)
        rows = zip(
            tracks, (offsets @ normal).tolist(), (offsets @ along / length).tolist(), margins, strict=True
        )
        for track, across, place, margin in rows:
            if abs(across) < margin:  # jitter on the line never changes a track's side
                continue
            before, earlier = self._sides.get(track, (across, place))
            self._sides[track] = across, place
            if before * across > 0:
                continue
            ((label, _),) = track.votes.most_common(1)
            met = earlier + (place - earlier) * before / (before - across)
            counted = label in (self._rule.labels or [label]) and self._rule.admits(track.xyxy[None], size)[0]
            if counted and -1e-6 <= met <= 1 + 1e-6:
                yield track.id, label, self._rule.directions[across < 0]
