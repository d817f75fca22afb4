"""labelme: a JSON file per image. A shape's box is its bounds."""

import base64
import json
import math
from pathlib import Path, PureWindowsPath
from typing import Any

from vedette.data.folder import Box, Entry, Folder, Labels, bounds, class_name

_WITHOUT_AREA = ("point", "points", "line", "linestrip")


def find(folder: Folder) -> list[Path]:
    return [file for file in folder.ending(".json") if b'"shapes"' in file.read_bytes().replace(b"\0", b"")]


def _boxes(folder: Folder, file: Path, shapes: list[dict[str, Any]]) -> list[Box]:
    """One box per object: shapes with the same label and group id are parts of one."""
    objects: dict[tuple[str, object], list[float]] = {}
    for number, shape in enumerate(shapes):
        label, kind = class_name(shape["label"]), shape.get("shape_type")
        points = [(float(x), float(y)) for x, y in shape["points"]]
        if kind in _WITHOUT_AREA:
            folder.report(file, f"its {kind} labelled {label!r} encloses nothing; that shape is left out")
            continue
        if kind == "circle":
            (x, y), radius = points[0], math.dist(*points)
            points = [(x - radius, y - radius), (x + radius, y + radius)]
        group = ("alone", number) if shape.get("group_id") is None else shape["group_id"]
        objects.setdefault((label, group), []).extend(value for point in points for value in point)
    return [Box(label, bounds(xy)) for (label, _), xy in objects.items() if label != "__ignore__"]


def read(folder: Folder, label_files: list[Path]) -> Labels:
    pairs = folder.pair(label_files)
    paired = set(pairs.values())
    entries = []
    for file, image in pairs.items():
        with folder.reading(file):
            content = json.loads(file.read_bytes())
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
            boxes = _boxes(folder, file, content["shapes"])
            entries.append(
                Entry(image, file, boxes, folder.split_of(image), stated_size=size, embedded=embedded)
            )
    folder.report_unlabelled(paired)
    return Labels(entries, folder.class_list()[1])
