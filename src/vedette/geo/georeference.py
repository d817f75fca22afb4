"""Georeferences: from a raster's pixels to longitude, latitude and metres on its planet or moon.

Lengths are measured in three dimensions, so that no projection, pole or date line bends them.
"""

from typing import Any

import numpy as np
import pyproj
from affine import Affine

from vedette.core.boxes import centres


class Plane:
    """The ground of a picture with no georeference. Its unit is the pixel."""

    unit = "px"
    wraps = False  # whether its left and right edges are one meridian

    def xyz(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """(..., 3) places of pixel coordinates; NaN off the body."""
        return np.stack(np.broadcast_arrays(x, y, 0.0), axis=-1).astype(float)

    def along(self, chords: np.ndarray) -> np.ndarray:
        """Distances over the ground, from straight ones."""
        return chords

    def _steps(self, x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
        """Where one pixel across, and one down, lead."""
        return [
            50 * (self.xyz(x + dx, y + dy) - self.xyz(x - dx, y - dy)) for dx, dy in ((0.01, 0), (0, 0.01))
        ]

    def pixel_sides(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """(..., 2): the ground that a pixel covers, across and down."""
        return np.stack([np.linalg.norm(step, axis=-1) for step in self._steps(x, y)], axis=-1)

    def pixel_area(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        across, down = self._steps(x, y)
        return np.asarray(np.linalg.norm(np.cross(across, down), axis=-1))

    def diameters(self, xyxy: np.ndarray) -> np.ndarray:
        """The mean of each box's width and height on the ground."""
        return np.asarray(((xyxy[:, 2:] - xyxy[:, :2]) * self.pixel_sides(*centres(xyxy).T)).mean(axis=1))


class Graticule:
    """Between a coordinate system's x and y and degrees east and north, as GDAL and QGIS place them.

    PROJ would put latitude first in some planets' systems, though x is the longitude in every file.
    """

    def __init__(self, crs: pyproj.CRS) -> None:
        assert crs.ellipsoid
        self.crs = pyproj.crs.GeographicCRS(name=f"{crs.ellipsoid.name}, degrees east", datum=crs.datum)
        self.projection = None
        if crs.is_projected or crs.is_derived:
            self.projection = pyproj.Transformer.from_crs(crs, self.crs, always_xy=True)
        self._unit = np.degrees(crs.axis_info[0].unit_conversion_factor)
        self._east = -1 if any(axis.direction == "west" for axis in crs.axis_info) else 1

    def degrees(self, x: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        if self.projection:
            return self.projection.transform(x, y)
        return np.multiply(x, self._east * self._unit), np.multiply(y, self._unit)

    def coordinates(self, lon: Any, lat: Any) -> tuple[np.ndarray, np.ndarray]:
        if self.projection:
            return self.projection.transform(lon, lat, direction="INVERSE")
        return np.divide(lon, self._east * self._unit), np.divide(lat, self._unit)


def _steepened(lat: np.ndarray, factor: float) -> np.ndarray:
    """Latitudes in degrees with their tangents multiplied, which leads from one kind to the other."""
    if factor == 1:
        return lat
    return np.degrees(np.arctan2(factor * np.sin(np.radians(lat)), np.cos(np.radians(lat))))


class Georeference(Plane):
    """On a flattened body, a planetographic latitude is larger than the planetocentric one of the same place.

    `lonlat` gives the kind that the raster's coordinate system names. GIS programs know only one kind, which
    they take a projection's to be; `plotted` gives what puts a point on the raster there.
    """

    unit = "m"

    def __init__(self, crs: pyproj.CRS, transform: Affine, width: int) -> None:
        assert crs.ellipsoid
        self.crs, self._transform = crs, transform
        self._axes = crs.ellipsoid.semi_major_metre, crs.ellipsoid.semi_minor_metre
        self._graticule = Graticule(crs)
        self.degrees = self._graticule.crs  # of `plotted`
        self.flattened = self._axes[0] != self._axes[1]
        base = crs.geodetic_crs or crs
        centric = "ocentric" in f"{crs.name} {base.name} {base.axis_info[0].name}".lower()
        self.latitudes = "planetocentric" if centric or not self.flattened else "planetographic"
        ratio = (self._axes[1] / self._axes[0]) ** 2 if centric else 1.0
        # What takes a plotted latitude to the raster's own, and to the planetographic one.
        self._own, self._graphic = (ratio, 1.0) if self._graticule.projection else (1.0, 1 / ratio)
        self._middle = (transform @ (width / 2, 0))[0]
        # A cylindrical map repeats at this distance, so a raster may lie past ±180°.
        east = np.array(self._graticule.coordinates([1, 2, 3, 4, 1], [0, 0, 0, 0, 60])[0])
        cylindrical = (
            np.isfinite(east).all() and np.isclose(east[0], east[4]) and not np.isclose(east[0], east[1])
        )
        self._turn = 360 * float(np.median(np.abs(np.diff(east[:4])))) if cylindrical else None
        self.wraps = bool(self._turn and abs(self._turn / abs(transform.a or 1) - width) < 0.5)

    @property
    def convention(self) -> str:
        return f"{self.latitudes} latitude and east longitude"

    def fits(self, crs: pyproj.CRS) -> bool:
        """Whether a coordinate system is one of this body."""
        return bool(crs.ellipsoid and np.isclose(crs.ellipsoid.semi_major_metre, self._axes[0], rtol=0.01))

    def plotted(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Degrees, with longitude from -180 to 180."""
        lon, lat = self._graticule.degrees(*(self._transform @ np.broadcast_arrays(x, y)))
        known = np.isfinite(lon) & (np.abs(lat) <= 90.001)
        return (np.where(known, lon, np.nan) + 180) % 360 - 180, np.where(known, lat, np.nan)

    def lonlat(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lon, lat = self.plotted(x, y)
        return lon, _steepened(lat, self._own)

    def pixels(
        self, lon: np.ndarray, lat: np.ndarray, plotted: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of `lonlat`, or of `plotted`."""
        east, north = self._graticule.coordinates(lon, _steepened(lat, 1 if plotted else 1 / self._own))
        east, north = np.where(np.isfinite(east), east, np.nan), np.where(np.isfinite(north), north, np.nan)
        if turn := self._turn:
            east = (east - self._middle + turn / 2) % turn + self._middle - turn / 2
        return ~self._transform @ (east, north)

    def xyz(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        lon, lat = self.plotted(x, y)
        lon, lat = np.radians(lon), np.radians(_steepened(lat, self._graphic))
        (major, minor), sine = self._axes, np.sin(lat)
        normal = major / np.sqrt(1 - (1 - (minor / major) ** 2) * sine**2)
        ring = normal * np.cos(lat)
        return np.stack(
            [ring * np.cos(lon), ring * np.sin(lon), normal * (minor / major) ** 2 * sine], axis=-1
        )

    def along(self, chords: np.ndarray) -> np.ndarray:
        across = 2 * self._axes[0]
        return np.where(np.isinf(chords), chords, across * np.arcsin(np.minimum(chords / across, 1)))
