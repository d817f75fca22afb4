"""What all rules share: their common keys, and choosing the detections that they consider."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import cv2
import numpy as np
from pydantic import Field, model_validator

from vedette.core.boxes import area, centres
from vedette.core.detections import Detections, distinct_rows
from vedette.core.letterbox import Size
from vedette.watching.config.fields import Name, Point, Schedule, Seconds, Section, Share, Zone

ANY = "*"  # in `present`, every class of the model


@dataclass(frozen=True)
class Cause:
    """Whether one frame violates a rule."""

    shows: bool | None  # None: the frame is no evidence either way
    reason: str = ""
    parts: frozenset[str] = frozenset()  # of the reason: its labels, or the whole text if the rule gives one
    count: int = 0  # the objects that a `present` rule found
    by_absence: bool = False  # it rests on what was not found, so a poor picture cannot show it


def labelled(found: Detections, labels: list[str] | None) -> Detections:
    if labels is None or ANY in labels:
        return found
    return found[np.array([label in labels for label in found.labels], bool)]


def distinct(found: Detections) -> Detections:
    """One box per object."""
    return found[distinct_rows(found)] if len(found) > 1 else found


def _within(points: np.ndarray, zone: list[Point]) -> np.ndarray:
    outline = np.array(zone, np.float32)
    return np.array([cv2.pointPolygonTest(outline, at, False) >= 0 for at in points.tolist()], bool)


class Rule(Section):
    """Its fields are its keys in the site file."""

    kind: ClassVar[str]  # the key that selects it
    alarms: ClassVar[tuple[str, ...]] = ()  # the kinds of alarm that it can raise
    shape_key: ClassVar[str]  # the key whose points can be drawn on the page

    point: Literal["centre", "bottom"] = "centre"
    schedule: Schedule | None = None
    conf: Share | None = None
    min_size: Share = 0.0
    max_size: Share = 1.0
    ignore: list[Zone] = Field(default_factory=list, max_length=50)

    @model_validator(mode="after")
    def _sizes_in_order(self) -> Self:
        if self.min_size >= self.max_size:
            raise ValueError("`min_size` must be under `max_size`, or the rule could see nothing")
        return self

    @property
    def tracked_labels(self) -> tuple[str, ...]:
        """The classes that an object is followed as, if it has boxes of several."""
        return ()

    def threshold(self, confidence: float) -> float:
        return confidence if self.conf is None else self.conf

    def admits(self, xyxy: np.ndarray, size: Size) -> np.ndarray:
        """(n,) bool: which boxes have a size within the limits, and lie in no ignored area."""
        sizes = np.sqrt(area(xyxy) / (size[0] * size[1])).clip(max=1)
        admitted = (sizes >= self.min_size) & (sizes <= self.max_size)
        for zone in self.ignore:
            admitted &= ~_within(self.points(xyxy) / size, zone)
        return np.asarray(admitted)

    def admitted(self, found: Detections, size: Size, confidence: float) -> Detections:
        return found[(found.scores > self.threshold(confidence)) & self.admits(found.xyxy, size)]

    @property
    def shape(self) -> list[Point]:
        return getattr(self, self.shape_key) or []

    def points(self, xyxy: np.ndarray) -> np.ndarray:
        """(..., 2): the point that stands for each box."""
        middles: np.ndarray = centres(xyxy)
        return np.stack([middles[..., 0], xyxy[..., 3]], axis=-1) if self.point == "bottom" else middles

    def needed(self, classes: Sequence[str]) -> Sequence[str]:
        """Those of a model's classes that the rule depends on."""
        raise NotImplementedError

    def named_labels(self) -> Iterator[tuple[str, str]]:
        """Each label that the rule mentions, after the key that it stands under."""
        raise NotImplementedError

    def causes(self, found: Detections, size: Size) -> dict[str, Cause]:
        """Whether a frame's detections violate the rule, for each of its `alarms`."""
        return {}


class AlarmRule(Rule):
    """A rule whose violations start and end alarms."""

    shape_key = "zone"

    zone: Zone | None = None
    reasons: dict[Name, Name] = Field(default_factory=dict)
    reason: Name | None = None
    after: Seconds = 0.5
    clear_after: Seconds = 3.0
    latch: bool = False

    def named_labels(self) -> Iterator[tuple[str, str]]:
        return (("reasons", label) for label in self.reasons)

    def considered(self, found: Detections, labels: list[str] | None, size: Size) -> Detections:
        """The distinct objects with these labels in the zone.

        Labels are chosen first, so that a class that the rule ignores cannot suppress one that it names.
        """
        found = labelled(found, labels)
        if self.zone:
            found = found[_within(self.points(found.xyxy) / size, self.zone)]
        return distinct(found)

    def cause(self, shows: bool | None, found: Detections, count: int = 0) -> Cause:
        seen = sorted(set(found.labels))
        text = next((text for label, text in self.reasons.items() if label in seen), self.reason)
        return Cause(shows, text or ", ".join(seen), frozenset([text] if text else seen), count)
