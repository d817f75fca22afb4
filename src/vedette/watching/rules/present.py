"""`present`: an alarm when enough objects have one of the labels."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from vedette.core.detections import Detections
from vedette.core.letterbox import Size
from vedette.watching.config.fields import Names, Seconds, Share
from vedette.watching.rules.base import ANY, AlarmRule, Cause, distinct, labelled


def _near(found: Detections, others: Detections, reach: float) -> Detections:
    """Those whose box comes within `reach` pixels of another object's."""
    a, b = found.xyxy[:, None], others.xyxy
    gaps = np.linalg.norm(np.maximum(a[..., :2] - b[:, 2:], b[:, :2] - a[..., 2:]).clip(min=0), axis=-1)
    itself = (a == b).all(axis=-1) & (found.class_ids[:, None] == others.class_ids)
    return found[((gaps <= reach) & ~itself).any(axis=1)]


class Present(AlarmRule):
    kind, alarms = "present", ("present",)

    present: Names
    count: int = Field(1, ge=1)
    near: Names | None = None
    within: Share = 0.1
    dwell: Seconds = 0.0

    @model_validator(mode="after")
    def _within_needs_near(self) -> Self:
        if "within" in self.model_fields_set and not self.near:
            raise ValueError("`within` needs `near`")
        return self

    def needed(self, classes: Sequence[str]) -> Sequence[str]:
        return classes if ANY in self.present else [*self.present, *(self.near or ())]

    def named_labels(self) -> Iterator[tuple[str, str]]:
        yield from (("present", label) for label in self.present if label != ANY)
        yield from (("near", label) for label in self.near or ())
        yield from super().named_labels()

    @property
    def tracked_labels(self) -> tuple[str, ...]:
        return tuple(self.present)

    def inside(self, found: Detections, size: Size) -> Detections:
        """The objects that count towards the rule."""
        inside = self.considered(found, self.present, size)
        if self.near:
            # An object with a label of each list is one object if the lists share a label, and otherwise two.
            shared = [*self.near, *self.present] if set(self.near) & set(self.present) else self.near
            others = labelled(distinct(labelled(found, shared)), self.near)
            inside = _near(inside, others, self.within * size[0])
        return inside

    def causes(self, found: Detections, size: Size) -> dict[str, Cause]:
        inside = self.inside(found, size)
        return {"present": self.cause(len(inside) >= self.count, inside, len(inside))}
