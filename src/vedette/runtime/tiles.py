"""Tiled inference on large pictures, at their own scale and coarser ones.

Level `k` is the picture shrunk 2**k times. Neighbouring tiles overlap, so an object no larger than the
overlap is whole in one of them, and a larger one is left to a coarser level.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from vedette.core import boxes
from vedette.core.box_coder import logit
from vedette.core.card import Card
from vedette.core.detections import MAX_DETECTIONS, Detections
from vedette.core.letterbox import Size, resize, size_of
from vedette.core.masks import Prediction, Segmentation, regions
from vedette.runtime.decoders import decode
from vedette.runtime.preprocess import place, preprocess_tile

Run = Callable[[np.ndarray], np.ndarray]  # from a picture of the network's size to its output
_CUT = 3  # pixels from a tile's inner edge within which a box is taken to be cut by it
_SLACK = (
    0.125  # of the overlap: how far past its own part a tile still reports, as a centre may fall either side
)
_SAME = 0.5  # the IoU above which two tiles' boxes are one object


@dataclass(frozen=True)
class Tiling:
    tile: Size

    @property
    def overlap(self) -> int:
        return min(self.tile) // 4

    @property
    def step(self) -> Size:
        return self.tile[0] - self.overlap, self.tile[1] - self.overlap

    def levels(self, picture: Size, further: int = 2) -> int:
        """How many it takes for the whole picture to fit one tile, and `further` ones.

        Those bring an object that fills the picture down to the sizes that a model learns from crops.
        """
        return max(1, 1 + further + int(np.ceil(np.log2(np.divide(picture, self.tile).max()))))

    def wanted(self, xyxy: np.ndarray, level: int) -> np.ndarray:
        """Which of a level's boxes, in its own pixels, to keep: not those a finer level sees better."""
        least = max(0.75 * self.overlap / 2**level, self.overlap / 4) if level else 0
        return (xyxy[:, 2:] - xyxy[:, :2]).max(axis=1) >= least

    def windows(self, picture: Size) -> Iterator[np.ndarray]:
        """Each tile's box. The last of a row or column moves back, so that it is full."""
        starts = (
            [*range(0, length - side, step), max(length - side, 0)]
            for length, side, step in zip(picture, self.tile, self.step, strict=True)
        )
        for left, top in product(*starts):
            yield np.array(
                [left, top, min(left + self.tile[0], picture[0]), min(top + self.tile[1], picture[1])]
            )

    def owned(self, xyxy: np.ndarray, window: np.ndarray, core: np.ndarray, picture: Size) -> np.ndarray:
        """Which boxes are whole in a window and centred in its core. The picture's own edges cut nothing."""
        edges, inward = np.array([0, 0, *picture]), np.array([1, 1, -1, -1])
        whole = ((xyxy - window) * inward > _CUT) | (window == edges)
        within = (np.tile(boxes.centres(xyxy), 2) - core) * inward >= -_SLACK * self.overlap
        return np.asarray((whole & within).all(axis=1))

    def core(self, window: np.ndarray, picture: Size) -> np.ndarray:
        """The part of a tile that it sees better than its neighbours do."""
        return np.asarray(
            window + np.array([1, 1, -1, -1]) * (window != (0, 0, *picture)) * self.overlap // 2
        )


def join(parts: Sequence[Detections]) -> Detections:
    """Several tiles' or levels' boxes, best first, with each object once. Time grows only as n log n."""
    filled = [part for part in parts if len(part)]
    if len(filled) < 2:
        return (filled or parts)[0]
    from scipy.spatial import KDTree  # it takes a while to load

    found = Detections.joined(filled)
    found = found[order := np.argsort(-found.scores, kind="stable")]
    origin = np.repeat(np.arange(len(filled)), list(map(len, filled)))[order]
    centres, sides = (
        boxes.centres(found.xyxy),
        (found.xyxy[:, 2:] - found.xyxy[:, :2]).max(axis=1),
    )
    # Two boxes that overlap by half hold each other's centres.
    near = KDTree(centres).query_ball_point(centres, sides / 2, p=np.inf, return_sorted=False)
    a, b = np.repeat(np.arange(len(near)), list(map(len, near))), np.concatenate(near).astype(int)
    rivals = (a < b) & (origin[a] != origin[b]) & (found.class_ids[a] == found.class_ids[b])
    rivals[rivals] = boxes.iou(found.xyxy[a[rivals]], found.xyxy[b[rivals]]) > _SAME
    keep = np.ones(len(found), bool)
    for better, worse in zip(a[rivals].tolist(), b[rivals].tolist(), strict=True):
        keep[worse] &= not keep[better]
    return found[keep]


def _outputs(run: Run, card: Card, image: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for window in Tiling(card.tile).windows(size_of(image)):
        yield window, run(preprocess_tile(image[window[1] : window[3], window[0] : window[2]], card))


def detect(
    run: Run, card: Card, image: np.ndarray, confidence: float, most: int = MAX_DETECTIONS
) -> Detections:
    """The objects at one level."""
    parts, tiling, picture = [], Tiling(card.tile), size_of(image)
    for window, output in _outputs(run, card, image):
        found = decode(output, card, place(card.tile, card), confidence, most).regions()
        found = replace(
            found, xyxy=boxes.clip(found.xyxy + np.tile(window[:2], 2).astype(np.float32), *window[2:])
        )
        owned = tiling.owned(found.xyxy, window, tiling.core(window, picture), picture)
        parts.append(found[owned & (boxes.area(found.xyxy) > 0)])
    return join(parts)


def segment(run: Run, card: Card, image: np.ndarray, confidence: float) -> Segmentation:
    """One level's log odds. Each tile fades out across the overlap, so no seam shows."""
    overlap = Tiling(card.tile).overlap
    across, down = (
        (np.minimum(np.arange(1, side + 1), np.arange(side, 0, -1)).clip(max=overlap) / overlap).astype(
            np.float32
        )
        ** 2
        for side in card.tile
    )
    fade = np.outer(down, across)
    planes, weights = (
        np.zeros((len(card.classes), *image.shape[:2]), np.float32),
        np.zeros(image.shape[:2], np.float32),
    )
    for (left, top, right, bottom), output in _outputs(run, card, image):
        share = fade[: bottom - top, : right - left]
        for plane, logits in zip(planes, output, strict=True):
            plane[top:bottom, left:right] += resize(logits, card.tile)[: bottom - top, : right - left] * share
        weights[top:bottom, left:right] += share
    planes /= weights
    return Segmentation(
        planes, np.arange(1, len(planes) + 1, dtype=np.uint8), size_of(image), card.classes, confidence
    )


def _add_large(fine: Segmentation, coarse: Segmentation, tile: Size) -> None:
    """Takes over the regions that are too large for a fine tile to have seen whole."""
    scale = np.divide(fine.size, coarse.size)
    for plane, own in zip(coarse.planes, fine.planes, strict=True):
        numbers, xyxy, _ = regions(plane > logit(coarse.confidence))
        if (large := ((xyxy[:, 2:] - xyxy[:, :2]) * scale > tile).any(axis=1)).any():
            kept = np.where(
                np.append(False, large)[numbers], plane, np.minimum(plane, logit(coarse.confidence) - 4)
            )
            kept = resize(kept.astype(np.float32), fine.size)
            np.maximum(own, kept, out=own, where=kept > logit(coarse.confidence))


def _pyramid(image: np.ndarray, count: int) -> Iterator[np.ndarray]:
    for _ in range(count):
        yield image
        image = resize(image, (max(1, image.shape[1] // 2), max(1, image.shape[0] // 2)))


def infer(
    run: Run, card: Card, image: np.ndarray, confidence: float, most: int = MAX_DETECTIONS
) -> Prediction:
    """A whole picture, at every level."""
    tiling, size = Tiling(card.tile), size_of(image)
    if card.decoder == "mask":
        levels = (
            segment(run, card, one, confidence) for one in _pyramid(image, tiling.levels(size, further=0))
        )
        whole = next(levels)
        for coarse in levels:
            _add_large(whole, coarse, card.tile)
        return whole
    parts = []
    for level, shrunk in enumerate(_pyramid(image, tiling.levels(size))):
        found = detect(run, card, shrunk, confidence, most)
        found, scale = found[tiling.wanted(found.xyxy, level)], np.divide(size, size_of(shrunk))
        parts.append(replace(found, xyxy=found.xyxy * np.tile(scale, 2).astype(np.float32)))
    return join(parts)
