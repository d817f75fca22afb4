"""`normal`: an alarm when the set of labels in view is none of the listed sets."""

from collections.abc import Iterator, Sequence
from typing import Annotated

from pydantic import Field

from vedette.core.detections import Detections
from vedette.core.letterbox import Size
from vedette.watching.config.fields import Names
from vedette.watching.rules.base import AlarmRule, Cause

NOTHING_SEEN = "nothing-seen"


class Normal(AlarmRule):
    kind, alarms = "normal", ("abnormal", NOTHING_SEEN)

    normal: Annotated[list[Names], Field(min_length=1)]
    labels: Names | None = None

    def needed(self, classes: Sequence[str]) -> Sequence[str]:
        return self.labels or classes  # its hazards go unnamed

    def named_labels(self) -> Iterator[tuple[str, str]]:
        yield from (("normal", label) for labels in self.normal for label in labels)
        yield from (("labels", label) for label in self.labels or ())
        yield from super().named_labels()

    def causes(self, found: Detections, size: Size) -> dict[str, Cause]:
        seen = set((inside := self.considered(found, self.labels, size)).labels)
        # An empty frame does not show that a bad state has ended.
        wrong = seen not in map(set, self.normal) if seen else None
        empty = Cause(not seen, "nothing seen", by_absence=True)
        return {"abnormal": self.cause(wrong, inside), NOTHING_SEEN: empty}
