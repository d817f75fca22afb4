"""Rasters with craters of known size, and models that see them exactly, so only the geometry is on trial."""

import cv2
import numpy as np
import pyproj
import rasterio
from affine import Affine

from vedette.core.box_coder import box_coder
from vedette.core.card import Card
from vedette.runtime.model import Model

RADIUS = 1737400.0
MOON = f"+R={RADIUS} +no_defs"
DEGREES = f"+proj=longlat {MOON}"
GROUND, LARGE, SMALL = 100, 180, 250  # grey levels
TILE = (128, 128)


def _logit(share):
    return np.log(share / (1 - share))


class _Exact:
    name = "exact"

    def __init__(self, card):
        self.card, self.calls = card, 0

    def run(self, image, shared=False):
        self.calls += 1
        grey = image[..., 0]
        if self.card.task == "segment":
            return (grey[None] - np.float32(GROUND + LARGE) / 2) / 5
        grid = box_coder(self.card).grid(TILE)
        output = np.full((len(grid), 6), -20, np.float32)
        for slot, level in enumerate(((GROUND + LARGE) / 2, (LARGE + SMALL) / 2)):
            # Like a network, it also reports what a tile's edge has cut.
            for left, top, width, height, _ in cv2.connectedComponentsWithStats(
                (grey > level).view(np.uint8)
            )[2][1:]:
                x, y = left + width / 2, top + height / 2
                row = (int(y // 8) * 16 + int(x // 8)) * 3 + slot
                shares = [
                    *((np.array([x, y]) - grid[row, :2]) / 8 + 1) / 2,
                    *np.sqrt(np.array([width, height]) / 64) / 2,
                ]
                output[row] = [*_logit(np.array(shares)), 9 if min(width, height) > 2 else -20, 9]
        return output


def exact(task):
    shape = {"strides": (8,), "decoder": "anchored", "anchors": ((64, 64),) * 3}
    shape = {"strides": (1,), "decoder": "mask"} if task == "segment" else shape
    card = Card(
        "exact",
        {},
        ("crater",),
        TILE,
        task=task,
        tiled=True,
        confidence=0.5,
        scores={"reliable_from_px": 6},
        **shape,
    )
    return Model(_Exact(card))


def discs(size, circles):
    """Rows of x, y and diameter. One inside an earlier one is brighter."""
    image, (y, x) = np.full(size[::-1], GROUND, np.uint8), np.mgrid[: size[1], : size[0]] + 0.5
    for cx, cy, diameter in circles:
        image[np.hypot(x - cx, y - cy) < diameter / 2] = LARGE if image[int(cy), int(cx)] == GROUND else SMALL
    return image


def texture(size):
    """From 0 to 24 grey levels: what makes ground readable, and is too faint for the exact models."""
    random = np.random.default_rng(0)
    rough = sum(cv2.GaussianBlur(random.normal(0, 4 * n, size[::-1]), (0, 0), n) for n in (1, 2, 4))
    rough += random.uniform(-3, 3, rough.shape)
    return (12 + rough).clip(0, 24).astype(np.uint8)


def lonlat(crs, transform, x, y):
    crs = pyproj.CRS(crs)
    return pyproj.Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True).transform(*(transform @ (x, y)))


def kilometres(crs, lon, lat, to_lon, to_lat):
    return (
        pyproj.CRS(crs)
        .get_geod()
        .inv(*(np.array(one, float) for one in np.broadcast_arrays(lon, lat, to_lon, to_lat)))[2]
        / 1000
    )


def craters(crs, transform, size, listed):
    """Rows of longitude, latitude and diameter in km, as true circles on the body."""
    y, x = np.mgrid[: size[1], : size[0]] + 0.5
    places, image = lonlat(crs, transform, x, y), np.full(size[::-1], GROUND, np.uint8)
    for lon, lat, km in listed:
        image[kilometres(crs, *places, lon, lat) < km / 2] = LARGE
    return image + texture(size)


def write(path, image, crs=None, transform=None, nodata=None):
    place = {"crs": crs, "transform": transform or Affine.scale(2, -2), "nodata": nodata}
    with rasterio.open(
        path, "w", "GTiff", image.shape[1], image.shape[0], 1, dtype=image.dtype, **place
    ) as out:
        out.write(image, 1)
    return path


def shaded(size, circles, seed=0):
    """Bowls with raised rims on rough ground, lit from the left, for a real model."""
    random, (y, x) = np.random.default_rng(seed), np.mgrid[: size[1], : size[0]] + 0.5
    heights = sum(cv2.GaussianBlur(random.normal(0, 0.05 * n**2, size[::-1]), (0, 0), n) for n in (1, 3, 8))
    for cx, cy, diameter in circles:
        r = np.hypot(x - cx, y - cy) / (diameter / 2)
        heights += diameter * np.where(r < 1, 0.14 * r**2 - 0.11, 0.03 / np.maximum(r, 1) ** 3)
    return (85 + 130 * np.gradient(heights, axis=1)).clip(12, 255).astype(np.uint8)
