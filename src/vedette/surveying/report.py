"""The survey's page: the overlay, the hazard map and the size-frequency plot."""

from pathlib import Path
from typing import Any

import cv2
import matplotlib.ticker
import numpy as np

from vedette.core import boxes
from vedette.core.letterbox import fitted, resize, size_of
from vedette.core.masks import scaled
from vedette.geo.raster import Raster, filled
from vedette.media.draw import draw_tag
from vedette.media.images import as_rgb, data_url, encode_image, stretched, value_range
from vedette.reports.html import write_page
from vedette.reports.plots import STYLE, new_axes, svg
from vedette.surveying.products import Table
from vedette.surveying.terrain import Terrain

_PICTURE, _DETAIL = (1400, 1400), 700
_RIM = (255, 215, 70)


def _outline(image: np.ndarray, xyxy: np.ndarray, colour: tuple[int, int, int], thickness: int = 1) -> None:
    """Those too small to show as rings are left out."""
    shown = xyxy[boxes.diameters(xyxy) >= 2.5]
    for centre, sides in zip(
        (boxes.centres(shown) - 0.5).tolist(), (shown[:, 2:] - shown[:, :2]).tolist(), strict=True
    ):
        cv2.ellipse(image, (centre, sides, 0), colour, thickness, cv2.LINE_AA)


def _vivid(values: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """Stretched, so that a faint raster's craters can be checked by eye."""
    return stretched(values, *value_range(values[shown]))


def _maps(
    raster: Raster, terrain: Terrain, xyxy: np.ndarray, hazard: np.ndarray, sites: np.ndarray
) -> list[np.ndarray]:
    size = fitted(size_of(hazard), _PICTURE)
    scale = np.tile(np.divide(size, size_of(hazard)) / terrain.cell, 2)
    ground = as_rgb(resize(_vivid(terrain.grey, terrain.surveyed), size))
    near = scaled(hazard, size)
    far = np.percentile(near[np.isfinite(near)], 99) if np.isfinite(near).any() else 1
    colours = cv2.applyColorMap(
        (255 * np.nan_to_num(near / (far or 1)).clip(0, 1)).astype(np.uint8), cv2.COLORMAP_VIRIDIS
    )
    risk = cv2.addWeighted(ground, 0.3, np.ascontiguousarray(colours[..., ::-1]), 0.7, 0)
    risk[np.isnan(near)] = 128
    ground[scaled(terrain.surveyed.view(np.uint8), size) == 0] //= 3
    _outline(ground, xyxy * scale, _RIM)
    _outline(risk, sites * scale, (255, 255, 255), 2)
    for rank, site in enumerate((sites * scale).astype(int).tolist(), 1):
        draw_tag(risk, str(rank), site[2], site[1], (255, 255, 255))
    maps = [ground, risk]
    if len(xyxy) and max(raster.size) > _PICTURE[0]:  # the best crater's surroundings, pixel for pixel
        sides = np.minimum(_DETAIL, raster.size)
        corner = np.clip(boxes.centres(xyxy[0]) - sides / 2, 0, raster.size - sides).astype(int)
        values, valid = raster.values(
            tuple(np.append(corner, corner + sides).tolist()), tuple(sides.tolist())
        )
        maps.append(filled(_vivid(values, valid), valid))
        moved = xyxy - np.tile(corner, 2)
        _outline(maps[-1], moved[boxes.intersection(moved, np.append([0, 0], sides)) > 0], _RIM)
    return maps


def _size_frequency(table: Table, result: dict[str, Any]) -> bytes:
    unit, per = ("km", "km²") if "diameter_km" in table else ("px", "square pixel")
    diameters = np.sort(table[f"diameter_{unit}"])[::-1]
    counts = np.unique(np.geomspace(1, len(diameters), 60).round().astype(int))
    area, limit = result["area_km2" if unit == "km" else "area_px"], result[f"reliable_from_{unit}"]
    with matplotlib.rc_context(STYLE):
        axes = new_axes(
            f"diameter, {unit}", f"craters at least as large, per {per}", xscale="log", yscale="log"
        )
        axes.errorbar(
            diameters[counts - 1], counts / area, np.sqrt(counts) / area, fmt="o", ms=3, elinewidth=0.6
        )
        if limit:
            axes.axvline(limit, color="grey", linestyle="--", label="reliable from here")
            axes.legend()
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(matplotlib.ticker.NullFormatter())
        axes.xaxis.set_major_locator(matplotlib.ticker.LogLocator(subs=(1, 2, 5)))
        return svg(axes)


def write_report(
    file: Path,
    result: dict[str, Any],
    raster: Raster,
    terrain: Terrain,
    xyxy: np.ndarray,
    table: Table,
    hazard: np.ndarray,
    radius: float,
) -> None:
    """`radius` is the landing circles', in the ground's unit."""
    places = np.array([[site["x_px"], site["y_px"]] for site in result["landing_sites"]]).reshape(-1, 2)
    halves = radius / raster.ground.pixel_sides(*places.T)
    maps = _maps(raster, terrain, xyxy, hazard, np.hstack([places - halves, places + halves]))
    write_page(
        file,
        "survey.html",
        "vedette.surveying",
        title=raster.path.name,
        result=result,
        maps=[data_url("jpeg", encode_image(one, quality=85)) for one in maps],
        plot=data_url("svg+xml", _size_frequency(table, result)) if result["craters"] else None,
    )
