"""The distance from each place to the nearest detected crater, and the best circles to land in."""

from typing import Any

import cv2
import numpy as np
from scipy.spatial import KDTree

from vedette.core import boxes
from vedette.core.masks import fill_ellipses
from vedette.geo.georeference import Plane
from vedette.surveying.terrain import Terrain, strips
from vedette.utils.threads import cores, parallel_map

_SITES, _TRIES = 10, 60


def _tree(ground: Plane, x: np.ndarray, y: np.ndarray) -> KDTree:
    places = ground.xyz(x, y)
    return KDTree(places[np.isfinite(places).all(axis=1)], balanced_tree=False)


def _rims(xyxy: np.ndarray, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """Points round each box's ellipse, no more than `spacing` apart."""
    halves = (xyxy[:, 2:] - xyxy[:, :2]) / 2
    counts = np.ceil(2 * np.pi * halves.max(axis=1) / spacing).clip(min=12).astype(int)
    owners = np.repeat(np.arange(len(xyxy)), counts)
    turns = 2 * np.pi * np.arange(len(owners)) / counts[owners]
    x, y = (boxes.centres(xyxy)[owners] + halves[owners] * np.column_stack([np.cos(turns), np.sin(turns)])).T
    return x, y


def distances(xyxy: np.ndarray, terrain: Terrain, ground: Plane, width: int) -> np.ndarray:
    """Per cell, in the ground's unit: 0 in a crater, NaN on unknown ground, infinite with no craters."""
    tree, hazard = _tree(ground, *_rims(xyxy, terrain.cell)), np.full(terrain.known.shape, np.nan, np.float32)
    within = np.zeros(hazard.shape, np.uint8)
    for shift in (-width, 0, width) if ground.wraps else (0,):
        moved = (xyxy + np.array([shift, 0, shift, 0])) / terrain.cell
        fill_ellipses(within, moved[(moved[:, 2] > 0) & (moved[:, 0] < len(within[0]))], 1)

    def measure(strip: tuple[slice, np.ndarray, np.ndarray]) -> None:
        rows, x, y = strip
        hazard[rows][terrain.known[rows]] = 0
        places = ground.xyz(x[open_ground := terrain.known[rows] & (within[rows] == 0)], y[open_ground])
        found, real = np.full(len(places), np.nan), np.isfinite(places).all(axis=1)
        found[real] = ground.along(tree.query(places[real])[0])
        hazard[rows][open_ground] = found

    list(parallel_map(measure, strips(hazard.shape, terrain.cell), cores(), 1))
    return hazard


def landing_sites(hazard: np.ndarray, cell: int, ground: Plane, radius: float) -> list[dict[str, Any]]:
    """Circles that touch no crater, no unknown ground and no other, those with the most room first."""
    known = np.pad(~np.isnan(hazard), 1).view(np.uint8)
    y, x = np.nonzero(cv2.dilate(known, np.ones((3, 3), np.uint8)) > known)
    unknown = _tree(ground, (x - 0.5) * cell, (y - 0.5) * cell)
    # A quick estimate of each cell's room ranks them, and each pick is then measured.
    room = cv2.distanceTransform(known, cv2.DIST_L2, cv2.DIST_MASK_5)[1:-1, 1:-1]
    lattice = np.meshgrid(*(np.linspace(0.5, side - 1.5, 33) * cell for side in hazard.shape[::-1]))
    sides = ground.pixel_sides(*lattice).min(axis=-1)
    room *= cv2.resize(
        np.nan_to_num(sides, nan=np.nanmax(sides, initial=0)).astype(np.float32) * cell, room.shape[::-1]
    )
    np.minimum(room, np.nan_to_num(hazard, posinf=np.inf), out=room)

    sites, taken = list[dict[str, Any]](), list[np.ndarray]()
    for _ in range(_TRIES):
        row, column = np.unravel_index(room.argmax(), room.shape)
        if room[row, column] < radius or len(sites) == _SITES:
            break
        place = np.array([column + 0.5]) * cell, np.array([row + 0.5]) * cell
        (centre,), (sides,) = ground.xyz(*place), ground.pixel_sides(*place) * cell
        # An unknown cell reaches half its diagonal from its centre.
        clear = float(min(hazard[row, column], ground.along(unknown.query(centre)[0]) - np.hypot(*sides) / 2))
        if good := clear >= radius and all(np.linalg.norm(centre - other) >= 2 * radius for other in taken):
            sites.append({"x_px": float(place[0][0]), "y_px": float(place[1][0]), "clearance": clear})
            taken.append(centre)
        # The next site should be another place, not this one's edge.
        reach = np.minimum((max(2 * radius, clear) if good else radius / 2) / sides + 1, room.shape[::-1])
        cv2.ellipse(room, (int(column), int(row)), np.ceil(reach).astype(int).tolist(), 0, 0, 360, (0,), -1)
    return sorted(sites, key=lambda site: -site["clearance"])
