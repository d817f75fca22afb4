"""Using time to mend a teacher's boxes: along tracks, and against a fixed camera's background."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np

from vedette.core import boxes
from vedette.core.detections import Detections
from vedette.labelling.proposals import SURE
from vedette.runtime.tracker import Track, Tracker

_TRACKED = 0.2  # the calibrated score from which a box joins a track
_LONGEST_GAP = 2  # frames that a track's box is interpolated over
_VOTERS = 2  # frames on each side that vote on a box's class
_SAME = 0.5  # the IoU above which two boxes are one object
_UNCHANGED = 0.9  # the correlation with the background from which a box shows only that
_FEWEST_FRAMES = 6  # for a background


def _added(found: Detections, xyxy: np.ndarray, score: float, class_id: int) -> Detections:
    """With this box in place of the unsure ones of its object, unless a sure one is there."""
    same = boxes.iou(found.xyxy, xyxy) > _SAME
    if (found.scores[same] > SURE).any():
        return found
    new = Detections(xyxy[None], np.array([score]), np.array([class_id]), found.classes)
    return Detections.joined([found[~same], new])


def along_tracks(frames: Sequence[Detections], times: Sequence[float]) -> list[Detections]:
    """Averages each box's score with its track's in the frames on either side, and fills short gaps.

    So a faint box between sure ones stays, and an unsure one that no neighbour repeats goes.
    """
    frames = [found[found.scores > _TRACKED] for found in frames]
    tracker, tracks = Tracker(), defaultdict[Track | None, dict[int, int]](dict)  # frame, and row in it
    for number, (found, time) in enumerate(zip(frames, times, strict=True)):
        for row, track in enumerate(tracker.assign(found, time)):
            tracks[track][number] = row
    mended = [replace(one, scores=one.scores.copy(), class_ids=one.class_ids.copy()) for one in frames]
    gaps = []
    for rows in tracks.values():
        scores = {number: float(frames[number].scores[row]) for number, row in rows.items()}
        for number, row in rows.items():
            beside = [scores.get(other, 0) for other in (number - 1, number + 1) if 0 <= other < len(frames)]
            support = (np.mean(beside) + max(beside)) / 2 if beside else scores[number]
            mended[number].scores[row] = 0.6 * scores[number] + 0.4 * support
            voters = [other for other in rows if abs(other - number) <= _VOTERS]
            ids = [frames[other].class_ids[rows[other]] for other in voters]
            mended[number].class_ids[row] = np.bincount(ids, [scores[other] for other in voters]).argmax()
        sure = [(number, one) for number, row in rows.items() if (one := mended[number][row]).scores > SURE]
        gaps += [(a, b) for a, b in pairwise(sure) if b[0] - a[0] <= _LONGEST_GAP + 1]
    for (first, a), (last, b) in gaps:
        for number in range(first + 1, last):
            xyxy = a.xyxy[0] + (b.xyxy[0] - a.xyxy[0]) * (number - first) / (last - first)
            mended[number] = _added(mended[number], xyxy, SURE + 0.05, a.class_ids[0])
    return mended


def _unchanged(grey: np.ndarray, background: np.ndarray, xyxy: np.ndarray) -> bool:
    left, top, right, bottom = xyxy.round().astype(int)
    a, b = grey[top:bottom, left:right], background[top:bottom, left:right]
    if a.size < 16 or min(a.std(), b.std()) < 1:
        return False
    return bool(cv2.matchTemplate(a, b, cv2.TM_CCOEFF_NORMED)[0, 0] > _UNCHANGED)


def against_background(
    frames: Sequence[Detections], greys: Sequence[np.ndarray], scale: float
) -> list[Detections]:
    """Decides once on each thing that never moves, such as a parked car or a post that looks like a person.

    It gets a box in every frame that shows it, or in none. `greys` are the frames, shrunk by `scale`.
    A moving camera's frames match no background, so they stay as they are.
    """
    frames = list(frames)
    if len(frames) < _FEWEST_FRAMES:
        return frames
    background = np.median(greys[:: 1 + len(greys) // 50], axis=0).astype(np.uint8)
    still = [
        np.array([_unchanged(grey, background, xyxy * scale) for xyxy in found.xyxy], bool)
        for found, grey in zip(frames, greys, strict=True)
    ]
    left = Detections.joined([found[mask] for found, mask in zip(frames, still, strict=True)])
    frames = [found[~mask] for found, mask in zip(frames, still, strict=True)]
    while len(left):
        same = boxes.iou(left.xyxy, left.xyxy[left.scores.argmax()]) > _SAME
        thing, left = left[same], left[~same]
        xyxy = np.average(thing.xyxy, axis=0, weights=thing.scores)
        shown = [number for number, grey in enumerate(greys) if _unchanged(grey, background, xyxy * scale)]
        score = min(1.0, thing.scores.sum() / max(len(shown), len(thing)))
        for number in shown:
            frames[number] = _added(
                frames[number], xyxy, score, int(np.bincount(thing.class_ids, thing.scores).argmax())
            )
    return frames
