"""From a segmenter's mask to single craters: touching ones are split, and each one's rim is fitted."""

import cv2
import numpy as np

from vedette.core.box_coder import logit, sigmoid
from vedette.core.boxes import not_overlapped
from vedette.core.detections import Detections
from vedette.core.masks import Prediction, regions

_SMALLEST = 1.5  # pixels of radius
_APART = 0.8  # of a circle's radius: how far from its centre another's must lie
_FRESH = (
    0.3  # the share of a further circle that no earlier one may cover, or it is only a ridge between them
)
_MOST = 200  # circles in one region


def _seeds(depth: np.ndarray) -> np.ndarray:
    """(n, 3) x, y and radius of the largest circles that fit in a region, from its distance transform."""
    y, x = np.nonzero((depth >= cv2.dilate(depth, np.ones((3, 3), np.uint8))) & (depth >= _SMALLEST))
    peaks = np.column_stack([x, y, depth[y, x]])[np.argsort(-depth[y, x], kind="stable")]
    covered, seeds = np.zeros(depth.shape, np.uint8), list[tuple[float, ...]]()
    while len(peaks) and len(seeds) < _MOST:
        (x, y, radius), peaks = peaks[0], peaks[1:]
        reach = int(0.7 * radius)
        core = covered[
            max(int(y) - reach, 0) : int(y) + reach + 1, max(int(x) - reach, 0) : int(x) + reach + 1
        ]
        if 1 - core.mean() >= _FRESH:
            seeds.append((x, y, radius))
            cv2.circle(covered, (int(x), int(y)), round(radius), 1, -1)
            peaks = peaks[np.hypot(peaks[:, 0] - x, peaks[:, 1] - y) > _APART * radius]
    return np.array(seeds).reshape(-1, 3)


def _fit(rim: np.ndarray, seed: np.ndarray) -> np.ndarray:
    """The least-squares circle through a rim's pixels, unless they are too few to improve on the seed."""
    if len(rim) < 6:
        return seed
    offsets = rim - seed[:2]
    terms = np.column_stack([2 * offsets, np.ones(len(rim))])
    *shift, rest = np.linalg.lstsq(terms, (offsets**2).sum(axis=1), rcond=None)[0]
    radius = np.sqrt(max(rest + np.dot(shift, shift), 0)) + 0.5  # the rim's pixels are inside the edge
    return (
        np.array([*(seed[:2] + shift), radius])
        if np.hypot(*shift) < seed[2] and radius < 2 * seed[2]
        else seed
    )


def _circles(inside: np.ndarray, corner: np.ndarray, picture: np.ndarray) -> np.ndarray:
    """The squares round one region's circles, in picture pixels. `inside` is cropped from `corner` on."""
    padded = np.pad(inside, 1).view(np.uint8)
    seeds = _seeds(cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_PRECISE))
    if not len(seeds):
        return np.empty((0, 4))
    seeds[:, :2] += corner - 1
    rim = (
        np.concatenate(cv2.findContours(padded, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0])[:, 0]
        + corner
        - 1
    )
    rim = rim[((rim > 0) & (rim < picture - 1)).all(axis=1)]  # the picture's edge is no rim
    gaps = np.linalg.norm(rim[:, None] - seeds[:, :2], axis=2) - seeds[:, 2]
    owners = np.where(
        gaps.min(axis=1, initial=np.inf) < seeds[gaps.argmin(axis=1), 2], gaps.argmin(axis=1), -1
    )
    fitted = np.array([_fit(rim[owners == index], seed) for index, seed in enumerate(seeds)])
    centres, radii = fitted[:, :2] + 0.5, fitted[:, 2:]
    squares = np.hstack([centres - radii, centres + radii])
    # A crater that an edge has cut has several seeds, whose arcs lead to one circle.
    return np.asarray(squares[not_overlapped(squares, 0.5)])


def craters(found: Prediction) -> Detections:
    """A detector's boxes as they are, or a square round each circle in a segmenter's mask."""
    if isinstance(found, Detections):
        return found
    (values, logits), rows = found.likeliest(), [np.empty((0, 6))]
    for value in found.values:
        numbers, xyxy, _ = regions((logits > logit(found.confidence)) & (values == value))
        for number, (left, top, right, bottom) in enumerate(xyxy.astype(int), 1):
            inside = numbers[top:bottom, left:right] == number
            squares = _circles(inside, np.array([left, top]), np.array(found.size))
            score = sigmoid(logits[top:bottom, left:right][inside].mean())
            rows.append(np.column_stack([squares, np.full((len(squares), 2), [score, value - 1])]))
    table = np.concatenate(rows).astype(np.float32)
    return Detections(table[:, :4], table[:, 4], table[:, 5].astype(int), found.classes)
