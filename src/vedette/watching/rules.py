"""From a frame's detections to the causes of alarms."""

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


def points(xyxy: np.ndarray, rule: Rule) -> np.ndarray:
    """(n, 2): the point that stands for each box."""
    middles: np.ndarray = centres(xyxy)
    return np.stack([middles[..., 0], xyxy[..., 3]], axis=-1) if rule.point == "bottom" else middles


def labelled(found: Detections, labels: list[str] | None) -> Detections:
    return found if labels is None else found[np.array([label in labels for label in found.labels], bool)]


def distinct(found: Detections) -> Detections:
    """One box per object. Suppression works within each class, so an object may come under two."""
    best_first = found[np.argsort(-found.scores, kind="stable")]
    return best_first[unrivalled(best_first.xyxy, _SAME_OBJECT)]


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


def _reason(rule: Rule, found: Detections) -> str:
    seen = sorted(set(found.labels))
    chosen = (text for label, text in rule.reasons.items() if label in seen)
    return next(chosen, rule.reason or ", ".join(seen))


def kinds(rule: Rule) -> tuple[str, ...]:
    """The alarms that a rule can raise."""
    return {"normal": ("abnormal", NOTHING_SEEN), "present": ("present",)}.get(rule.kind, ())


def causes(rule: Rule, found: Detections, size: Size) -> dict[str, Cause]:
    """What one frame's distinct objects say about each of a rule's alarms."""
    inside = _in_zone(labelled(found, rule.present or rule.labels), rule, size)
    if rule.normal:
        seen = set(inside.labels)
        # An empty frame does not show that a bad state has ended.
        wrong = seen not in map(set, rule.normal) if seen else None
        return {
            "abnormal": Cause(wrong, _reason(rule, inside)),
            NOTHING_SEEN: Cause(not seen, "nothing seen"),
        }
    if rule.near:
        inside = _near(inside, labelled(found, rule.near), rule.within * size[0])
    return {"present": Cause(len(inside) >= rule.count, _reason(rule, inside))}
