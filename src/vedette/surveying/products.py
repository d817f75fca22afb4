"""The files that a survey leaves. Each says from what diameter its model is reliable."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from affine import Affine
from rasterio.windows import Window

from vedette.core import boxes
from vedette.core.detections import Detections
from vedette.core.masks import IGNORED, fill_ellipses, scaled
from vedette.geo.georeference import Georeference
from vedette.geo.raster import Raster
from vedette.geo.vectors import write_points
from vedette.surveying.blocks import Block
from vedette.utils import files
from vedette.utils.text import as_cell

Table = dict[str, np.ndarray]


def placed(x: np.ndarray, y: np.ndarray, raster: Raster) -> Table:
    if not isinstance(raster.ground, Georeference):
        return {}
    lon, lat = raster.ground.lonlat(x, y)
    return {"lon": lon.round(7), "lat": lat.round(7)}


def convention(count: int, raster: Raster) -> Table:
    """A last column that names the kind of latitude, where the body is flattened and so has two."""
    ground = raster.ground
    return (
        {"coordinates": np.full(count, ground.convention, object)}
        if isinstance(ground, Georeference) and ground.flattened
        else {}
    )


def catalogue(found: Detections, raster: Raster, reliable_px: int | None) -> Table:
    x, y = boxes.centres(found.xyxy).T
    table = {"x_px": x.round(2), "y_px": y.round(2), "diameter_px": boxes.diameters(found.xyxy).round(2)}
    table |= {"score": found.scores.astype(float).round(4), **placed(x, y, raster)}
    limit = np.full(len(x), reliable_px or np.nan, float)
    if "lon" in table:
        table["diameter_km"] = (raster.ground.diameters(found.xyxy) / 1000).round(6)
        # The network saw square pixels, as long as the raster's longer side.
        table["reliable_from_km"] = (limit * raster.ground.pixel_sides(x, y).max(axis=1) / 1000).round(6)
    table["reliable_from_px"] = limit
    table |= {"label": np.array(found.labels, object)} if len(found.classes) > 1 else {}
    return table | convention(len(x), raster)


def write_table(file: Path, table: Table) -> None:
    columns = [
        ["" if value != value else as_cell(value) for value in column.tolist()] for column in table.values()
    ]
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows([table, *zip(*columns, strict=True)])
    files.write(file, text.getvalue().encode())


def write_package(file: Path, table: Table, raster: Raster, note: str) -> None:
    """Points in degrees on the raster's own body, or for a plain image where QGIS shows its pixels."""
    if isinstance(raster.ground, Georeference):
        lon, lat = raster.ground.plotted(table["x_px"], table["y_px"])
        write_points(file, lon, lat, raster.ground.degrees, table, note)
    else:
        write_points(file, table["x_px"], -table["y_px"], None, table, note)


def write_diam(file: Path, table: Table, area_km2: float, note: str) -> None:
    """For Craterstats."""
    rows = zip(table["diameter_km"], table["lon"], table["lat"], strict=True)
    lines = [
        f"# Craters found by Vedette. {note}",
        "# area in km^2, diameters in km",
        f"area = {area_km2:.9g}",
    ]
    lines += [
        "crater = {diameter, fraction, lon, lat",
        *(f"{km:.6f} 1 {lon:.7f} {lat:.7f}" for km, lon, lat in rows),
        "}",
    ]
    files.write(file, "".join(f"{line}\n" for line in lines).encode())


@contextmanager
def _geotiff(file: Path, raster: Raster, cell: int, tags: Mapping[str, Any], **form: Any) -> Iterator[Any]:
    width, height = (-(-side // cell) for side in raster.size)
    place = (
        {}
        if raster.transform.is_identity
        else {"crs": raster.crs, "transform": raster.transform @ Affine.scale(cell)}
    )
    packing = {"tiled": True, "compress": "deflate", "zlevel": 1, "bigtiff": "if_safer"}
    with (
        files.atomic(file) as scratch,
        rasterio.open(
            files.for_gdal(scratch), "w", "GTiff", width, height, 1, **place, **packing, **form
        ) as out,
    ):
        out.update_tags(**tags)
        yield out


def write_hazard(file: Path, hazard: np.ndarray, cell: int, raster: Raster, note: str) -> None:
    meaning = (
        f"Distance in {raster.ground.unit} to the nearest detected crater; no-data is unknown ground. {note}"
    )
    with _geotiff(
        file,
        raster,
        cell,
        {"TIFFTAG_IMAGEDESCRIPTION": meaning, "CELL_PX": cell},
        dtype="float32",
        nodata=np.nan,
    ) as out:
        out.write(hazard, 1)


def write_mask(
    file: Path,
    raster: Raster,
    blocks: Iterable[Block],
    mask_of: Callable[[Block], np.ndarray],
    large: Detections,
    note: str,
) -> None:
    """The finest level's mask, with the `large` craters, which no fine tile saw whole, filled in."""
    with _geotiff(file, raster, 1, {"TIFFTAG_IMAGEDESCRIPTION": note}, dtype="uint8", nodata=IGNORED) as out:
        for block in blocks:
            bounds = np.round(block.in_raster(block.core)).astype(int)
            left, top, right, bottom = bounds.tolist()
            mask = scaled(mask_of(block), (right - left, bottom - top))
            if len(near := large[boxes.intersection(large.xyxy, bounds) > 0]):
                added = np.zeros_like(mask)
                for index in np.unique(near.class_ids).tolist():
                    fill_ellipses(
                        added, near.xyxy[near.class_ids == index] - (left, top, left, top), index + 1
                    )
                mask = np.where(mask == 0, added, mask)
            out.write(mask, 1, window=Window(left, top, right - left, bottom - top))
