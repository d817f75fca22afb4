"""A first pass over the raster: which ground is known, its area, and a half-size copy for coarse levels."""

import io
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import rasterio
from rasterio.enums import Resampling
from rasterio.windows import Window

from vedette.geo.raster import Raster, masked
from vedette.surveying.area import Inside
from vedette.surveying.readable import FAINTEST, deep_shadow, unreadable
from vedette.utils import files
from vedette.utils.threads import cores, parallel_map

_FINE_CELLS, _MOST_CELLS, _USUAL_CELL = 2**20, 2**24, 8
_WINDOW, _MARGIN = 2048, 64  # what is read at a time, and around it for context
_STRIP_CELLS = 2**18


def cell_side(size: tuple[int, int]) -> int:
    """Pixels per cell of the hazard map: finer on a small raster, and coarser to bound memory."""
    fine, bounded = (
        2 ** max(0, math.ceil(math.log2(math.prod(size) / most) / 2)) for most in (_FINE_CELLS, _MOST_CELLS)
    )
    return int(max(min(fine, _USUAL_CELL), bounded))


def strips(shape: tuple[int, ...], cell: int) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """A few rows of cells at a time, with their centres' x and y in the raster's pixels."""
    height = max(1, _STRIP_CELLS // shape[1])
    for top in range(0, shape[0], height):
        rows = slice(top, min(top + height, shape[0]))
        x, y = np.meshgrid(np.arange(shape[1]) + 0.5, np.arange(rows.start, rows.stop) + 0.5)
        yield rows, x * cell, y * cell


@dataclass(frozen=True)
class Terrain:
    """Each array has a value per cell."""

    cell: int
    grey: np.ndarray  # uint8
    surveyed: np.ndarray  # bool: it has data and lies in the area
    known: (
        np.ndarray
    )  # bool: it lies in the area, and no pixel of it is no-data, unreadable or in deep shadow
    area: float  # of the data within the area, in the ground's unit squared

    def save(self, file: Path) -> None:
        np.savez(content := io.BytesIO(), **vars(self))
        files.write(file, content.getvalue())

    @classmethod
    def load(cls, file: Path) -> Terrain:
        with np.load(file) as stored:
            return cls(**{name: value if value.ndim else value.item() for name, value in stored.items()})


def _cells(values: np.ndarray, cell: int) -> np.ndarray:
    """The mean of each cell, as float32, with zeros beyond the edge."""
    height, width = (-(-side // cell) for side in values.shape[:2])
    padded = cv2.copyMakeBorder(
        values, 0, height * cell - len(values), 0, width * cell - values.shape[1], cv2.BORDER_CONSTANT
    )
    return cv2.resize(padded.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA)


def _least(values: np.ndarray, cell: int) -> np.ndarray:
    return cv2.erode(values, np.ones((cell, cell), np.uint8), anchor=(0, 0))[::cell, ::cell]


def _halved(pixels: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """(bands, h, w). No-data is 0 in uint8, and NaN in float32."""
    half = -(-pixels.shape[1] // 2), -(-len(pixels) // 2)
    shrunk = np.moveaxis(np.atleast_3d(cv2.resize(pixels, half, interpolation=cv2.INTER_AREA)), -1, 0)
    whole = _least(valid.view(np.uint8), 2)
    return np.maximum(shrunk, 1) * whole if pixels.dtype == np.uint8 else np.where(whole, shrunk, np.nan)


def scan(
    raster: Raster,
    inside: Inside | None,
    shadow: int | None,
    normalises: bool,
    copy: Path | None,
    update: Callable[[float], None],
) -> Terrain:
    """Ground is judged and copied as the model sees it: at full depth if it `normalises`, else in 8 bits."""
    cell, (width, height) = cell_side(raster.size), raster.size
    shape, side = (-(-height // cell), -(-width // cell)), max(_WINDOW, cell)
    grey, clear, share = (np.zeros(shape, np.uint8) for _ in range(3))
    corners = list(product(range(0, height, side), range(0, width, side)))
    low, high = raster.range
    black = raster.black if normalises else max(0, (raster.black - low) * 255 / (high - low or 1))

    def look(corner: tuple[int, int]) -> np.ndarray | None:
        top, left = corner
        start = np.maximum((left - _MARGIN, top - _MARGIN), 0)
        end = np.minimum((left + side + _MARGIN, top + side + _MARGIN), raster.size)
        values, valid = raster.values((*start.tolist(), *end.tolist()), tuple((end - start).tolist()))
        pixels = raster.as_bytes(values)
        levels = masked(pixels, valid, 0)
        seen = masked(values, valid, 0) if normalises and raster.deep else levels
        poor = deep_shadow(seen, valid, black) if shadow is None else levels <= shadow
        poor |= unreadable(seen, valid, 0 if normalises else FAINTEST) | ~valid

        own = np.s_[top - start[1] : top - start[1] + side, left - start[0] : left - start[0] + side]
        place = np.s_[top // cell : (top + side) // cell, left // cell : (left + side) // cell]
        filled = _cells(valid[own].view(np.uint8), cell)
        share[place], clear[place] = np.ceil(255 * filled - 1e-3), _least((~poor[own]).view(np.uint8), cell)
        grey[place] = (_cells(levels[own], cell) / filled.clip(min=1e-6)).round().clip(0, 255)
        return _halved((seen if normalises else pixels)[own], valid[own]) if copy else None

    with ExitStack() as stack:
        out = None
        for done, ((top, left), shrunk) in enumerate(
            zip(corners, parallel_map(look, corners, cores(), 1), strict=True)
        ):
            if copy and shrunk is not None:
                form = {
                    "width": -(-width // 2),
                    "height": -(-height // 2),
                    "count": len(shrunk),
                    "dtype": shrunk.dtype,
                    "nodata": np.nan if normalises else 0,
                }
                out = out or stack.enter_context(
                    rasterio.open(copy, "w", "GTiff", **form, tiled=True, bigtiff="if_safer")
                )
                out.write(shrunk, window=Window(left // 2, top // 2, shrunk.shape[2], shrunk.shape[1]))
            update(done / len(corners))
        if out:
            out.build_overviews(
                [2**n for n in range(1, 20) if max(raster.size) >> n > 256], Resampling.average
            )

    def measure(strip: tuple[slice, np.ndarray, np.ndarray]) -> float:
        rows, x, y = strip
        # Areas change slowly, so one cell in a few is measured.
        few = max(1, min(shape) // 256)
        areas = raster.ground.pixel_area(
            np.minimum(x[:, ::few], width - 0.5), np.minimum(y[:, ::few], height - 0.5)
        )
        areas = areas.repeat(few, axis=1)[:, : shape[1]]
        share[rows] *= np.isfinite(areas) & (inside(x, y) if inside else True)
        return float(np.nansum(areas * share[rows])) * cell**2 / 255

    area = sum(parallel_map(measure, strips(shape, cell), cores(), 1))
    return Terrain(cell, grey, share > 0, (share > 0) & (clear > 0), area)
