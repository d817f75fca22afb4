"""GeoPackages, shapefiles and their like."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import pyogrio.errors
import pyproj
import shapely

from vedette.utils.files import atomic, for_gdal


def read_layer(file: Path) -> tuple[np.ndarray, pyproj.CRS | None, dict[str, np.ndarray]]:
    """The first layer's shapes, its coordinate system and its fields. Raises ValueError if it cannot."""
    try:
        facts, _, shapes, columns = pyogrio.raw.read(for_gdal(file), layer=0)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise ValueError("not a GeoPackage, shapefile or GeoJSON, or damaged") from error
    if shapes is None:
        raise ValueError("it holds no shapes")
    crs = pyproj.CRS(facts["crs"]) if facts["crs"] else None
    return shapely.from_wkb(shapes), crs, dict(zip(facts["fields"], columns, strict=True))


def write_points(
    file: Path, x: np.ndarray, y: np.ndarray, crs: pyproj.CRS | None, fields: dict[str, Any], note: str
) -> None:
    with atomic(file) as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        scratch.unlink(missing_ok=True)  # what a killed run left would be added to
        pyogrio.raw.write(
            for_gdal(scratch),
            shapely.to_wkb(shapely.points(x, y)),
            list(fields.values()),
            list(fields),
            layer=file.stem,
            driver="GPKG",
            geometry_type="Point",
            crs=crs.to_wkt() if crs else None,
            layer_metadata={"DESCRIPTION": note},
        )
