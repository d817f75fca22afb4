"""Holding what a rule raised against the truth, and trying other settings for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from vedette.watching.replay.recording import Raised, Seen, run_rules
from vedette.watching.replay.truth import Incident
from vedette.watching.rules.base import AlarmRule, Rule

SLACK = 1.5  # seconds by which a person's time may be off
CONFIDENCES = (0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
_DELAYS = (0.25, 0.5, 2.0, 4.0)  # multiples of the rule's own
_TUNED = 0.6  # the share of the incidents that settings are chosen on
FEWEST_INCIDENTS = 6


@dataclass(frozen=True)
class Score:
    caught: list[Incident]
    missed: list[Incident]
    false: list[Raised]

    @property
    def f1(self) -> float:
        return 2 * len(self.caught) / max(2 * len(self.caught) + len(self.missed) + len(self.false), 1)

    def between(self, start: float, end: float) -> Score:
        caught, missed = (
            [one for one in kind if start <= one.start < end] for kind in (self.caught, self.missed)
        )
        return Score(caught, missed, [one for one in self.false if start <= one.time < end])

    def to_json(self, seconds: float) -> dict[str, Any]:
        counts = {"caught": len(self.caught), "missed": len(self.missed), "false": len(self.false)}
        hourly = {f"{name}_per_hour": round(3600 * n / max(seconds, 1e-3), 1) for name, n in counts.items()}
        return counts | hourly | {"f1": round(self.f1, 4)}


def _fits(incident: Incident, raised: Raised, late: float) -> bool:
    agrees = incident.direction in (None, raised.direction) and incident.label in (None, raised.label)
    return agrees and incident.start - SLACK <= raised.time <= incident.end + late + SLACK


def score(rule: Rule, truth: Sequence[Incident], raised: Sequence[Raised]) -> Score:
    """Each incident needs a start of its own, so an alarm that never ends catches only one.

    A further alarm during an incident is not false, but a further crossing is.
    """
    free, caught, missed = list(raised), list[Incident](), list[Incident]()
    for incident in sorted(truth, key=lambda one: one.end):
        late = max(rule.after - (incident.end - incident.start), 0) if isinstance(rule, AlarmRule) else 0
        if match := next((one for one in free if _fits(incident, one, late)), None):
            free.remove(match)
        (caught if match else missed).append(incident)
    if isinstance(rule, AlarmRule):
        free = [one for one in free if not any(_fits(incident, one, 0) for incident in truth)]
    return Score(caught, missed, free)


def sweep(rule: Rule, seen: Sequence[Seen], truth: Sequence[Incident], confidence: float) -> dict[str, Any]:
    """Chooses settings on the recording's first part, and scores them and the present ones on the rest."""
    starts = sorted(one.start for one in truth)
    cut = (starts[(last := int(_TUNED * len(starts))) - 1] + starts[last]) / 2
    present: dict[str, float] = {"conf": rule.threshold(confidence)}
    delays: list[dict[str, float]] = [{}]
    if isinstance(rule, AlarmRule):
        present |= {"after": rule.after, "clear_after": rule.clear_after}
        delays = [
            {"after": after, "clear_after": clear}
            for after in dict.fromkeys([rule.after, *((rule.after or 0.5) * times for times in _DELAYS)])
            for clear in dict.fromkeys([rule.clear_after, rule.clear_after / 3, rule.clear_after * 2])
        ]
    tried = []
    for conf in dict.fromkeys([present["conf"], *CONFIDENCES]):
        variants = {str(n): rule.model_copy(update={"conf": conf, **one}) for n, one in enumerate(delays)}
        raised = run_rules(seen, variants, confidence)
        for (name, variant), delay in zip(variants.items(), delays, strict=True):
            whole = score(variant, truth, [one for one in raised if one.rule == name])
            tried.append(({"conf": conf, **delay}, whole.between(0, cut), whole.between(cut, float("inf"))))

    def merit(row: tuple[dict[str, float], Score, Score]) -> tuple[float, int, float]:
        """Of equal scores, fewer misses win, and then the least change."""
        change = sum(
            abs(value - present[key]) / (value + present[key] + 1e-9) for key, value in row[0].items()
        )
        return round(row[1].f1, 3), -len(row[1].missed), -change

    (settings, _, later), rest = max(tried, key=merit), seen[-1].time - cut
    return {
        "tuned_until": round(cut, 2),
        "settings": {key: round(value, 3) for key, value in settings.items()},
        "held_out": later.to_json(rest),
        "held_out_as_it_is": tried[0][2].to_json(rest),
        "better": later.f1 > tried[0][2].f1 and len(later.missed) <= len(tried[0][2].missed),
        "tried": [row | {"f1": round(tuned.f1, 4)} for row, tuned, _ in tried],
    }
