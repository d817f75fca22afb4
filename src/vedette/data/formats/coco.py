"""COCO: a JSON file per split, and the results files that detectors write against it."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from vedette.core.boxes import from_xywh, to_xywh
from vedette.core.detections import Detections
from vedette.data.dataset import Dataset, Sample
from vedette.data.folder import Box, Entry, Folder, Labels, class_name, split_named, turned
from vedette.data.formats import outlines
from vedette.data.formats.copying import copy_images
from vedette.utils.documents import LARGEST_TABLE, opening, read_text
from vedette.utils.errors import VedetteError

_OUTLINED = re.compile(r'"segmentation"\s*:\s*(\{|\[\s*\[)')


def find(folder: Folder) -> list[Path]:
    """JSON files that look like COCO; one cut short still does, so that it gets reported."""
    return [
        file
        for file in ([folder.chosen] if folder.chosen else folder.ending(".json"))
        if file.suffix.lower() == ".json"
        and not file.name.startswith(("captions_", "person_keypoints_"))
        and folder.may_hold(file, b'"file_name"', per_image=False)
        and not opening(file).lstrip().startswith("[")
        and (folder.task != "segment" or _OUTLINED.search(read_text(file, LARGEST_TABLE, "replace")))
    ]


def _categories(content: dict[str, Any]) -> dict[Any, str]:
    """Names by id, in id order, without the parent that Roboflow adds and never uses."""
    used = {annotation["category_id"] for annotation in content.get("annotations", ())}
    parents = {c.get("supercategory") for c in content["categories"] if c["id"] != 0}
    return {
        category["id"]: class_name(category["name"])
        for category in sorted(content["categories"], key=lambda category: category["id"])
        if category["id"] in used or category["id"] != 0 or category["name"] not in parents
    }


def _box(item: dict[str, Any], label: str) -> Box:
    """CVAT, known by its `attributes`, keeps a box's turn there, and calls every brushed mask a crowd."""
    x, y, width, height = map(float, item["bbox"])
    from_cvat, outline = item.get("attributes"), item.get("segmentation") or None
    degrees = float(from_cvat.get("rotation") or 0) if isinstance(from_cvat, dict) and not outline else 0
    brushed = isinstance(from_cvat, dict) and "occluded" in from_cvat and isinstance(outline, dict)
    crowd = bool(int(item.get("iscrowd") or 0)) and not brushed
    area = float(item["area"]) if item.get("area") else None
    return Box(label, turned([x, y, x + width, y + height], degrees), crowd, area, outline)


def _read_file(folder: Folder, file: Path, split: str | None) -> tuple[list[Entry], dict[Any, str]]:
    content = json.loads(read_text(file, LARGEST_TABLE))
    names = _categories(content)
    if not content.get("annotations") and file.name.startswith("image_info"):
        folder.report(file, "lists images but labels none, so it is not read")
        return [], {}
    annotations = defaultdict(list)
    for annotation in content.get("annotations", ()):
        annotations[annotation["image_id"]].append(annotation)
    if len({record["id"] for record in content["images"]}) < len(content["images"]):
        raise ValueError("several images share an id")

    entries = []
    for record in content["images"]:
        items = annotations.pop(record["id"], [])
        if (image := folder.image_named(record["file_name"], file)) is None:
            folder.report(file, f"names {record['file_name']}, which is not here or is here twice")
            continue
        with folder.reading(file, f"{image.name} is left out"):
            boxes = []
            for item in items:
                if item["category_id"] not in names:
                    raise ValueError(f"category {item['category_id']} is not declared")
                boxes.append(_box(item, names[item["category_id"]]))
            size = int(record.get("width") or 0), int(record.get("height") or 0)
            place = split or folder.split_of(image)
            paint = partial(outlines.paint, boxes, False) if folder.task == "segment" else None
            entries.append(
                Entry(image, file, boxes, place, stated_size=size, coco_id=record["id"], paint=paint)
            )
    if annotations:
        folder.report(file, f"has annotations for {len(annotations)} image id(s) that it does not list")
    return entries, names


def read(folder: Folder, label_files: list[Path]) -> Labels:
    labels = Labels([], [])
    splits = {file: split_named(file.stem.split(".")[0]) or folder.split_of(file) for file in label_files}
    # The training file sets the class order, since splits may number their categories differently.
    for file in sorted(label_files, key=lambda file: splits[file] != "train"):
        with folder.reading(file, "its images are left out"):
            entries, names = _read_file(folder, file, splits[file])
            labels.entries += entries
            labels.classes += names.values()
            if names:
                labels.coco_categories[splits[file]] = {name: number for number, name in names.items()}
    # Of two files that name one picture, that with its labels is the one that counts.
    labels.entries.sort(key=lambda entry: not entry.boxes)
    if not folder.chosen:
        folder.report_unlabelled(entry.image for entry in labels.entries)
    return labels


def image_ids(samples: Sequence[Sample]) -> list[int | str]:
    """The set's own ids where it has usable ones, or else 1, 2, 3 and so on."""
    own = [sample.coco_id for sample in samples if sample.coco_id is not None]
    return own if len(set(own)) == len(samples) else list(range(1, len(samples) + 1))


def category_ids(dataset: Dataset, split: str) -> dict[str, int]:
    return dataset.coco_categories.get(split) or {name: i for i, name in enumerate(dataset.classes, 1)}


def write(dataset: Dataset, out: Path) -> None:
    copies = {(split, sample): image for split, sample, image in copy_images(dataset, out / "images")}
    for split, samples in dataset.splits.items():
        categories = category_ids(dataset, split)
        images: list[dict[str, Any]] = []
        annotations: list[dict[str, Any]] = []
        for number, sample in zip(image_ids(samples), samples, strict=True):
            name = copies[split, sample].relative_to(out).as_posix()
            images.append(
                {"id": number, "file_name": name, "width": sample.size[0], "height": sample.size[1]}
            )
            columns = sample.class_ids, to_xywh(sample.xyxy).round(4), sample.areas.round(4), sample.crowd
            for index, box, area, crowd in zip(*(column.tolist() for column in columns), strict=True):
                annotations.append(
                    {
                        "id": len(annotations) + 1,  # pycocotools never matches an annotation whose id is 0
                        "image_id": number,
                        "category_id": categories[dataset.classes[index]],
                        "bbox": box,
                        "area": area,
                        "iscrowd": int(crowd),
                    }
                )
        listed = [{"id": number, "name": name} for name, number in categories.items()]
        content = {"info": {}, "images": images, "annotations": annotations, "categories": listed}
        (out / f"{split}.json").write_text(json.dumps(content), encoding="utf-8")


def read_results(file: Path, dataset: Dataset, split: str) -> list[Detections]:
    """A COCO results file as detections for each sample of a split, under the ids that `write` gives."""
    samples = dataset.split(split)
    by_id = {number: index for index, number in enumerate(image_ids(samples))}
    by_name: dict[str, list[int]] = defaultdict(list)
    for index, sample in enumerate(samples):
        by_name[sample.path.name].append(index)
        by_name[sample.path.stem].append(index)
    categories = {
        number: dataset.classes.index(name) for name, number in category_ids(dataset, split).items()
    }
    hint = "Use the ids that `vedette convert --to coco` writes for this split."

    rows: list[list[list[float]]] = [[] for _ in samples]
    try:
        for result in json.loads(read_text(file, LARGEST_TABLE)):
            key = PureWindowsPath(result["file_name"]).name if "file_name" in result else result["image_id"]
            places = [by_id[key]] if key in by_id else by_name.get(key, [])
            if len(places) != 1:
                raise VedetteError(f"{file}: image {key!r} does not name one image of {split!r}. {hint}")
            if result["category_id"] not in categories:
                known = ", ".join(f"{number} = {dataset.classes[i]}" for number, i in categories.items())
                raise VedetteError(f"{file}: category {result['category_id']!r} is none of {known}. {hint}")
            rows[places[0]].append([*result["bbox"], result["score"], categories[result["category_id"]]])
        tables = [np.array(found, float).reshape(len(found), 6) for found in rows]
        if not all(np.isfinite(table).all() for table in tables):
            raise ValueError("a box or score is not a finite number")
    except (ValueError, KeyError, TypeError, RecursionError, OverflowError) as error:
        raise VedetteError(
            f"{file} is not a COCO results list of image_id, category_id, bbox and score ({error})."
        ) from error
    return [Detections(from_xywh(t[:, :4]), t[:, 4], t[:, 5].astype(int), dataset.classes) for t in tables]
