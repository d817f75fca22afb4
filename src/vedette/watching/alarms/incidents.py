"""Dividing one rule's violations into incidents."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from vedette.watching.alarms.debounce import Debounce
from vedette.watching.rules.base import Cause

CROSSING = "crossing"


@dataclass(frozen=True)
class Change:
    """An incident begins, or with `active` false, the cause of all of a rule's incidents has gone."""

    rule: str
    kind: str
    active: bool
    reason: str = ""
    details: dict[str, Any] = field(default_factory=dict)
    if_acknowledged: bool = False  # it matters only if the rule's open alarms have been acknowledged
    earlier: bool = False  # it shows in the frame before this one


class Incidents:
    """One begins when the rule is violated, when the reason gains a part, and when one more object comes.

    Each of these must last the rule's on delay, and can happen again once it has been gone for the off delay.
    """

    def __init__(self, rule: str, kind: str, after: float, clear_after: float) -> None:
        self._key, self._violation = (rule, kind), Debounce(after, clear_after)
        self._parts: dict[str, Debounce] = defaultdict(lambda: Debounce(after, clear_after))
        self._counts: dict[int, Debounce] = defaultdict(lambda: Debounce(after, clear_after))
        self._previous = Cause(None)

    def debounces(self) -> list[Debounce]:
        return [self._violation, *self._parts.values(), *self._counts.values()]

    @property
    def imminent(self) -> bool:
        return any(one.imminent for one in (self._violation, *self._parts.values()))

    def is_new(self, cause: Cause) -> bool:
        """Whether this cause would start an on delay."""
        return bool(cause.shows) and (self._violation.idle or any(self._parts[p].idle for p in cause.parts))

    def cover(self, cause: Cause) -> None:
        """Takes all of this cause as reported by an open alarm."""
        self._violation.activate()
        for part in cause.parts:
            self._parts[part].activate()
        for count in range(1, cause.count + 1):
            self._counts[count].activate()

    def update(self, cause: Cause, clock: float, unseen: float = 0.0) -> Change | None:
        def risen[T](table: dict[T, Debounce], present: Collection[T]) -> set[T]:
            present, absent = present if cause.shows else (), None if cause.shows is None else False
            changed = [
                k for k in {*table, *present} if table[k].update(clock, k in present or absent, unseen)
            ]
            return {key for key in changed if table[key].active}

        previous, self._previous = self._previous, cause
        changed = self._violation.update(clock, cause.shows, unseen)
        parts, counts = risen(self._parts, cause.parts), risen(self._counts, range(1, cause.count + 1))
        if not self._violation.active:
            if changed:
                self._parts.clear()
                self._counts.clear()
            return Change(*self._key, False, "cleared") if changed else None
        if not (changed or parts or counts):
            return None
        earlier = not (cause.shows and parts <= cause.parts and max(counts, default=0) <= cause.count)
        self.cover(shown := previous if earlier else cause)
        details = {"count": shown.count} if shown.count else {}
        return Change(*self._key, True, shown.reason, details, not (changed or parts), earlier)
