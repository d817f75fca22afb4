"""Label Studio's JSON export: a list of tasks, with places in per cent of the picture."""

import json
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from vedette.data.folder import Box, Entry, Folder, Labels, bounds, class_name, turned
from vedette.utils.documents import LARGEST_TABLE, opening, read_text


def find(folder: Folder) -> list[Path]:
    return [
        file
        for file in ([folder.chosen] if folder.chosen else folder.ending(".json"))
        if opening(file).lstrip().startswith("[") and folder.may_hold(file, b'"from_name"', per_image=False)
    ]


def _image(folder: Folder, task: dict[str, Any], file: Path) -> Path | None:
    """An upload's name gets eight hexadecimal digits in front, which the user's own copy lacks."""
    names = [
        unquote(value.rpartition("?d=")[2].partition("?")[0])
        for value in task["data"].values()
        if isinstance(value, str)
    ]
    names += [re.sub(r".*/[0-9a-f]{8}-", "", name) for name in names]
    return next(filter(None, (folder.image_named(name, file) for name in names)), None)


def _box(result: dict[str, Any]) -> Box | None:
    """None for a result that is no box or polygon."""
    value, kind = result["value"], result["type"]
    if kind not in ("rectanglelabels", "polygonlabels"):
        return None
    size = [result["original_width"] / 100, result["original_height"] / 100]
    if kind == "polygonlabels":
        corners = bounds(
            [float(one) * side for xy in value["points"] for one, side in zip(xy, size, strict=True)]
        )
    else:
        x, y, width, height = (
            value[key] * side for key, side in zip(("x", "y", "width", "height"), size * 2, strict=True)
        )
        corners = turned([x, y, x + width, y + height], float(value.get("rotation") or 0), about=(x, y))
    return Box(
        class_name(value[kind][0]), [one / side / 100 for one, side in zip(corners, size * 2, strict=True)]
    )


def read(folder: Folder, label_files: list[Path]) -> Labels:
    entries = []
    for file in label_files:
        with folder.reading(file, "its images are left out"):
            for task in json.loads(read_text(file, LARGEST_TABLE)):
                if (image := _image(folder, task, file)) is None:
                    folder.report(file, f"the picture of task {task.get('id')} is not here, or is here twice")
                elif done := [one for one in task.get("annotations", ()) if not one.get("was_cancelled")]:
                    with folder.reading(file, f"{image.name} is left out"):
                        others = {
                            result["type"]: None
                            for result in done[-1]["result"]
                            if "original_width" in result and not _box(result)
                        }
                        if others:
                            raise ValueError(f"it has {', '.join(others)}; export those as COCO")
                        if len(done) > 1:
                            folder.report(
                                file, f"{image.name} was labelled {len(done)} times; the last is read"
                            )
                        found = [
                            box
                            for result in done[-1]["result"]
                            if "value" in result and (box := _box(result))
                        ]
                        entries.append(Entry(image, file, found, folder.split_of(image), normalised=True))
    folder.report_unlabelled(entry.image for entry in entries)
    return Labels(entries, folder.class_list()[1])
