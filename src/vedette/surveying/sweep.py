"""Running a model over every block, and keeping each result, so that a killed survey goes on."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from vedette.core.boxes import centres
from vedette.core.detections import Detections
from vedette.geo.raster import Raster, open_raster
from vedette.runtime.model import Model
from vedette.runtime.tiles import join
from vedette.surveying.blocks import Block, Outcome, examine
from vedette.surveying.terrain import Terrain
from vedette.utils.threads import parallel_map


def touching(blocks: Sequence[Block], terrain: Terrain) -> list[Block]:
    """Those that hold any surveyed ground."""

    def touches(block: Block) -> bool:
        left, top, right, bottom = np.maximum(block.in_raster(block.window), 0).astype(int) // terrain.cell
        return bool(terrain.surveyed[top : bottom + 1, left : right + 1].any())

    return list(filter(touches, blocks))


def sweep(
    model: Model,
    raster: Raster,
    copy: Path,
    blocks: Sequence[Block],
    confidence: float,
    work: Path,
    update: Callable[[float], None],
) -> Detections:
    """All that is found, each once, in the raster's pixels. `copy` is the raster at half size."""
    with ExitStack() as stack:
        half = stack.enter_context(open_raster(copy)) if any(block.level for block in blocks) else raster

        def run(block: Block) -> Detections:
            if (file := work / f"{block.name}.npz").exists():
                return Outcome.load(file, model.card.classes).found
            source = half if block.level else raster
            bounds = np.multiply(
                block.in_raster(block.window), np.tile(np.divide(source.size, raster.size), 2)
            )
            read = source.values if model.card.normalises else source.read
            pixels, valid = read(tuple(bounds.tolist()), block.size)
            outcome = model.delegate(examine, block, pixels, valid, confidence)
            outcome.save(file)
            return outcome.found

        parts, done = [], np.cumsum([np.prod(block.size) for block in blocks])
        for so_far, found in zip(done, parallel_map(run, blocks, model.workers, 1), strict=True):
            parts.append(found)
            update(so_far / done[-1])
    if raster.ground.wraps:  # a crater on the edge may be seen from both sides, so both go to one
        turn = np.array([raster.size[0], 0] * 2)
        parts = [replace(one, xyxy=one.xyxy - turn * (one.xyxy[:, 2:3] > turn[0])) for one in parts]
    found = join(parts)
    if raster.ground.wraps:
        found = replace(found, xyxy=found.xyxy + turn * (centres(found.xyxy)[:, :1] < 0))
    return found
