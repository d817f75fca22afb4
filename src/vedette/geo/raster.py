"""Any raster that rasterio opens, read by window."""

import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import rasterio
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from vedette.core.contrast import as_grey
from vedette.core.letterbox import Size
from vedette.geo.georeference import Georeference, Plane
from vedette.media.images import HUGE, as_rgb, data_limits, is_data, stretched, value_range
from vedette.utils.errors import Unreadable, VedetteError
from vedette.utils.files import exists, for_gdal

Bounds = tuple[float, float, float, float]  # left, top, right and bottom, in the raster's pixels
_CACHE = 400 * 2**20  # bytes; GDAL would take a twentieth of the machine's memory
_MOST_SQUEEZE = 3  # a pixel is taken to be at most 2**3 times as long as it is wide
_PROBES, _PROBE = 8, 256  # windows along each side, and their size, from which the value range is judged


class Raster:
    def __init__(self, source: Any, path: Path) -> None:
        self._source, self.path, self._lock = source, path, threading.Lock()
        self.size: Size = source.width, source.height
        self.crs, self.transform = source.crs, source.transform
        crs = pyproj.CRS(source.crs.to_wkt()) if source.crs and not source.transform.is_identity else None
        self.ground = Georeference(crs, source.transform, source.width) if crs and crs.ellipsoid else Plane()
        self.deep = source.dtypes[0] != "uint8" and source.colorinterp[0] != ColorInterp.palette
        self._bands = [1, 2, 3] if source.count in (3, 4) else [1]
        self._masked = MaskFlags.all_valid not in source.mask_flag_enums[0]
        self._palette = None
        if source.colorinterp[0] == ColorInterp.palette:
            self._palette = np.array(
                [colour[:3] for _, colour in sorted(source.colormap(1).items())], np.uint8
            )

    def _stored(self, bounds: Bounds, size: Size) -> tuple[np.ndarray, np.ndarray]:
        how = Resampling.average if self._palette is None else Resampling.nearest
        part = {
            "window": Window(bounds[0], bounds[1], bounds[2] - bounds[0], bounds[3] - bounds[1]),
            "resampling": how,
        }
        try:
            with self._lock:
                values = self._source.read(self._bands, out_shape=(len(self._bands), *size[::-1]), **part)
                masks = (
                    self._source.read_masks(self._bands, out_shape=values.shape, **part)
                    if self._masked
                    else None
                )
        except RasterioError as error:
            raise Unreadable(self.path, f"damaged or cut short ({error.__cause__ or error})") from error
        valid = np.ones(size[::-1], bool) if masks is None else masks.any(axis=0)
        if values.dtype.kind == "f":
            valid &= is_data(values, (-HUGE, HUGE)).all(axis=0)
        values = np.moveaxis(values, 0, -1)
        return values if self._palette is None else self._palette[values[..., 0]], valid

    @cached_property
    def _sample(self) -> np.ndarray:
        """(n, 1 or 3) pixels from all over the raster."""
        width, height = (min(side, _PROBE) for side in self.size)
        starts = (
            np.linspace(0, side - part, min(_PROBES, -(-side // part))).astype(int)
            for side, part in zip(self.size, (width, height), strict=True)
        )
        probes = [self._stored((x, y, x + width, y + height), (width, height)) for x, y in product(*starts)]
        if sum(valid.sum() for _, valid in probes) < _PROBE**2:  # mostly no-data, so look everywhere
            probes.append(
                self._stored((0, 0, *self.size), (min(self.size[0], 2048), min(self.size[1], 2048)))
            )
        return np.concatenate([values[valid] for values, valid in probes])

    @cached_property
    def _limits(self) -> tuple[float, float]:
        return data_limits(self._sample)

    @cached_property
    def range(self) -> tuple[float, float]:
        """The values that `read` gives as 0 and 255: one stretch, so that every window is seen alike."""
        return value_range(self._sample) if self.deep else (0, 255)

    @cached_property
    def black(self) -> float:
        """The grey value of unlit ground, taken to be the darkest that there is."""
        data = self._sample[is_data(self._sample, self._limits).all(axis=1)] if self.deep else self._sample
        return float(np.percentile(as_grey(data[None]), 0.01)) if len(data) else 0.0

    def as_bytes(self, values: np.ndarray) -> np.ndarray:
        return stretched(values, *self.range) if self.deep else values

    def read(self, bounds: Bounds, size: Size) -> tuple[np.ndarray, np.ndarray]:
        """Like `values`, in uint8."""
        values, valid = self.values(bounds, size)
        return self.as_bytes(values), valid

    def values(self, bounds: Bounds, size: Size) -> tuple[np.ndarray, np.ndarray]:
        """(h, w, 1 or 3) pixels in the raster's own type, scaled to `size`, and (h, w) whether each is data.

        Past the left or right edge, the window goes on from the other side.
        """
        left, top, right, bottom = bounds
        width, pixel = self.size[0], (right - left) / size[0]
        if left < -pixel or right > width + pixel:
            edge = 0 if left < -pixel else width
            columns = min(max(round((edge - left) / pixel), 1), size[0] - 1)
            first, second = (width, 0) if edge == 0 else (0, -width)
            parts = (
                self.values((left + first, top, edge + first, bottom), (columns, size[1])),
                self.values((edge + second, top, right + second, bottom), (size[0] - columns, size[1])),
            )
            return np.hstack([part[0] for part in parts]), np.hstack([part[1] for part in parts])
        values, valid = self._stored((max(left, 0), top, min(right, width), min(bottom, self.size[1])), size)
        return values, valid & is_data(values, self._limits).all(axis=2) if self.deep else valid

    def squeezes(self, rows: np.ndarray) -> np.ndarray:
        """(n, 2): by how much to shrink x and y at these rows for circles on the ground to look round.

        It goes in steps of √2, so that many rows share one.
        """
        sides = self.ground.pixel_sides(np.full(len(rows), self.size[0] / 2), rows)
        with np.errstate(divide="ignore", invalid="ignore"):
            steps = (
                np.nan_to_num(2 * np.log2(sides[:, 1] / sides[:, 0]))
                .round()
                .clip(-2 * _MOST_SQUEEZE, 2 * _MOST_SQUEEZE)
            )
        return np.asarray(math.sqrt(2) ** np.column_stack([steps, -steps]).clip(min=0))


def filled(pixels: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """As RGB, with no-data in the mean grey, lest a network take its edge for a rim."""
    if valid.any() and not valid.all():
        pixels = np.where(valid[..., None], pixels, np.uint8(pixels[valid].mean()))
    return as_rgb(pixels)


def masked(values: np.ndarray, valid: np.ndarray, fill: float = np.nan) -> np.ndarray:
    """As (h, w) float32 grey, with no-data as `fill`."""
    grey = as_grey(values)
    grey[~valid] = fill
    return grey


@contextmanager
def gdal() -> Iterator[None]:
    """Bounds its memory, and lets plain images pass in silence."""
    with rasterio.Env(GDAL_CACHEMAX=_CACHE), warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        yield


@contextmanager
def open_raster(path: Path) -> Iterator[Raster]:
    if not (exists(path) and path.is_file()):
        raise VedetteError(f"{path} is not a file.")
    with gdal():
        try:
            source = rasterio.open(for_gdal(path))
        except RasterioError as error:
            raise Unreadable(path, "not a raster or an image, or damaged") from error
        with source:
            if not source.count or "complex" in source.dtypes[0]:
                raise VedetteError(f"{path} holds no picture. Convert the band that you want to a GeoTIFF.")
            yield Raster(source, path)
