"""The rule engine: from each frame's detections to incidents and crossings."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from vedette.core.detections import Detections
from vedette.core.letterbox import Size
from vedette.watching.alarms.incidents import CROSSING, Change, Incidents
from vedette.watching.rules.base import AlarmRule, Cause, Rule, distinct
from vedette.watching.rules.crossing import Crossing, LineCounter
from vedette.watching.storage.events import Event

if TYPE_CHECKING:
    from vedette.runtime.tracker import Tracker

type Causes = dict[tuple[str, str], Cause]  # by rule and kind


def _only_raising(cause: Cause) -> Cause:
    """An object that is found in a poor picture is there, but one that is not found may be there too."""
    return cause if cause.shows and not cause.by_absence else Cause(None)


class RuleEngine:
    def __init__(self, rules: Mapping[str, Rule]) -> None:
        self.rules = rules  # replaced whole when a zone is redrawn
        self._incidents = {
            (name, kind): Incidents(name, kind, rule.after, rule.clear_after)
            for name, rule in rules.items()
            if isinstance(rule, AlarmRule)
            for kind in rule.alarms
        }
        self._lines: dict[str, tuple[Rule, LineCounter]] = {}
        self._trackers: dict[tuple[str, ...], Tracker] = {}  # by the labels that a line counts
        self._size: Size | None = None
        if counted := {tuple(rule.labels or ()) for rule in rules.values() if isinstance(rule, Crossing)}:
            from vedette.runtime.tracker import Tracker  # SciPy takes a while to load

            self._trackers = {labels: Tracker() for labels in counted}

    def adopt(self, start: Event) -> None:
        """Takes up an alarm whose cause showed when the watcher last stopped."""
        parts = frozenset([start["reason"], *start["reason"].split(", ")])
        self._incidents[start["rule"], start["kind"]].cover(Cause(True, "", parts, start.get("count", 0)))

    def causes(self, found: Detections, size: Size) -> Causes:
        return {
            (name, kind): cause
            for name, rule in self.rules.items()
            for kind, cause in rule.causes(found, size).items()
        }

    def is_new(self, seen: Causes) -> bool:
        """Whether any of these causes would start an on delay."""
        return any(self._incidents[key].is_new(cause) for key, cause in seen.items())

    @property
    def imminent(self) -> bool:
        """Whether an on delay is about to run out."""
        return any(one.imminent for one in self._incidents.values())

    def update(self, seen: Causes, clock: float, trusted: bool = True, unseen: float = 0.0) -> list[Change]:
        """An alarm that `seen` leaves out holds. A picture that is not `trusted` can raise, but not clear.

        `unseen` is the seconds of video that were lost just before this frame.
        """
        if not trusted:
            seen = {key: _only_raising(cause) for key, cause in seen.items()}
        changes = (
            one.update(seen.get(key, Cause(None)), clock, unseen) for key, one in self._incidents.items()
        )
        return list(filter(None, changes))

    def crossings(self, found: Detections, size: Size, clock: float) -> Iterator[Change]:
        if not self._trackers:
            return
        tracks = {}
        for labels, tracker in self._trackers.items():
            if size != self._size:
                tracker.tracks = []
            tracks[labels] = tracker.update(distinct(found, labels), clock)
        self._size = size
        for name, rule in self.rules.items():
            if isinstance(rule, Crossing):
                if name not in self._lines or self._lines[name][0] != rule:
                    self._lines[name] = rule, LineCounter(rule)
                for label, way in self._lines[name][1].update(tracks[tuple(rule.labels or ())], size):
                    yield Change(name, CROSSING, True, f"{label}, {way}", {"label": label, "direction": way})

    def interrupt(self, outage: bool = False) -> None:
        """Frames were lost. After an `outage`, a cause that was building up starts again too."""
        for incidents in self._incidents.values():
            for debounce in incidents.debounces():
                debounce.forget() if outage else debounce.interrupt()
