"""Where a raster's pixels lie on its own planet or moon.

Lengths are measured in three dimensions, so that no projection, pole or date line bends them.
"""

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


class Body(Plane):
    unit = "m"

    def __init__(self, crs: pyproj.CRS, transform: Affine, width: int) -> None:
        assert crs.ellipsoid
        self.crs, self._transform = crs, transform
        self._axes = crs.ellipsoid.semi_major_metre, crs.ellipsoid.semi_minor_metre
        # Degrees east and north, whichever way the raster's own axes count.
        self.degrees = pyproj.crs.GeographicCRS(name=f"{crs.ellipsoid.name}, degrees east", datum=crs.datum)
        self._to_degrees = pyproj.Transformer.from_crs(crs, self.degrees, always_xy=True)
        self._middle = (transform @ (width / 2, 0))[0]
        # A cylindrical map repeats at this distance, so a raster may lie past ±180°.
        east = np.array(self._to_degrees.transform([1, 2, 3, 4, 1], [0, 0, 0, 0, 60], direction="INVERSE")[0])
        cylindrical = (
            np.isfinite(east).all() and np.isclose(east[0], east[4]) and not np.isclose(east[0], east[1])
        )
        self._turn = 360 * float(np.median(np.abs(np.diff(east[:4])))) if cylindrical else None
        self.wraps = bool(self._turn and abs(self._turn / abs(transform.a or 1) - width) < 0.5)

    def lonlat(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Degrees, with longitude from -180 to 180."""
        lon, lat = self._to_degrees.transform(*(self._transform @ np.broadcast_arrays(x, y)))
        known = np.isfinite(lon) & (np.abs(lat) <= 90.001)
        return (np.where(known, lon, np.nan) + 180) % 360 - 180, np.where(known, lat, np.nan)

    def pixels(self, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        east, north = self._to_degrees.transform(lon, lat, direction="INVERSE")
        east, north = np.where(np.isfinite(east), east, np.nan), np.where(np.isfinite(north), north, np.nan)
        if turn := self._turn:
            east = (east - self._middle + turn / 2) % turn + self._middle - turn / 2
        return ~self._transform @ (east, north)

    def xyz(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        lon, lat = np.radians(self.lonlat(x, y))
        (major, minor), sine = self._axes, np.sin(lat)
        normal = major / np.sqrt(1 - (1 - (minor / major) ** 2) * sine**2)
        ring = normal * np.cos(lat)
        return np.stack(
            [ring * np.cos(lon), ring * np.sin(lon), normal * (minor / major) ** 2 * sine], axis=-1
        )

    def along(self, chords: np.ndarray) -> np.ndarray:
        across = 2 * self._axes[0]
        return np.where(np.isinf(chords), chords, across * np.arcsin(np.minimum(chords / across, 1)))
