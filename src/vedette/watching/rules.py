"""From a frame's detections to the causes of alarms."""

from collections.abc import Collection
from dataclasses import dataclass

import cv2
import numpy as np

from vedette.core.boxes import centres, unrivalled
from vedette.core.detections import Detections
from vedette.core.letterbox import Size
from vedette.watching.site import Rule

NOTHING_SEEN = "nothing-seen"
_SAME_OBJECT = 0.7  # the IoU above which boxes of different classes are two guesses at one object


@dataclass(frozen=True)
class Cause:
    shows: bool | None  # None: this frame says nothing either way
    reason: str = ""
    parts: frozenset[str] = frozenset()  # of the reason: its labels, or the whole text if the rule gives one
    count: int = 0  # the objects that a `present` rule found


def points(xyxy: np.ndarray, rule: Rule) -> np.ndarray:
    """(n, 2): the point that stands for each box."""
    middles: np.ndarray = centres(xyxy)
    return np.stack([middles[..., 0], xyxy[..., 3]], axis=-1) if rule.point == "bottom" else middles


def labelled(found: Detections, labels: list[str] | None) -> Detections:
    return found if labels is None else found[np.array([label in labels for label in found.labels], bool)]


def distinct(found: Detections, preferred: Collection[str] = ()) -> Detections:
    """One box per object: of a preferred label if it has one, and otherwise its best.

    Suppression works within each class, so an object may come under two.
    """
    if len(found) < 2:
        return found
    ranked = found[np.lexsort((-found.scores, np.isin(found.labels, list(preferred), invert=True)))]
    return ranked[unrivalled(ranked.xyxy, _SAME_OBJECT)]


def _in_zone(found: Detections, rule: Rule, size: Size) -> Detections:
    if not rule.zone:
        return found
    outline = np.array(rule.zone, np.float32)
    places = (points(found.xyxy, rule) / size).tolist()
    return found[np.array([cv2.pointPolygonTest(outline, place, False) >= 0 for place in places], bool)]


def _near(found: Detections, others: Detections, reach: float) -> Detections:
    """Those whose box comes within `reach` pixels of another object's."""
    a, b = found.xyxy[:, None], others.xyxy
    gaps = np.linalg.norm(np.maximum(a[..., :2] - b[:, 2:], b[:, :2] - a[..., 2:]).clip(min=0), axis=-1)
    itself = (a == b).all(axis=-1) & (found.class_ids[:, None] == others.class_ids)
    return found[((gaps <= reach) & ~itself).any(axis=1)]


def _cause(shows: bool | None, rule: Rule, found: Detections, count: int = 0) -> Cause:
    seen = sorted(set(found.labels))
    text = next((text for label, text in rule.reasons.items() if label in seen), rule.reason)
    return Cause(shows, text or ", ".join(seen), frozenset([text] if text else seen), count)


def kinds(rule: Rule) -> tuple[str, ...]:
    """The alarms that a rule can raise."""
    return {"normal": ("abnormal", NOTHING_SEEN), "present": ("present",)}.get(rule.kind, ())


def causes(rule: Rule, found: Detections, size: Size) -> dict[str, Cause]:
    """Whether a frame's detections violate a rule, for each kind of alarm that the rule can raise."""
    # Labels are chosen first, so that a class that the rule ignores cannot suppress one that it names.
    inside = distinct(_in_zone(labelled(found, rule.present or rule.labels), rule, size))
    if rule.normal:
        seen = set(inside.labels)
        # An empty frame does not show that a bad state has ended.
        wrong = seen not in map(set, rule.normal) if seen else None
        return {"abnormal": _cause(wrong, rule, inside), NOTHING_SEEN: Cause(not seen, "nothing seen")}
    if rule.near:
        # An object with a label of each list is one object if the lists share a label, and otherwise two.
        shared = (
            [*rule.near, *(rule.present or ())] if set(rule.near) & set(rule.present or ()) else rule.near
        )
        inside = _near(inside, labelled(distinct(labelled(found, shared)), rule.near), rule.within * size[0])
    return {"present": _cause(len(inside) >= rule.count, rule, inside, len(inside))}
