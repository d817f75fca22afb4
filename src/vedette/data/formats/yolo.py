"""YOLO: a text file per image, rows of class and normalised centre and size (or polygon corners)."""

import re
from functools import partial
from pathlib import Path

import yaml

from vedette.data.dataset import SPLITS, Dataset
from vedette.data.description import darknet_lists, describe, listed_splits
from vedette.data.folder import CLASS_LISTS, Box, Entry, Folder, Labels, bounds, split_named
from vedette.data.formats import outlines
from vedette.data.formats.copying import copy_images
from vedette.utils.documents import LARGEST_LABELS, read_text
from vedette.utils.errors import VedetteError

_NOT_LABELS = re.compile(r"(readme|licen[sc]e|requirements)\b", re.IGNORECASE)
_OTHER_FORMATS = {  # a line of each
    "DOTA": r"(-?[\d.]+ +){8}[A-Za-z]\S*( +\d)?|(imagesource|gsd):.*",
    "KITTI": r"[A-Za-z]\S*( +-?[\d.]+){14,15}",
    "VisDrone": r"(-?\d{1,5},){4}[01],\d{1,2},[012],[012],?",
}


def find(folder: Folder) -> list[Path]:
    """Text files that share a stem with an image, and their neighbours."""
    texts = [
        file
        for file in folder.ending(".txt")
        if file.name.lower() not in CLASS_LISTS and not _NOT_LABELS.match(file.name)
    ]
    pairs = folder.pair(texts)
    places = {file.parent for file in texts if pairs[file]}
    found = [file for file in texts if pairs[file] or (file.parent in places and not split_named(file.stem))]
    if folder.task == "segment":
        texts_read = (read_text(file, LARGEST_LABELS, "replace") for file in found)
        outlined = any(len(line.split()) > 6 for text in texts_read for line in text.splitlines())
        return found if outlined and "kpt_shape" not in describe(folder).fields else []
    return found


def _refuse_other_formats(file: Path, line: str) -> None:
    for name, pattern in _OTHER_FORMATS.items():
        if re.fullmatch(pattern, line.strip()):
            raise VedetteError(
                f"{file} is in {name}'s format, which Vedette does not read. "
                "Convert the set to YOLO, Pascal VOC or COCO, as Datumaro and FiftyOne can."
            )


def _is_pose(values: list[float]) -> bool:
    """Whether a box is followed by keypoints with their visibility, which no polygon's corners look like."""
    flags = values[6::3]
    return len(values) % 3 == 1 and 2 in flags and set(flags) <= {0, 1, 2}


def _rows(file: Path, pose: bool) -> list[tuple[int, list[float], list[list[float]] | None]]:
    """Each object's class, corners and polygon. In a `pose` file, what follows a box is keypoints."""
    rows = []
    for number, line in enumerate(read_text(file, LARGEST_LABELS).splitlines(), 1):
        if not (words := line.replace(",", " ").split()):
            continue
        if len(words) != 5:
            _refuse_other_formats(file, line)
        if "," in line and "." not in line and len(words) != 5:
            raise ValueError(f"line {number} seems to have decimal commas; write decimal points")
        index, *values = map(float, words)
        if not index.is_integer() or index < 0:
            raise ValueError(f"line {number} starts with {words[0]}, which is not a class id")
        values, outline = values[:4] if pose or _is_pose(values) else values, None
        if len(values) in (4, 5):  # a fifth value is a tool's confidence
            x, y, width, height = values[:4]
            corners = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
        elif len(values) >= 6 and len(values) % 2 == 0:
            corners, outline = bounds(values), [values]
        else:
            raise ValueError(f"line {number} has {len(words)} values, not a class and a box or polygon")
        if max(values) > 2:
            raise ValueError(f"line {number} seems to be in pixels; YOLO coordinates run from 0 to 1")
        rows.append((int(index), corners, outline))
    return rows


def read(folder: Folder, label_files: list[Path]) -> Labels:
    description = describe(folder)
    yaml_file = description.file
    if "names" in description.fields:
        names_file, names = yaml_file, description.names
    else:
        names_file, listed = folder.class_list()
        names = dict(enumerate(listed))
    splits = listed_splits(folder, description := description if yaml_file else darknet_lists(folder))

    pairs = folder.pair(label_files)
    rows = {}
    for file, image in pairs.items():
        if image is None:
            folder.report(file, "has no image")
            continue
        with folder.reading(file):
            rows[image] = file, _rows(file, "kpt_shape" in description.fields)
    used = {index: file for file, boxes in rows.values() for index, *_ in boxes}
    if names_file is None:
        names = {index: str(index) for index in range(min(max(used, default=-1), 9999) + 1)}
        folder.report(folder.root, "has no data.yaml or classes.txt, so classes are named by their ids")
    if beyond := used.keys() - names.keys():
        raise VedetteError(
            f"{used[max(beyond)]} uses class id {max(beyond)}, but {names_file or 'the set'} names "
            f"{len(names)} class(es), counted from 0. Complete the list or correct the label."
        )

    # By YOLO's convention an image without a file is a background, if it lies among labelled ones.
    paired = set(pairs.values())
    places = {image.parent for image in rows}
    stems = {image.with_suffix("") for image in rows}
    for image in folder.images:
        if image in paired:
            continue
        if image.with_suffix("") in stems:
            folder.report(image, "shares its label file's name with another image; left out")
        elif image.parent in places:
            folder.report(image, "has no label file; read as a background with no objects")
            rows[image] = image, []
        else:
            folder.report(image, "lies in a folder that has no labels; left out")

    entries = []
    for image, (file, boxes) in rows.items():
        if splits and image not in splits and not folder.split_of(image):
            folder.report(
                image, f"is in none of the splits of {description.file and description.file.name}; left out"
            )
            continue
        given: list[str | None] = [*splits.get(image, ())] or [folder.split_of(image)]
        named = [Box(names[index], corners, outline=outline) for index, corners, outline in boxes]
        paint = partial(outlines.paint, named, True) if folder.task == "segment" else None
        entries += [Entry(image, file, named, split, normalised=True, paint=paint) for split in given]
    return Labels(entries, list(names.values()))


def write(dataset: Dataset, out: Path) -> None:
    for split, sample, image in copy_images(dataset, out / "images"):
        corners = sample.xyxy / (sample.size * 2)
        rows = [
            f"{index} {(x1 + x2) / 2:.7f} {(y1 + y2) / 2:.7f} {x2 - x1:.7f} {y2 - y1:.7f}\n"
            for index, (x1, y1, x2, y2) in zip(sample.class_ids, corners, strict=True)
        ]
        (out / "labels" / split).mkdir(parents=True, exist_ok=True)
        (out / "labels" / split / f"{image.stem}.txt").write_text("".join(rows), encoding="utf-8")
    places = {split: f"images/{split}" for split in SPLITS if split in dataset.splits}
    description = yaml.safe_dump(
        {**places, "names": list(dataset.classes)}, allow_unicode=True, sort_keys=False
    )
    (out / "data.yaml").write_text(description, encoding="utf-8")
