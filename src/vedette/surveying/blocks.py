"""The raster as blocks of tiles, each a job whose result can be kept.

A sheet is the raster at one level, squeezed so that craters look round in a band of its rows.
"""

import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, product
from pathlib import Path

import numpy as np

from vedette.core import boxes
from vedette.core.card import Card
from vedette.core.detections import Detections
from vedette.core.letterbox import Size
from vedette.core.masks import IGNORED
from vedette.geo.raster import Bounds, Raster, filled, masked
from vedette.media.mask_images import decode_mask, encode_mask
from vedette.runtime import tiles
from vedette.runtime.model import Model
from vedette.runtime.tiles import Tiling
from vedette.surveying.circles import craters
from vedette.utils import files

_SIDE = 2600  # about the pixels along a block's side
_ROWS = 64  # pixels in which the squeeze stays the same


@dataclass(frozen=True)
class Block:
    """Boxes are in the sheet's pixels."""

    level: int
    sheet: Size
    scale: tuple[float, float]  # the raster's pixels per pixel of the sheet
    rows: tuple[int, int]  # the band of the raster in which this sheet is the one to use
    window: tuple[int, int, int, int]  # what is read
    core: tuple[int, int, int, int]  # what it answers for

    @property
    def name(self) -> str:
        return "-".join(map(str, (self.level, self.rows[0], *self.core[:2])))

    @property
    def size(self) -> Size:
        return self.window[2] - self.window[0], self.window[3] - self.window[1]

    def in_raster(self, xyxy: tuple[int, ...]) -> Bounds:
        left, top, right, bottom = np.multiply(xyxy, self.scale * 2).tolist()
        return left, top, right, bottom


def _spans(
    length: int, step: int, overlap: int, margin: int, wraps: bool
) -> Iterator[tuple[int, int, int, int]]:
    """Along one axis: where each window starts and ends, and its core. Windows keep to the grid of tiles."""
    stride = step * max(1, _SIDE // step)
    starts = range(0, max(length - overlap - step, 1), stride)
    for start in starts:
        first, last = start == 0, start == starts[-1]
        before = start - (max(margin, step) if first and wraps else 0 if first else margin)
        after = (
            length + (max(margin, step) if wraps else 0)
            if last
            else min(start + stride + overlap + margin, length)
        )
        yield (
            before,
            after,
            0 if first else start + overlap // 2,
            length if last else start + stride + overlap // 2,
        )


def plan(raster: Raster, card: Card, levels: int) -> list[Block]:
    tiling, blocks, (width, height) = Tiling(card.tile), [], raster.size
    tops = np.arange(0, height, min(_ROWS, max(1, height // 64)))
    squeezes = raster.squeezes((tops + np.append(tops[1:], height)) / 2)
    bands = [
        (squeeze, [row for row, _ in rows])
        for squeeze, rows in groupby(enumerate(map(tuple, squeezes)), lambda row: row[1])
    ]
    for level, (squeeze, rows) in product(range(levels), bands):
        band = int(tops[rows[0]]), int(np.append(tops, height)[rows[-1] + 1])
        sheet = max(1, round(width / squeeze[0] / 2**level)), max(1, round(height / squeeze[1] / 2**level))
        scale = width / sheet[0], height / sheet[1]
        # A mask blends in the tiles on both sides of a seam, so its blocks take in one more all round.
        across, down = (
            list(_spans(length, step, tiling.overlap, step * (card.task == "segment"), wraps))
            for length, step, wraps in zip(
                sheet, tiling.step, (raster.ground.wraps and sheet[0] > tiling.step[0], False), strict=True
            )
        )
        first, last = int(band[0] / scale[1]), int(np.ceil(band[1] / scale[1]))
        for (top, bottom, own_top, own_bottom), (left, right, own_left, own_right) in product(down, across):
            if own_bottom > first and own_top < last:
                # Whole rows of tiles that lie outside the band are spared.
                top += max(0, (first - top) // tiling.step[1] - 1) * tiling.step[1]
                bottom -= max(0, (bottom - last - tiling.overlap) // tiling.step[1] - 1) * tiling.step[1]
                core = own_left, max(own_top, first), own_right, min(own_bottom, last)
                blocks.append(Block(level, sheet, scale, band, (left, top, right, bottom), core))
    return blocks


@dataclass(frozen=True)
class Outcome:
    found: Detections  # in the raster's pixels
    png: bytes = b""  # a segmenter's mask of the core, at level 0

    @property
    def mask(self) -> np.ndarray:
        return decode_mask(self.png)

    def save(self, file: Path) -> None:
        found, content = self.found, io.BytesIO()
        np.savez(
            content,
            xyxy=found.xyxy,
            scores=found.scores,
            ids=found.class_ids,
            png=np.frombuffer(self.png, np.uint8),
        )
        files.write(file, content.getvalue())

    @classmethod
    def load(cls, file: Path, classes: tuple[str, ...]) -> Outcome:
        with np.load(file) as stored:
            return cls(
                Detections(stored["xyxy"], stored["scores"], stored["ids"], classes), stored["png"].tobytes()
            )


def examine(model: Model, block: Block, pixels: np.ndarray, valid: np.ndarray, confidence: float) -> Outcome:
    """The job, which may run on another machine. `pixels` are uint8 unless the model normalises."""
    card, tiling, png = model.card, Tiling(model.card.tile), b""
    run, image, corner = (
        partial(model.engine.run, shared=True),
        (masked if card.normalises else filled)(pixels, valid),
        np.tile(block.window[:2], 2),
    )
    if card.task == "segment":
        whole = tiles.segment(run, card, image, confidence)
        found = craters(whole)
        if not block.level:
            left, top, right, bottom = block.core - corner
            png = encode_mask(np.where(valid, whole.mask, np.uint8(IGNORED))[top:bottom, left:right])
    else:
        found = tiles.detect(run, card, image, confidence)
    x, y = np.clip(boxes.centres(found.xyxy), 0, np.subtract(block.size, 1)).astype(int).T
    found = replace(found, xyxy=found.xyxy.astype(float) + corner)
    keep = (
        valid[y, x]
        & tiling.wanted(found.xyxy, block.level)
        & tiling.owned(found.xyxy, np.array(block.window), np.array(block.core), block.sheet)
    )
    return Outcome(replace(found, xyxy=found.xyxy * (block.scale * 2))[keep], png)
