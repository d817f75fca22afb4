"""`crossing`: an event for each track that crosses a line."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from vedette.core.letterbox import Size
from vedette.watching.config.fields import Line, Name, Names
from vedette.watching.rules.base import Rule

if TYPE_CHECKING:  # SciPy takes a while to load
    from vedette.runtime.tracker import Track

# How far past the line a track must get: this share of its own extent, or of the picture's if that is more.
_OWN_MARGIN, _PICTURE_MARGIN = 0.2, 0.01


class Crossing(Rule):
    kind = shape_key = "crossing"

    crossing: Line
    labels: Names | None = None
    directions: tuple[Name, Name] = ("forward", "backward")

    def needed(self, classes: Sequence[str]) -> Sequence[str]:
        return self.labels or classes

    def named_labels(self) -> Iterator[tuple[str, str]]:
        return (("labels", label) for label in self.labels or ())


class LineCounter:
    def __init__(self, rule: Crossing) -> None:
        self._rule = rule
        self._sides: WeakKeyDictionary[Track, tuple[float, float]] = WeakKeyDictionary()

    def update(self, tracks: list[Track], size: Size) -> Iterator[tuple[str, str]]:
        """Yields the majority class and direction of each track that has now crossed.

        Forward is to the right of a line drawn downwards, as the picture shows it.
        """
        start, end = np.array(self._rule.crossing) * size
        length = np.linalg.norm(end - start)
        along = (end - start) / length
        normal = np.array([along[1], -along[0]])
        for track in tracks:
            offset = self._rule.points(track.xyxy) - start
            across, place = float(offset @ normal), float(offset @ along / length)
            # Jitter on the line stays inside the margin, so it never changes a track's side.
            if abs(across) < max(
                _OWN_MARGIN * track.sides @ abs(normal), _PICTURE_MARGIN * abs(normal) @ size
            ):
                continue
            before, earlier = self._sides.get(track, (across, place))
            self._sides[track] = across, place
            ((label, _),) = track.votes.most_common(1)
            if before * across < 0 and label in (self._rule.labels or [label]):
                met = earlier + (place - earlier) * before / (before - across)
                if -1e-6 <= met <= 1 + 1e-6:
                    yield label, self._rule.directions[across < 0]
