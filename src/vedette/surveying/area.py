"""`--area`: the polygon to survey."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyproj
import shapely

from vedette.geo.georeference import Georeference, Graticule, Plane
from vedette.geo.vectors import read_layer
from vedette.utils.documents import read_text
from vedette.utils.errors import VedetteError

Inside = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from pixel coordinates to whether they are in it


def _shapes(written: str) -> tuple[np.ndarray, pyproj.CRS | None]:
    if Path(written).is_file():
        if Path(written).suffix.lower() not in (".wkt", ".txt"):
            return read_layer(Path(written))[:2]
        written = read_text(Path(written))
    if written.lstrip()[:1].isalpha():
        return np.array([shapely.from_wkt(written)]), None
    corners = np.array(written.replace(",", " ").split(), float).reshape(-1, 2)
    return np.array([shapely.box(*corners.ravel()) if len(corners) == 2 else shapely.Polygon(corners)]), None


def _unwrapped(ring: shapely.LinearRing) -> shapely.Polygon:
    """A step of over 180° of longitude goes the short way, across ±180°, unless it is the whole 360°."""
    lon, lat = shapely.get_coordinates(ring).T
    steps = np.diff(lon)
    steps -= 360 * np.sign(steps) * ((abs(steps) > 180) & (abs(steps) < 360))
    lon = lon[0] + np.append(0, steps.cumsum())
    if abs(lon[-1] - lon[0]) > 180:  # it goes round a pole
        lon, lat = np.append(lon, [lon[-1], lon[0]]), np.append(lat, [np.copysign(90, lat.mean())] * 2)
    return shapely.make_valid(shapely.Polygon(np.column_stack([lon, lat])))


def read_area(written: str, ground: Plane) -> tuple[Inside, str]:
    """The test, and a text that changes when the area does."""
    try:
        shapes, crs = _shapes(written)
        polygons = [
            one for one in shapely.get_parts(shapes) if one.geom_type == "Polygon" and not one.is_empty
        ]
        if not polygons:
            raise ValueError("it has no polygon")
        if isinstance(ground, Georeference) and not (crs and crs.is_projected):
            if np.abs(shapely.get_coordinates(polygons)[:, 1]).max() > 90:
                raise ValueError("a latitude is beyond 90°")
            polygons = [
                _unwrapped(one.exterior).difference(shapely.union_all(list(map(_unwrapped, one.interiors))))
                for one in polygons
            ]
        shapely.prepare(whole := shapely.union_all(shapely.make_valid(polygons)))
    except (ValueError, shapely.errors.ShapelyError) as error:
        raise VedetteError(
            f"--area will not do ({error}). Give a GeoPackage, shapefile or GeoJSON, WKT, or corners as "
            '"lon,lat lon,lat lon,lat".'
        ) from error
    # GeoJSON claims to be on Earth whatever it holds, so only a layer on this body is taken at its word.
    on_body = (
        isinstance(ground, Georeference) and crs and crs.ellipsoid and (crs.is_projected or ground.fits(crs))
    )
    layer = Graticule(crs) if crs and on_body else None

    def inside(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        if not isinstance(ground, Georeference):
            return np.asarray(shapely.contains_xy(whole, x, y))
        east, north = layer.coordinates(*ground.plotted(x, y)) if layer else ground.lonlat(x, y)
        places = [(east + turn, north) for turn in ((0,) if layer and layer.projection else (-360, 0, 360))]
        return np.any([shapely.contains_xy(whole, *place) for place in places], axis=0)

    return inside, whole.wkt
