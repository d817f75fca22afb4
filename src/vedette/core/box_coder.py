"""Box coders: how a detector's output rows encode boxes and scores, for NumPy and torch alike.

Rows run through the levels from fine to coarse, and through each level's cells row by row. They are decoded
outside the exported graph because INT8 and bfloat16 cannot hold pixel coordinates.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from types import ModuleType
from typing import ClassVar

import numpy as np

from vedette.core.boxes import Array
from vedette.core.card import Card
from vedette.core.letterbox import Size

# Distances in strides: fine near zero, coarse far away, and a little below zero so that a cell beside a
# tiny box can still describe it. Stored models depend on these values.
BINS = np.sinh(np.linspace(-0.5, 3.7, 16)).astype(np.float32)
ANCHORS_PER_CELL = 3


def sigmoid(logits: Array, xp: ModuleType = np) -> Array:
    return 1 / (1 + xp.exp(-logits.clip(min=-80)))


def logit(probability: float) -> float:
    probability = min(max(probability, 1e-9), 1 - 1e-9)
    return math.log(probability / (1 - probability))


@lru_cache(maxsize=16)
def _grid(size: Size, strides: tuple[int, ...], anchors: tuple[tuple[float, float], ...] = ()) -> np.ndarray:
    levels = []
    for stride, sides in zip(strides, np.reshape(anchors, (len(strides), -1, 2)), strict=True):
        y, x = np.mgrid[: size[1] // stride, : size[0] // stride].reshape(2, -1)
        cells = np.stack([x + 0.5, y + 0.5, np.ones_like(x)], axis=1) * stride
        if anchors:
            cells = np.hstack([cells.repeat(len(sides), axis=0), np.tile(sides, (len(cells), 1))])
        levels.append(cells)
    return np.concatenate(levels).astype(np.float32)


@dataclass(frozen=True)
class BinnedCoder:
    """A row per cell: logits over `BINS` for the left, top, right and bottom sides, then one per class."""

    strides: tuple[int, ...]
    lead: ClassVar[int] = 4 * len(BINS)  # channels before the classes
    per_cell: ClassVar[int] = 1

    def grid(self, size: Size) -> np.ndarray:
        """(rows, 3) float32: each cell's centre x and y in input pixels, and its stride."""
        return _grid(size, self.strides)

    def boxes(self, rows: Array, cells: Array, xp: ModuleType = np) -> Array:
        """(n, 4) boxes in input pixels from n output rows and their n rows of the grid."""
        logits = rows[:, : self.lead].reshape(-1, 4, len(BINS))
        weights = xp.exp(logits - xp.amax(logits, -1)[..., None])
        bins = BINS if xp is np else rows.new_tensor(BINS)
        distances = (weights * bins).sum(-1) / weights.sum(-1) * cells[:, 2:]
        return xp.concatenate([cells[:, :2] - distances[:, :2], cells[:, :2] + distances[:, 2:]], axis=1)

    def scores(self, rows: Array, xp: ModuleType = np) -> Array:
        """(..., classes) from 0 to 1."""
        return sigmoid(rows[..., self.lead :], xp)

    def promising(self, output: np.ndarray, floor: float) -> np.ndarray:
        """The indices of all rows that could score above `floor`, found cheaply."""
        above = np.flatnonzero(output[:, self.lead :] > logit(floor))
        return np.unique(above // (output.shape[1] - self.lead))


@dataclass(frozen=True)
class AnchoredCoder:
    """A row per anchor of each cell: logits of x, y, width, height and objectness, then one per class."""

    strides: tuple[int, ...]
    anchors: tuple[tuple[float, float], ...]
    lead: ClassVar[int] = 5
    per_cell: ClassVar[int] = ANCHORS_PER_CELL

    def grid(self, size: Size) -> np.ndarray:
        """(rows, 5) float32: as for `Binned`, then the anchor's width and height."""
        return _grid(size, self.strides, self.anchors)

    def boxes(self, rows: Array, cells: Array, xp: ModuleType = np) -> Array:
        doubled = 2 * sigmoid(rows[:, :4], xp)
        centres = cells[:, :2] + (doubled[:, :2] - 1) * cells[:, 2:3]
        halves = doubled[:, 2:] ** 2 * cells[:, 3:] / 2
        return xp.concatenate([centres - halves, centres + halves], axis=1)

    def scores(self, rows: Array, xp: ModuleType = np) -> Array:
        return sigmoid(rows[..., 4:5], xp) * sigmoid(rows[..., self.lead :], xp)

    def promising(self, output: np.ndarray, floor: float) -> np.ndarray:
        return np.flatnonzero(output[:, 4] > logit(floor))


BoxCoder = BinnedCoder | AnchoredCoder


def box_coder(card: Card) -> BoxCoder:
    return (
        AnchoredCoder(card.strides, card.anchors) if card.decoder == "anchored" else BinnedCoder(card.strides)
    )


def shapes_of(card: Card) -> list[list[int]]:
    """Of the exported graph's input and output."""
    (width, height), coder = card.size, box_coder(card)
    rows = coder.per_cell * sum((width // stride) * (height // stride) for stride in card.strides)
    output = (
        [len(card.classes), height, width]
        if card.decoder == "mask"
        else [rows, coder.lead + len(card.classes)]
    )
    return [[1, height, width, 3], [1, *output]]
