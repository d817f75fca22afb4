"""The rule engine: from each frame's detections to tracks, incidents and crossings."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count

from vedette.core.detections import Detections
from vedette.core.letterbox import Size
from vedette.runtime.tracker import Tracker
from vedette.watching.alarms.incidents import CROSSING, Change, Incidents
from vedette.watching.rules.base import AlarmRule, Cause, Rule
from vedette.watching.rules.crossing import Crossing, LineCounter
from vedette.watching.rules.dwell import DwellTimer
from vedette.watching.rules.present import Present
from vedette.watching.storage.events import Event

type Causes = dict[tuple[str, str], Cause]  # by rule and kind


@dataclass(frozen=True)
class Followed:
    """What the tracks show in one frame."""

    found: Detections  # those that any rule may see, with their tracks
    causes: Causes  # of the rules with a `dwell`
    crossings: list[Change]


def _only_raising(cause: Cause) -> Cause:
    """An object that is found in a poor picture is there, but one that is not found may be there too."""
    return cause if cause.shows and not cause.by_absence else Cause(None)


def _dwells(rule: Rule) -> bool:
    return isinstance(rule, Present) and bool(rule.dwell)


class RuleEngine:
    """Its methods take the camera's `confidence`, which holds for each rule that has none of its own."""

    def __init__(self, rules: Mapping[str, Rule]) -> None:
        self.rules = rules  # replaced whole when a zone is redrawn
        self._incidents = {
            (name, kind): Incidents(name, kind, rule.after, rule.clear_after)
            for name, rule in rules.items()
            if isinstance(rule, AlarmRule)
            for kind in rule.alarms
        }
        self._lines: dict[str, tuple[Rule, LineCounter]] = {}
        self._timers = {name: DwellTimer() for name, rule in rules.items() if _dwells(rule)}
        self._trackers: dict[tuple[float | None, tuple[str, ...]], Tracker] = {}  # by `_tracking`
        self._size: Size | None = None
        self._ids = count(1)

    def least(self, confidence: float) -> float:
        """The lowest score that any rule sees."""
        return min([confidence, *(rule.threshold(confidence) for rule in self.rules.values())])

    @property
    def needs_tracks(self) -> bool:
        return bool(self._timers) or any(isinstance(rule, Crossing) for rule in self.rules.values())

    def adopt(self, start: Event) -> None:
        """Takes up an alarm whose cause showed when the watcher last stopped."""
        parts = frozenset([start["reason"], *start["reason"].split(", ")])
        self._incidents[start["rule"], start["kind"]].cover(Cause(True, "", parts, start.get("count", 0)))

    def causes(self, found: Detections, size: Size, confidence: float = 0.0) -> Causes:
        """Of the rules that need no tracks. It changes nothing."""
        return {
            (name, kind): cause
            for name, rule in self.rules.items()
            if rule.alarms and name not in self._timers
            for kind, cause in rule.causes(rule.admitted(found, size, confidence), size).items()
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

    def follow(self, found: Detections, size: Size, clock: float, confidence: float = 0.0) -> Followed:
        """Takes each legible frame in order. Rules with the same threshold and labels share a tracker."""
        if size != self._size:
            self._trackers, self._size = {}, size
        tracking = {
            name: (rule.conf, rule.tracked_labels)
            for name, rule in self.rules.items()
            if isinstance(rule, Crossing) or name in self._timers
        }
        seen = {}
        for key in dict.fromkeys(tracking.values()) or [(None, ())]:
            tracker = self._trackers.setdefault(key, Tracker(self._ids))
            seen[key] = tracker.follow(found, clock, confidence if key[0] is None else key[0], key[1])
        causes, crossings, shown = {}, [], next(iter(seen.values()))[0]
        for name, key in tracking.items():
            rule, (tracked, tracks) = self.rules[name], seen[key]
            if isinstance(rule, Present):
                causes[name, rule.kind] = self._timers[name].cause(rule, tracked, size, clock, confidence)
            elif isinstance(rule, Crossing):
                if name not in self._lines or self._lines[name][0] != rule:
                    self._lines[name] = rule, LineCounter(rule)
                for track, label, way in self._lines[name][1].update(tracks, size):
                    details = {
                        "label": label,
                        "direction": way,
                        "track": shown.tracks[tracked.tracks.index(track)],
                    }
                    crossings.append(Change(name, CROSSING, True, f"{label}, {way}", details))
        return Followed(shown[shown.scores > self.least(confidence)], causes, crossings)

    def disarm(self, name: str) -> list[Change]:
        """Ends a rule's incidents and forgets them, so that a lasting cause raises a new one later."""
        if not isinstance(rule := self.rules[name], AlarmRule):
            return []
        self._incidents |= {
            (name, kind): Incidents(name, kind, rule.after, rule.clear_after) for kind in rule.alarms
        }
        return [Change(name, kind, False, "disarmed") for kind in rule.alarms]

    def interrupt(self, outage: bool = False) -> None:
        """Frames were lost. After an `outage`, a cause that was building up starts again too."""
        for incidents in self._incidents.values():
            for debounce in incidents.debounces():
                debounce.forget() if outage else debounce.interrupt()
