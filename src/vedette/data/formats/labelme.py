"""labelme: a JSON file per image. A shape's box is its bounds, and its mask is as labelme exports it."""

import base64
import json
import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from vedette.core.letterbox import Size
from vedette.core.masks import IGNORED
from vedette.data.folder import Box, Entry, Folder, Labels, bounds, class_name
from vedette.media.images import opened
from vedette.utils.documents import LARGEST_LABELS, read_text
from vedette.utils.errors import Unreadable

_POINTS, _LINES = ("point", "points"), ("line", "linestrip")
_PEN = 10  # the width in pixels of lines and points in a mask
_NOT_CLASSES = {"__ignore__": IGNORED, "_background_": 0}
_FARTHEST = 1e6  # pixels; Pillow takes for ever to draw a shape much larger


@dataclass(frozen=True)
class _Shape:
    label: str
    kind: str | None
    points: list[float]  # x, y, x, y and so on; for a circle, the corners of its square
    group: object
    stencil: Image.Image | None  # of a `mask` shape, placed at its first point


def find(folder: Folder) -> list[Path]:
    return [file for file in folder.ending(".json") if folder.may_hold(file, b'"shapes"', per_image=True)]


def _shape(number: int, shape: dict[str, Any]) -> _Shape:
    kind, stencil = shape.get("shape_type"), None
    points = [(float(x), float(y)) for x, y in shape["points"]]
    if kind == "circle":
        (x, y), radius = points[0], math.dist(*points)
        points = [(x - radius, y - radius), (x + radius, y + radius)]
    if shape.get("mask"):
        try:
            with opened(base64.b64decode(shape["mask"])) as image:
                stencil = Image.fromarray(np.asarray(image.convert("L")) > 0)
        except Unreadable as error:
            raise ValueError(f"the mask of shape {number + 1} is {error.reason}") from error
    group = ("alone", number) if shape.get("group_id") is None else shape["group_id"]
    return _Shape(class_name(shape["label"]), kind, [value for xy in points for value in xy], group, stencil)


def _boxes(folder: Folder, file: Path, shapes: list[_Shape]) -> list[Box]:
    """One box per object: shapes with the same label and group id are parts of one."""
    objects: dict[tuple[str, object], list[float]] = {}
    for shape in shapes:
        if shape.kind in _POINTS + _LINES and folder.task != "segment":
            folder.report(
                file, f"its {shape.kind} labelled {shape.label!r} encloses nothing; that shape is left out"
            )
        else:
            objects.setdefault((shape.label, shape.group), []).extend(shape.points)
    return [Box(label, bounds(xy)) for (label, _), xy in objects.items() if label not in _NOT_CLASSES]


def _drawable(folder: Folder, file: Path, shape: _Shape) -> bool:
    fewest = (
        1 if shape.kind in _POINTS else 2 if shape.kind in (*_LINES, "rectangle", "circle", "mask") else 3
    )
    if len(shape.points) >= 2 * fewest and all(abs(value) < _FARTHEST for value in shape.points):
        return True
    folder.report(
        file, f"its shape labelled {shape.label!r} cannot be drawn from its points; that shape is left out"
    )
    return False


def _paint(shapes: list[_Shape], size: Size, ids: dict[str, int]) -> np.ndarray:
    """Later shapes cover earlier ones."""
    mask = Image.new("L", size)
    draw = ImageDraw.Draw(mask)
    for shape in shapes:
        value = _NOT_CLASSES[shape.label] if shape.label in _NOT_CLASSES else ids[shape.label] + 1
        if shape.stencil:
            draw.bitmap((int(shape.points[0]), int(shape.points[1])), shape.stencil, value)
        elif shape.kind in _POINTS:
            for centre in zip(shape.points[::2], shape.points[1::2], strict=True):
                draw.circle(centre, _PEN / 2, value)
        elif shape.kind in _LINES:
            draw.line(shape.points, value, _PEN)
        elif shape.kind == "circle":
            draw.ellipse(shape.points, value)
        elif shape.kind in ("rectangle", "mask"):
            draw.rectangle(bounds(shape.points), value)
        else:
            draw.polygon(shape.points, value, value)
    return np.asarray(mask)


def read(folder: Folder, label_files: list[Path]) -> Labels:
    pairs = folder.pair(label_files)
    paired = set(pairs.values())
    entries = []
    for file, image in pairs.items():
        with folder.reading(file):
            content = json.loads(read_text(file, LARGEST_LABELS))
            written = content.get("imagePath") or ""
            embedded = None
            if image is None and (named := folder.image_named(written, file)) not in paired:
                image = named
            if image is None and content.get("imageData"):
                embedded = base64.b64decode(content["imageData"])
                image = file.with_suffix(PureWindowsPath(written).suffix or ".png")
            if image is None:
                folder.report(file, "has no image")
                continue
            paired.add(image)
            size = int(content.get("imageWidth") or 0), int(content.get("imageHeight") or 0)
            shapes = [_shape(number, shape) for number, shape in enumerate(content["shapes"])]
            paint = None
            if folder.task == "segment":
                shapes = [shape for shape in shapes if _drawable(folder, file, shape)]
                paint = partial(_paint, shapes)
            boxes, split = _boxes(folder, file, shapes), folder.split_of(image)
            entries.append(Entry(image, file, boxes, split, stated_size=size, embedded=embedded, paint=paint))
    folder.report_unlabelled(paired)
    return Labels(entries, folder.class_list()[1])
