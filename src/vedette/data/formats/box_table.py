"""Boxes in a CSV file with a heading: one for a set, as from Roboflow, or one for each picture."""

import re
from collections import defaultdict
from pathlib import Path

from vedette.data.folder import Box, Entry, Folder, Labels, class_name, split_named
from vedette.utils.documents import LARGEST_TABLE, csv_rows, opening, read_text

# Each column's names, in lower case and without punctuation.
_COLUMNS = {
    "image": "filename file image imagename imagepath imageid path",
    "label": "class label classname labelname category",
    "left": "xmin x1 left x bboxx",
    "top": "ymin y1 top y bboxy",
    "right": "xmax x2 right",
    "bottom": "ymax y2 bottom",
    "width": "width w bboxwidth",
    "height": "height h bboxheight",
}
_MEANINGS = {name: column for column, names in _COLUMNS.items() for name in names.split()}


def _columns(header: list[str]) -> list[str]:
    return [_MEANINGS.get(re.sub(r"[^a-z12]", "", name.lower()), "") for name in header]


def is_box_table(file: Path) -> bool:
    columns = set(_columns(re.split(r"[,;\t]", opening(file).lstrip().partition("\n")[0])))
    return {"label", "left", "top"} <= columns and (
        {"right", "bottom"} <= columns or {"width", "height"} <= columns
    )


def find(folder: Folder) -> list[Path]:
    return list(filter(is_box_table, folder.ending(".csv", ".tsv")))


def _box(row: dict[str, str]) -> Box:
    """Beside the far corner, a width and a height are the picture's."""
    keys = ("left", "top", *(("right", "bottom") if "right" in row else ("width", "height")))
    left, top, a, b = (float(row[key].replace(",", ".")) for key in keys)
    return Box(
        class_name(row["label"]), [left, top, a, b] if "right" in row else [left, top, left + a, top + b]
    )


def read(folder: Folder, label_files: list[Path]) -> Labels:
    pairs, entries = folder.pair(label_files), []
    for file in label_files:
        with folder.reading(file, "its images are left out"):
            header, *lines = filter(any, csv_rows(read_text(file, LARGEST_TABLE)))
            by_name, columns = defaultdict[str, list[dict[str, str]]](list), _columns(header)
            for row in (dict(zip(columns, map(str.strip, line), strict=True)) for line in lines):
                by_name[row.get("image", "")].append(row)
            for name, rows in (by_name if "image" in columns else {"": by_name[""]}).items():
                if (image := folder.image_named(name, file) if name else pairs[file]) is None:
                    folder.report(
                        file, f"names {name}, which is not here or is here twice" if name else "has no image"
                    )
                    continue
                with folder.reading(file, f"{image.name} is left out"):
                    boxes = [_box(row) for row in rows if row["label"] or row["left"]]
                    if boxes and max(max(box.xyxy) for box in boxes) <= 2:
                        raise ValueError("its boxes seem to be fractions, and not pixels")
                    split = folder.split_of(image) or (split_named(file.stem) if name else None)
                    entries.append(Entry(image, file, boxes, split))
    folder.report_unlabelled(entry.image for entry in entries)
    return Labels(entries, folder.class_list()[1])
