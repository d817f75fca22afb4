"""Masks from the polygons and run-length codes that YOLO and COCO files hold."""

from collections.abc import Sequence
from typing import Any

import hotcoco
import numpy as np

from vedette.core.letterbox import Size
from vedette.core.masks import IGNORED
from vedette.data.folder import Box
from vedette.utils.errors import VedetteError


def _inside(outline: Any, size: Size, scale: Sequence[float]) -> np.ndarray:
    width, height = size
    if isinstance(outline, dict):
        if list(outline["size"]) != [height, width]:
            raise ValueError("its mask has another size than the picture")
        if not isinstance(runs := outline["counts"], list):
            return np.asarray(hotcoco.mask.decode(outline), bool)
        if sum(runs) != width * height:
            raise ValueError("its mask has another size than the picture")
        return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(width, height).T
    corners = (
        (np.reshape(one, (-1, 2)) * scale).clip(np.negative(size), np.multiply(size, 2)) for one in outline
    )
    parts = [hotcoco.mask.fr_poly(one.ravel().tolist(), height, width) for one in corners]
    return np.asarray(hotcoco.mask.decode(hotcoco.mask.merge(parts)), bool)


def paint(objects: Sequence[Box], normalised: bool, size: Size, ids: dict[str, int]) -> np.ndarray:
    """Later objects cover earlier ones. One with no outline is ignored, as its box does not show its edge."""
    mask, scale = np.zeros(size[::-1], np.uint8), size if normalised else (1, 1)
    for one in sorted(objects, key=lambda one: bool(one.outline)):
        left, top, right, bottom = one.xyxy
        outline = one.outline or [[left, top, right, top, right, bottom, left, bottom]]
        try:
            mask[_inside(outline, size, scale)] = ids[one.label] + 1 if one.outline else IGNORED
        except (ValueError, TypeError, KeyError) as error:
            raise VedetteError(f"the outline of a {one.label!r} cannot be drawn ({error})") from error
    return mask
