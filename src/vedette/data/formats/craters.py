"""Crater lists: in pixels, or a catalogue in longitude and latitude that goes with a georeferenced raster."""

import csv
import re
from collections.abc import Iterator
from functools import partial
from itertools import dropwhile, pairwise, product
from pathlib import Path
from typing import Any

import numpy as np

from vedette.core import boxes
from vedette.core.letterbox import Size
from vedette.core.masks import fill_ellipses
from vedette.data.folder import Box, Entry, Folder, Labels
from vedette.data.formats.box_table import is_box_table
from vedette.media.images import encode_image, stretched, value_range
from vedette.utils.documents import LARGEST_TABLE, opening, read_text

CLASS = "crater"
_PIECE = 640  # the most pixels along a side of the pieces that a raster is cut into
_LARGEST_WHOLE = 2048
Table = dict[str, np.ndarray]
# Each column's names, in lower case and without punctuation.
_COLUMNS = {
    "lon": "lon long longitude loncircimg longitudecircleimage xcoord",
    "lat": "lat latitude latcircimg latitudecircleimage ycoord",
    "km": "diameterkm diamkm dkm diamcircimg diamcircleimage",
    "m": "diameterm diamm dm",
    "x": "x xpx",
    "y": "y ypx",
    "width": "w width",
    "height": "h height",
    "px": "diameterpx diampx",
    "diameter": "diameter diam d",
    "radius": "radius radiuspx r",
}
_WORDS = re.compile("[xXlL]")  # no header lacks these, and YOLO's many files do
_MEANINGS = {name: column for column, names in _COLUMNS.items() for name in names.split()}


def _meaning(name: str) -> str:
    return _MEANINGS.get(re.sub(r"[^a-z]", "", name.lower()), "")


def _rows(text: str) -> Iterator[list[str]]:
    """The header and each row. A title, Excel's `sep=;`, comments and empty rows are passed over."""
    header, *rest = dropwhile(lambda line: not _is_header(line), text.splitlines())
    lines = [header.lstrip("# "), *(line for line in rest if line.strip(' \t,;"') and line[0] != "#")]
    if (separator := max("\t;,|", key=header.count)) not in header:
        lines, separator = [" ".join(line.split()) for line in lines], " "
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _is_header(line: str) -> bool:
    columns = set(map(_meaning, cells if len(cells := re.split(r"[,;\t|]", line)) > 1 else line.split()))
    placed = {"x", "y"} <= columns or {"lon", "lat"} <= columns
    return placed and bool(columns & {"km", "m", "width", "px", "diameter", "radius"})


def _names_other_things(file: Path) -> bool:
    """Whether it is a table of boxes whose classes are not all `crater`."""
    if not is_box_table(file):
        return False
    rows = opening(file).lstrip().splitlines()[1:][:20]
    return not all(CLASS in row.lower() for row in rows if row.strip(' \t,;"'))


def find(folder: Folder) -> list[Path]:
    """Of a GeoPackage and a table with one name, the first is read, as that is what QGIS edits."""
    packages = folder.ending(".gpkg")
    texts = folder.ending(".csv", ".tsv", ".txt")
    tables = [
        file
        for file in texts
        if _WORDS.search(text := opening(file))
        and any(map(_is_header, text.splitlines()))
        and not _names_other_things(file)
    ]
    return packages + [file for file in tables if file.with_suffix(".gpkg") not in packages]


def _text_table(file: Path) -> Table:
    # Only numbers are read, so a crater's name may be in any encoding.
    names, *rows = _rows(read_text(file, LARGEST_TABLE, "replace"))
    for number, row in enumerate(rows, 1):
        if any(row[len(names) :]) or any(map(_meaning, names[len(row) :])):
            hint = "; decimal commas need semicolons between the values" * (len(row) > len(names))
            raise ValueError(f"crater {number} has {len(row)} values under {len(names)} headings{hint}")
    table = {
        meaning: np.array(
            [float(row[index].replace(",", ".").replace("\u2212", "-").strip() or "nan") for row in rows]
        )
        for index, name in enumerate(names)
        if (meaning := _meaning(name))
    }
    # A survey's table names its convention wherever that differs from the plotted one, as it once did not.
    if "reliable_from_km" in names and "coordinates" not in names and "lat" in table:
        table["plotted_lat"] = table.pop("lat")
    return table


def _package_table(file: Path, ground: Any) -> Table:
    """The geometry outranks the fields, which stay as they were when a crater is moved."""
    import shapely

    from vedette.geo.georeference import Graticule
    from vedette.geo.vectors import read_layer

    shapes, crs, fields = read_layer(file)
    table = {_meaning(name): np.asarray(values, float) for name, values in fields.items() if _meaning(name)}
    x, y = shapely.get_coordinates(shapely.centroid(shapes)).T
    if len(x) != len(shapes):
        raise ValueError("a crater has no geometry")
    if not crs or ground.unit == "px":
        return {key: table[key] for key in table.keys() - {"lon", "lat"}} | {"x": x, "y": -y}
    if crs.is_projected or ground.fits(crs):
        return table | dict(zip(("lon", "plotted_lat"), Graticule(crs).degrees(x, y), strict=True))
    return table | {"lon": x, "lat": y}


def _on_body(table: Table, ground: Any, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """Centres and half sides in pixels. Raises ValueError if the diameters cannot be in their unit."""
    plotted = "plotted_lat" in table
    centres = np.column_stack(
        ground.pixels(table["lon"], table["plotted_lat" if plotted else "lat"], plotted)
    )
    if not (column := next((name for name in ("km", "m", "diameter") if name in table), None)):
        raise ValueError("longitudes and latitudes need a diameter_km or diameter_m column")
    metres = table[column] * (1 if column == "m" else 1000)
    sides = metres[:, None] / ground.pixel_sides(*centres.T)
    within = sides[((centres >= 0) & (centres <= size)).all(axis=1) & np.isfinite(sides).all(axis=1)]
    usual = float(np.median(within)) if len(within) else np.nan
    # Craters of a thousand pixels would be ordinary ones in metres, so a heading with no unit is in doubt.
    largest = min(max(size), 1000) if column == "diameter" else max(size) if len(within) > 2 else np.inf
    if usual > largest or usual < 0.1 or (metres > 2 * ground.crs.ellipsoid.semi_major_metre).any():
        raise ValueError(
            f"its diameters cannot be in {'m' if column == 'm' else 'km'}: the usual crater would be "
            f"{np.nanmedian(metres) / 1000:g} km wide; "
            "name the column diameter_km or diameter_m, whichever is true"
        )
    return centres, sides / 2


def _boxes(table: Table, ground: Any, size: Size) -> np.ndarray:
    """Longitude and latitude outrank pixels. With a width, x and y are the top-left corner."""
    if "lon" in table and ground.unit == "m":
        centres, halves = _on_body(table, ground, size)
    elif "x" not in table:
        raise ValueError("it has longitudes and latitudes, but its raster has no georeference")
    elif not table.keys() & {"width", "radius", "px", "diameter"}:
        raise ValueError("its places are in pixels, so its diameters must be too")
    elif "width" in table:
        return boxes.from_xywh(np.column_stack([table[key] for key in ("x", "y", "width", "height")]))
    else:
        centres = np.column_stack([table["x"], table["y"]])
        halves = (table["radius"] if "radius" in table else table["px" if "px" in table else "diameter"] / 2)[
            :, None
        ]
    return np.hstack([centres - halves, centres + halves])


def _paint(xyxy: np.ndarray, size: Size, ids: dict[str, int]) -> np.ndarray:
    fill_ellipses(mask := np.zeros(size[::-1], np.uint8), xyxy, ids[CLASS] + 1)
    return mask


def _slivers(xyxy: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Which craters lie mostly outside a window, and so count neither for nor against a model."""
    return np.asarray(boxes.intersection(xyxy, window) < 0.5 * boxes.area(xyxy))


def _pieces(raster: Any, xyxy: np.ndarray) -> Iterator[tuple[str, bytes, np.ndarray, np.ndarray]]:
    """Those parts of a raster that hold craters, as `survey` sees them: a name, a PNG, boxes, slivers."""
    from vedette.geo.raster import filled

    cuts = [np.linspace(0, side, -(-side // _PIECE) + 1).round().astype(int).tolist() for side in raster.size]
    for (left, right), (top, bottom) in product(*map(pairwise, cuts)):
        window = np.array([left, top, right, bottom])
        if len(inside := xyxy[boxes.intersection(xyxy, window) > 4]) and not _slivers(inside, window).all():
            sides = window[2:] - window[:2]
            size = np.ceil(sides / raster.squeezes(np.array([(top + bottom) / 2]))[0]).astype(int)
            values, valid = raster.values(tuple(window.tolist()), tuple(size.tolist()))
            if raster.deep:  # over its own range, as one for the whole raster would flatten the dimmer parts
                values = stretched(values, *value_range(values[valid]))
            image = filled(values, valid)
            yield (
                f"{left}-{top}",
                encode_image(image, ".png"),
                (inside - np.tile(window[:2], 2)) * np.tile(size / sides, 2),
                _slivers(inside, window),
            )


def _entries(folder: Folder, file: Path, image: Path, shared: bool) -> Iterator[Entry]:
    from vedette.geo.raster import open_raster  # GDAL takes a while to load

    with open_raster(image) as raster:
        table = _package_table(file, raster.ground) if file.suffix.lower() == ".gpkg" else _text_table(file)
        if shared and not ("lon" in table and raster.ground.unit == "m"):
            raise ValueError("a list in pixels needs its image's name")
        xyxy = _boxes(table, raster.ground, raster.size)
        if blank := np.isnan(table.get("km", table.get("m", table.get("px", np.empty(0))))).sum():
            folder.report(file, f"{blank} crater(s) have no diameter; they are left out")
        xyxy = xyxy[np.isfinite(xyxy).all(axis=1)]  # a catalogue also has craters on the far side
        whole = raster.ground.unit == "px" and max(raster.size) <= _LARGEST_WHOLE
        parts: list[Any] = (
            [(None, None, xyxy, np.zeros(len(xyxy), bool))] if whole else list(_pieces(raster, xyxy))
        )
    if not parts:
        folder.report(file, f"has no crater that lies in {image.name}")
    for name, content, inside, slivers in parts:
        path = image.with_name(f"{image.stem}-{name}.png") if name else image
        paint = partial(_paint, inside) if folder.task == "segment" else None
        found = [
            Box(CLASS, box, sliver) for box, sliver in zip(inside.tolist(), slivers.tolist(), strict=True)
        ]
        yield Entry(path, file, found, folder.split_of(image), embedded=content, paint=paint)


def read(folder: Folder, label_files: list[Path]) -> Labels:
    pairs, entries, used = folder.pair(label_files), [], set()
    unlisted = sorted(set(folder.images) - set(pairs.values()))
    for file, own in pairs.items():
        # A catalogue named for no picture goes with the rasters in its folder that have no list of their own.
        if not (images := [own] if own else [one for one in unlisted if one.is_relative_to(file.parent)]):
            folder.report(file, "has no image")
        for image in images:
            used.add(image)
            with folder.reading(file, f"{image.name} is left out"):
                entries += list(_entries(folder, file, image, shared=len(images) > 1))
    folder.report_unlabelled(used)
    return Labels(entries, [CLASS])
