"""Running the teachers, setting their thresholds without true labels, and fusing their boxes.

Fused scores are calibrated: `SURE` is the threshold of every class, and 1 is the score of a typical object.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.optimize import linear_sum_assignment

from vedette.core import boxes
from vedette.core.detections import MAX_DETECTIONS, Detections
from vedette.core.letterbox import size_of
from vedette.runtime import tiles
from vedette.runtime.decoders.nms import nms_with_voting

SURE = 0.5
_OVERLAP = 0.6  # the IoU above which one teacher's boxes of a class are one object
_SAME = 0.45  # likewise between teachers
_TWO_NAMES = 0.7  # and between classes
_AGREEMENT = 0.6  # the F1 between two teachers' boxes from which both count
_TILE = 0.6  # of each side, so that four overlapping tiles cover a picture
_SMALL = 0.032  # an object's size, as a share of the picture's: about a patch of a teacher's input


class Teacher(Protocol):
    name: str
    fixed_classes: bool  # they are kinds of thing, such as `car`, which come in any colour
    known: np.ndarray  # (classes,) bool: those that it can look for
    least_threshold: np.ndarray  # (classes,) the scores up to which it is only guessing

    def propose(self, image: np.ndarray) -> list[Detections]:
        """Candidate boxes in an RGB picture, down to low scores and with no suppression."""


def whole(teacher: Teacher, image: np.ndarray) -> Detections:
    found = Detections.joined(teacher.propose(image))
    found = replace(found, xyxy=boxes.clip(found.xyxy, *size_of(image)))
    found = found[(found.xyxy[:, 2:] - found.xyxy[:, :2] >= 2).all(axis=1)]
    return nms_with_voting(found, _OVERLAP, 0.0, MAX_DETECTIONS) if len(found) else found


def with_tiles(teacher: Teacher, image: np.ndarray, found: Detections) -> Detections:
    """Replaces the small boxes that were `found` in the whole picture by those of its four tiles."""
    size = size_of(image)
    tiling = tiles.Tiling((round(_TILE * size[0]), round(_TILE * size[1])))
    parts = [found[tiling.wanted(found.xyxy / 2, 1)]]
    for window in tiling.windows(size):
        part = whole(teacher, image[window[1] : window[3], window[0] : window[2]])
        part = replace(part, xyxy=part.xyxy + np.tile(window[:2], 2))
        parts.append(part[tiling.owned(part.xyxy, window, tiling.core(window, size), size)])
    return tiles.join(parts)


def otsu(scores: np.ndarray) -> float:
    """The threshold that best parts the scores into a low and a high group."""
    ordered, low = np.sort(scores), np.arange(1, len(scores))
    if not low.size:
        return 0.0
    sums, high = ordered.cumsum()[:-1], len(scores) - low
    cut = int((low * high * ((ordered.sum() - sums) / high - sums / low) ** 2).argmax())
    return float(ordered[cut : cut + 2].mean())


@dataclass(frozen=True)
class Calibration:
    """One teacher's scale for each class."""

    threshold: np.ndarray
    typical: np.ndarray  # the median score above the threshold, or 1 if there is none

    @classmethod
    def fit(cls, frames: Sequence[Detections], least: np.ndarray) -> Calibration:
        found, threshold, typical = Detections.joined(frames), least.copy(), np.ones(len(least))
        for index in np.unique(found.class_ids):
            scores = found.scores[found.class_ids == index]
            if (scores > least[index]).any():
                # Guesses too faint to be proposed count too, or a class with none would be halved.
                cut = otsu(np.append(scores, np.zeros(len(scores) // 2 + 1)))
                threshold[index] = max(least[index], cut)
                typical[index] = np.median(scores[scores > threshold[index]])
        return cls(threshold, typical)

    def __call__(self, found: Detections) -> Detections:
        threshold, typical = self.threshold[found.class_ids], self.typical[found.class_ids]
        above = SURE + (1 - SURE) * ((found.scores - threshold) / (typical - threshold)).clip(max=1)
        return replace(
            found, scores=np.where(found.scores > threshold, above, SURE * found.scores / threshold)
        )


def small_classes(frames: Sequence[Detections], sizes: Sequence[tuple[int, int]]) -> np.ndarray:
    """(classes,) bool: those with no sure box in these calibrated frames, or mostly small ones."""
    found = Detections.joined(frames)
    areas = np.repeat(np.prod(sizes, axis=1), list(map(len, frames)))
    shares = np.sqrt(boxes.area(found.xyxy) / areas)
    by_class = (shares[(found.class_ids == i) & (found.scores > SURE)] for i in range(len(found.classes)))
    return np.array([not one.size or np.median(one) < _SMALL for one in by_class])


def matches(a: Detections, b: Detections) -> tuple[np.ndarray, np.ndarray]:
    """The indices in each of the pairs that are one object. Sure boxes pair first."""
    overlap = boxes.iou(a.xyxy[:, None], b.xyxy) * (a.class_ids[:, None] == b.class_ids)
    worth = (overlap > _SAME) * overlap * a.scores[:, None] * b.scores
    rows, columns = linear_sum_assignment(worth, maximize=True)
    return rows[paired := worth[rows, columns] > 0], columns[paired]


def _sure(frames: Sequence[Detections]) -> list[Detections]:
    return [found[found.scores > SURE] for found in frames]


def _fused(a: Detections, b: Detections) -> Detections:
    rows, columns = matches(a, b)
    high, low = (pick(a.scores[rows], b.scores[columns]) for pick in (np.maximum, np.minimum))
    share = (a.scores[rows] / (high + low))[:, None]
    both = replace(
        a[rows], xyxy=share * a.xyxy[rows] + (1 - share) * b.xyxy[columns], scores=(high + low) / 2
    )
    alone = [one[np.setdiff1d(np.arange(len(one)), used)] for one, used in ((a, rows), (b, columns))]
    return Detections.joined([both, *(replace(one, scores=one.scores / 2) for one in alone)])


def _fused_class(a: list[Detections], b: list[Detections]) -> list[Detections]:
    """Two teachers' frames of one class. If they disagree, one is blind to it, so the other counts alone."""
    counts = [sum(map(len, _sure(frames))) for frames in (a, b)]
    agreed = sum(len(matches(x, y)[0]) for x, y in zip(_sure(a), _sure(b), strict=True))
    if 2 * agreed <= _AGREEMENT * sum(counts):
        return a if counts[0] >= counts[1] else b
    return list(map(_fused, a, b, strict=True))


def fuse(by_teacher: Sequence[Sequence[Detections]]) -> list[Detections]:
    """Each frame's boxes, best first and with one class each, from the teachers' calibrated ones."""
    by_class = []
    for index in range(len(by_teacher[0][0].classes)):
        first, *others = ([found[found.class_ids == index] for found in frames] for frames in by_teacher)
        for other in others:
            first = _fused_class(first, other)
        by_class.append(first)
    joined = (Detections.joined(parts) for parts in zip(*by_class, strict=True))
    ranked = (found[np.argsort(-found.scores, kind="stable")] for found in joined)
    return [found[boxes.not_overlapped(found.xyxy, _TWO_NAMES)] for found in ranked]


def calibrated(teachers: Sequence[Teacher], raw: Sequence[Sequence[Detections]]) -> list[Detections]:
    """Each frame's fused boxes. `raw` has its boxes by teacher, from which the thresholds are set."""
    by_teacher = list(zip(*raw, strict=True))
    scales = (Calibration.fit(f, one.least_threshold) for f, one in zip(by_teacher, teachers, strict=True))
    return fuse([list(map(scale, f)) for scale, f in zip(scales, by_teacher, strict=True)])


def doubt(found: Detections) -> float:
    """About how many of a frame's calibrated boxes could be either an object or none."""
    return round(float(((1 - np.abs(found.scores / SURE - 1)).clip(0) ** 2).sum()), 2)
