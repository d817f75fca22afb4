"""One camera's rules through time: from what each frame shows to alarms that start and end."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from vedette.core.detections import Detections
from vedette.core.letterbox import Size
from vedette.watching.delays import Delays
from vedette.watching.rules import Cause, causes, distinct, kinds
from vedette.watching.site import Camera, Rule

if TYPE_CHECKING:
    from vedette.watching.crossings import Crossings

CROSSING = "crossing"
_SEEING_AGAIN = 1.0  # seconds of a good picture that end `blind`


@dataclass(frozen=True)
class Change:
    rule: str
    kind: str
    active: bool
    reason: str = ""
    details: dict[str, Any] = field(default_factory=dict)


def alarms_of(camera: Camera) -> dict[tuple[str, str], tuple[float, float]]:
    """The rule and kind of each alarm that a camera can have, with its on and off delays."""
    own = {
        (name, kind): (rule.after, rule.clear_after)
        for name, rule in camera.rules.items()
        for kind in kinds(rule)
    }
    return {("offline", "offline"): (0, 0), ("blind", "blind"): (camera.blind_after, _SEEING_AGAIN), **own}


class Judge:
    def __init__(self, camera: Camera, active: Collection[tuple[str, str]] = ()) -> None:
        """`active` has the alarms that were on when the watcher last stopped."""
        self._delays = {key: Delays(*delays, key in active) for key, delays in alarms_of(camera).items()}
        self._lines: dict[str, tuple[Rule, Crossings]] = {}
        self._size: Size | None = None
        self.rules: Mapping[str, Rule] = camera.rules  # replaced whole when a zone is redrawn
        self.counts = any(rule.crossing for rule in camera.rules.values())
        if self.counts:
            from vedette.watching.tracker import Tracker  # SciPy takes a while to load

            self._tracker = Tracker()

    def _apply(self, seen: Mapping[tuple[str, str], Cause], clock: float) -> Iterator[Change]:
        """An alarm that `seen` does not speak of stays as it is."""
        for key, delays in self._delays.items():
            cause = seen.get(key, Cause(None))
            if delays.update(clock, cause.shows):
                yield Change(*key, delays.active, cause.reason if delays.active else "cleared")

    def _crossings(self, found: Detections, size: Size, clock: float) -> Iterator[Change]:
        from vedette.watching.crossings import Crossings

        if size != self._size:
            self._tracker.tracks, self._size = [], size
        tracks = self._tracker.update(found, clock)
        for name, rule in self.rules.items():
            if rule.crossing:
                if name not in self._lines or self._lines[name][0] != rule:
                    self._lines[name] = rule, Crossings(rule)
                for label, way in self._lines[name][1].update(tracks, size):
                    yield Change(name, CROSSING, True, f"{label}, {way}", {"label": label, "direction": way})

    def frame(self, found: Detections, size: Size, clock: float, fault: str | None = None) -> list[Change]:
        """`fault` is what is wrong with the picture. An empty one neither raises nor clears an alarm."""
        seen = {("offline", "offline"): Cause(False), ("blind", "blind"): Cause(bool(fault), fault or "")}
        readable, found = fault in (None, "frozen"), distinct(found)
        for name, rule in self.rules.items():
            if readable and not rule.crossing:
                seen |= {(name, kind): cause for kind, cause in causes(rule, found, size).items()}
        crossed = self._crossings(found, size, clock) if readable and self.counts else ()
        return [*self._apply(seen, clock), *crossed]

    def silence(self, clock: float, reason: str) -> list[Change]:
        """The camera gives no pictures."""
        for delays in self._delays.values():
            delays.forget()
        return list(self._apply({("offline", "offline"): Cause(True, reason)}, clock))
