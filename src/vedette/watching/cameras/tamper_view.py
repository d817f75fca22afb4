"""Tamper detection: whether a fixed camera still points where it did.

The reference is a running mean of the picture's edges, divided by their local strength so that light does not
matter. Its landmarks are the cells that usually match it, which leaves out water, sky and traffic.
"""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from vedette.watching.cameras.tamper_visibility import cell_means

_CELL = 16  # side in thumbnail pixels
_INNER = slice(1, -1)  # rows of cells without the usual captions, which turn with the camera
_MATCH = 0.5  # correlation at which a cell shows what the reference does
_LANDMARK = 0.65  # a landmark's usual correlation
_DISTINCT = 0.1  # by which a faint view's correlation exceeds that of chance
_FEWEST = 6  # landmarks that make a view recognisable
_ANCHORS = 4  # landmarks that show the camera to be in place, whatever the others do
_DISPLACED = 4.0  # thumbnail pixels, 2.5% of the width; less is wind shake
_STEP = 0.5  # seconds between updates of the reference
_SUDDEN = 0.6  # seconds within which no ship can hide a view
_MEMORY = 60.0  # seconds over which the reference follows a view that matches it
_HIDDEN_MEMORY = 900.0  # and one that something hides


@dataclass
class Background:
    """What is known of a camera's view."""

    edges: np.ndarray  # (h, w) float32
    usual: np.ndarray  # each cell's mean correlation with `edges`
    age: float = 0.0  # seconds of pictures in it
    moved: bool = False
    chance: float = 0.0  # the share of landmarks that match although the camera has moved

    @classmethod
    def of(cls, band: np.ndarray) -> Self:
        return cls(_edges(band), np.zeros_like(_means(band)))

    @property
    def landmarks(self) -> np.ndarray:
        return self.usual > _LANDMARK


def _edges(band: np.ndarray) -> np.ndarray:
    return band / (cv2.blur(np.abs(band), (9, 9)) + 0.1)


def _means(image: np.ndarray) -> np.ndarray:
    return cell_means(image, _CELL)


def _correlation(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Per cell and without its sign, since infrared light can swap which side of an edge is brighter."""
    return np.abs(_means(one * other)) / np.sqrt(_means(one * one) * _means(other * other) + 1e-4)


def _share(landmarks: np.ndarray, matched: np.ndarray) -> float:
    """Of the landmarks that match: of all, or of the inner ones if that is less."""
    inner = matched[_INNER][landmarks[_INNER]]
    return min(float(matched[landmarks].mean()), float(inner.mean()) if len(inner) >= _FEWEST else 1)


def _shift(reference: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The translation with the highest cross-correlation, as an affine matrix."""
    product = cv2.mulSpectrums(cv2.dft(edges), cv2.dft(reference), 0, conjB=True)
    peak = np.array(cv2.minMaxLoc(cv2.idft(product, flags=cv2.DFT_REAL_OUTPUT))[3])
    size = np.array(edges.shape[::-1])
    return np.column_stack([np.eye(2), (peak + size // 2) % size - size // 2])


def _motions(reference: np.ndarray, edges: np.ndarray, cells: np.ndarray) -> Iterator[np.ndarray]:
    """Affine matrices that may take the chosen cells of the reference to the picture, the cheapest first."""
    yield _shift(reference * cells.repeat(_CELL, 0).repeat(_CELL, 1), edges)
    points = (np.argwhere(cells)[:, ::-1] * _CELL + _CELL / 2).astype(np.float32)
    before, after = (cv2.convertScaleAbs(image, alpha=30, beta=128) for image in (reference, edges))
    ends, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, points, points.copy(), winSize=(15, 15), maxLevel=2
    )
    if (tracked := found.ravel() > 0).sum() >= 3:
        matrix, _ = cv2.estimateAffinePartial2D(
            points[tracked], ends[tracked], ransacReprojThreshold=1.5, maxIters=100
        )
        if matrix is not None:
            yield matrix


def _register(background: Background, edges: np.ndarray, matched: np.ndarray) -> tuple[np.ndarray, float]:
    """The picture laid over the reference, and the mean distance in pixels by which that moved it.

    A motion counts only if it brings back landmarks all across the picture, which a moving object does not.
    """
    landmarks, (height, width) = background.landmarks, edges.shape
    missing = landmarks & ~matched
    best, least = (edges, 0.0), max(3, 0.08 * landmarks.sum())
    for matrix in _motions(background.edges, edges, missing) if missing.sum() > least else ():
        laid = cv2.warpAffine(edges, matrix, (width, height), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        again = _correlation(laid, background.edges) > _LANDMARK
        gained = np.argwhere(missing & again)
        gain = len(gained) - (landmarks & matched & ~again)[_INNER].sum() / 2
        if gain > least and len(gained) > 0.3 * missing.sum() and np.ptp(gained[:, 1]) >= 4:
            points = np.argwhere(np.ones_like(landmarks))[:, ::-1] * _CELL + _CELL / 2
            steps = points @ matrix[:, :2].T + matrix[:, 2] - points
            best, least = (laid, float(np.hypot(*steps.T).mean())), gain
            if len(gained) > 0.7 * missing.sum():
                break
    return best


def _is_anchored(background: Background, edges: np.ndarray, laid: np.ndarray) -> bool:
    """Whether enough landmarks are exactly where they were, so that whatever else moves is not the camera.

    A straight edge does not count, since it matches after a turn along it. Nor do captions, nor the centre of
    a roll or a zoom, which also matches in the picture as `_register` has `laid` it.
    """
    correlation = _correlation(edges, background.edges)
    anchors = (background.landmarks & (correlation > _LANDMARK))[_INNER]
    others = [np.roll(edges, step, (0, 1)) for step in ((0, 6), (6, 0), (4, 4), (4, -4))]
    for other in others if laid is edges else [laid, *others]:
        if anchors.sum() >= _ANCHORS:
            anchors &= (_correlation(other, background.edges) < correlation - 0.25)[_INNER]
    return bool(anchors.sum() >= _ANCHORS and anchors.any(axis=1).sum() > 1)


def _is_in_place(background: Background, edges: np.ndarray) -> bool:
    """Whether the landmarks, however faint, fit clearly better where they were than anywhere nearby.

    Noise and changes of exposure spoil a plain view's match, but leave its peak. The median ignores captions.
    """
    landmarks, far = background.landmarks, int(2 * _DISPLACED)

    def fit(right: int, down: int) -> float:
        moved = np.roll(edges, (-down, -right), (0, 1))
        return float(np.median(_correlation(moved, background.edges)[landmarks]))

    right, down = _shift(background.edges, edges)[:, 2].astype(int).tolist()
    chance = max(fit(right + x, down + y) for x, y in ((far, 0), (-far, 0), (0, far), (0, -far)))
    return math.hypot(right, down) < _DISPLACED and fit(right, down) > chance + _DISTINCT


class ViewCheck:
    def __init__(self, expected: bool = True) -> None:
        """If the view is `expected`, a first picture that does not show it counts as a sudden change."""
        self._expected = expected
        self._shares: deque[tuple[float, float]] = deque()  # clock, and the share of landmarks that matched
        self._learned = self.seen = -math.inf

    def _learn(self, known: Background, edges: np.ndarray, clock: float, hidden: bool = False) -> None:
        if (seconds := clock - self._learned) < _STEP:
            return
        first, self._learned, seconds = seconds == math.inf, clock, min(seconds, 1)
        if not first:
            known.age += seconds
            span = _HIDDEN_MEMORY if hidden else min(known.age, _MEMORY)
            known.usual += (_correlation(edges, known.edges) - known.usual) * (seconds / span)
            known.edges += (edges - known.edges) * (seconds / (span + seconds))

    def _fell_suddenly(self, share: float, clock: float) -> bool:
        if not self._shares:  # clouds and shadows that were landmarks have gone since the last picture
            self._shares.append((clock, share))
            return self._expected and share < 0.17
        while len(self._shares) > 1 and clock - self._shares[0][0] > _SUDDEN:
            self._shares.popleft()
        before = max(earlier for _, earlier in self._shares)
        self._shares.append((clock, share))
        return share < 0.3 and before - share > 0.5

    def update(self, known: Background, band: np.ndarray, clock: float) -> None:
        """Sets `known.moved` by a band-passed thumbnail, and learns from that if the camera is in place."""
        seconds, self.seen = min(clock - self.seen, 1), clock
        edges, landmarks = _edges(band), known.landmarks
        if known.age < 1 or landmarks.sum() < _FEWEST:
            self._shares = deque([(clock, 1.0)])
            self._learn(known, edges, clock)
            return
        matched = _correlation(edges, known.edges) > _MATCH
        laid, distance = _register(known, edges, matched)
        doubted = known.moved or distance or _share(landmarks, matched) < 0.5
        anchored = doubted and _is_anchored(known, edges, laid)
        edges, distance = (edges, 0.0) if anchored else (laid, distance)
        if 0 < distance < _DISPLACED:
            matched = _correlation(edges, known.edges) > _MATCH
        share = _share(landmarks, matched)
        first, sudden = not self._shares, self._fell_suddenly(share, clock)
        if anchored:
            known.moved = False
        elif known.moved:
            known.moved = distance > 0.75 * _DISPLACED or share < min(max(known.chance + 0.25, 0.4), 0.9)
            known.chance -= max(known.chance - share, 0) * seconds / _HIDDEN_MEMORY  # as clouds drift away
        elif distance >= _DISPLACED or (sudden and not _is_in_place(known, edges)):
            known.moved, known.chance = True, share
        if not known.moved:
            if first:  # forget the landmarks that have gone, and find new ones soon
                known.usual, known.age = (
                    np.minimum(known.usual, _correlation(edges, known.edges)),
                    min(known.age, 5),
                )
            self._learn(known, edges, clock, hidden=share < 0.6)
