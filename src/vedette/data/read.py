"""From a folder to a Dataset: recognise the format, check labels against pictures, split."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np

from vedette.core import boxes
from vedette.core.masks import MOST_CLASSES, regions
from vedette.data import duplicates
from vedette.data.dataset import SPLITS, Dataset, Mask, Sample
from vedette.data.folder import Entry, Folder, Labels
from vedette.data.formats import BOX_READERS, MASK_READERS
from vedette.data.splits import SPLIT_VERSION, VAL_SHARE, held_out
from vedette.media.images import read_reduced
from vedette.utils.errors import Unreadable, VedetteError
from vedette.utils.files import PathLike, exists
from vedette.utils.progress import progress
from vedette.utils.threads import cores, parallel_map

_DESCRIPTIONS = (".yaml", ".yml", ".json")  # of the files that can stand for a data set
_TINT = 2  # the most by which a grey picture's channels differ


def _find_labels(folder: Folder, readers: dict[str, ModuleType]) -> dict[str, list[Path]]:
    if folder.chosen:
        named = ("coco", "label-studio") if folder.chosen.suffix.lower() == ".json" else ("yolo", "masks")
        readers = {name: reader for name, reader in readers.items() if name in named}
    return {name: files for name, reader in readers.items() if (files := reader.find(folder))}


def _read_labels(folder: Folder) -> tuple[str, Labels]:
    """Reads the format that labels the most pictures. Boxes come before masks, unless masks are wanted."""
    found = {} if folder.task == "segment" else _find_labels(folder, BOX_READERS)
    if not (found := found or _find_labels(folder, MASK_READERS)):
        wanted = (
            "masks, polygons or labelme shapes, which segmentation needs. Masks go in a folder named "
            "`masks`, under their images' names"
            if folder.task == "segment"
            else "YOLO, Pascal VOC, COCO, labelme, CVAT, Label Studio or CSV labels, or masks. "
            "Give the folder that holds both "
            "the images and their labels, or label them with `train --find` or `vedette label`"
        )
        raise VedetteError(
            f"{folder.chosen or folder.root} has {len(folder.images)} image(s) and no {wanted}."
        )
    read, problems = {}, {}
    for name, files in found.items():
        problems[name] = folder.problems = []
        read[name] = (BOX_READERS | MASK_READERS)[name].read(folder, files)
    labelled = {name: sum(e.label_file != e.image for e in labels.entries) for name, labels in read.items()}
    best = max(labelled, key=lambda name: labelled[name])
    folder.problems = problems[best]
    for name in (name for name in found if name != best and labelled[name]):
        folder.report(found[name][0], f"the folder also has {name} labels; only its {best} labels are read")
    return best, read[best]


def _look(ids: dict[str, int], entry: Entry) -> Sample | Unreadable:
    """A picture, with its mask if it has one. Decoding it to the end also finds one that was cut short."""
    try:
        thumbnail, size = read_reduced(entry.embedded or entry.image, duplicates.THUMBNAIL)
        values = entry.paint(size, ids) if entry.paint else None
    except Unreadable as error:
        return error
    except VedetteError as error:
        return Unreadable(entry.image, str(error))
    mask, parts = None, [np.empty((0, 6))]
    if values is not None:
        mask = Mask.of(values)
        for index in np.flatnonzero(mask.pixels[1 : 1 + len(ids)]):
            _, xyxy, areas = regions(values == index + 1)
            parts.append(np.column_stack([xyxy, np.full(len(areas), index), areas]))
    table = np.concatenate(parts)
    return Sample(
        path=entry.image,
        size=size,
        xyxy=table[:, :4],
        class_ids=table[:, 4].astype(int),
        crowd=np.zeros(len(table), bool),
        areas=table[:, 5],
        fingerprint=duplicates.fingerprint(thumbnail),
        embedded=entry.embedded,
        coco_id=entry.coco_id,
        mask=mask,
        grey=bool(np.abs(np.diff(thumbnail.astype(np.int16))).max() <= _TINT),
        labelled_by=entry.labelled_by,
    )


def _with_boxes(folder: Folder, entry: Entry, sample: Sample, ids: dict[str, int]) -> Sample:
    size = sample.size
    written = np.array([box.xyxy for box in entry.boxes], float).reshape(-1, 2, 2)
    xyxy = np.sort(written * (size if entry.normalised else 1), axis=1).reshape(-1, 4)
    xyxy = boxes.clip(xyxy, *size)
    areas = boxes.area(xyxy)
    usable = np.isfinite(written).all(axis=(1, 2)) & (areas > 0)
    keep, seen = [], set()
    for index, box in enumerate(entry.boxes):
        where = f"the {box.label!r} box at {[round(value, 3) for value in box.xyxy]}"
        key = box.label, *xyxy[index].round(2)
        if not usable[index]:
            folder.report(
                entry.label_file, f"{where} has no area inside {entry.image.name}; that box is left out"
            )
        elif key in seen:
            folder.report(entry.label_file, f"{where} is given twice in {entry.image.name}; read once")
        else:
            keep.append(index)
            seen.add(key)
    kept = [entry.boxes[index] for index in keep]
    return replace(
        sample,
        xyxy=xyxy[keep],
        class_ids=np.array([ids[box.label] for box in kept], int),
        crowd=np.array([box.crowd for box in kept], bool),
        areas=np.array([entry.boxes[index].area or areas[index] for index in keep], float),
    )


def _samples(folder: Folder, entries: list[Entry], classes: tuple[str, ...]) -> dict[str, list[Sample]]:
    ids = {name: index for index, name in enumerate(classes)}
    splits: dict[str, list[Sample]] = {split: [] for split in SPLITS}
    seen = set()
    with progress("Reading images") as update:
        looks = parallel_map(partial(_look, ids), entries, cores(), 32)
        for done, (entry, look) in enumerate(zip(entries, looks, strict=True)):
            update(done / len(entries))
            split = entry.split or "train"
            if isinstance(look, Unreadable):
                folder.report(entry.label_file if entry.embedded else entry.image, f"{look.reason}; left out")
            elif (stated := entry.stated_size) and all(stated) and stated != look.size:
                folder.report(
                    entry.label_file,
                    f"was drawn on a {stated[0]}x{stated[1]} picture, but {entry.image.name} is "
                    f"{look.size[0]}x{look.size[1]} as displayed, so the labels may not fit it; left out",
                )
            elif (split, entry.image) in seen:
                folder.report(entry.label_file, f"labels {entry.image.name} a second time; the first is read")
            else:
                seen.add((split, entry.image))
                splits[split].append(look if look.mask else _with_boxes(folder, entry, look, ids))
    return splits


def _needed(entries: list[Entry], split: str | None) -> list[Entry]:
    """A held-out split that the set has of its own can be read without the rest."""
    own = [entry for entry in entries if entry.split == split != "train"] if split else []
    trained = {entry.image for entry in entries if entry.split in (None, "train")}
    return own if any(entry.image not in trained for entry in own) else entries


def dataset_root(data: PathLike) -> Path:
    """The folder of a data set that is given as that folder, as a data.yaml or as a COCO file."""
    path = Path(os.path.abspath(data))  # noqa: PTH100 (resolving links would rename the user's files)
    if not exists(path):
        raise VedetteError(f"{data} does not exist.")
    if path.is_dir():
        return path
    if path.suffix.lower() == ".zip":
        raise VedetteError(f"{data} is a zip file. Unpack it, and give the folder.")
    if path.suffix.lower() not in _DESCRIPTIONS:
        raise VedetteError(f"{data} is not a data set. Give its folder, its data.yaml or a COCO file.")
    return path.parents[path.parent.name.lower() == "annotations"]


def has_labels(data: PathLike) -> bool:
    """False for a video, and for a folder with only pictures and videos."""
    if (path := Path(data)).is_file():
        return path.suffix.lower() in (*_DESCRIPTIONS, ".zip")
    return bool(_find_labels(Folder(dataset_root(path), None, None), BOX_READERS | MASK_READERS))


def read_dataset(
    data: PathLike,
    task: str | None = None,
    val_share: float = VAL_SHARE,
    test_share: float = 0.0,
    only: str | None = None,
    split_version: int = SPLIT_VERSION,
) -> Dataset:
    """Reads and checks every label and picture. Writes nothing.

    With no `task`, it follows from the labels. The shares are held out if the set has no `val` of its own.
    With `only`, other splits than that one may be missing.
    """
    chosen = Path(os.path.abspath(data))  # noqa: PTH100
    folder = Folder(dataset_root(data), chosen if chosen.is_file() else None, task)
    name, labels = _read_labels(folder)
    # Undeclared classes go in alphabetical order, which does not depend on the order of the files.
    used = sorted({box.label for entry in labels.entries for box in entry.boxes})
    classes = tuple(dict.fromkeys(labels.classes + used))
    masked = name == "masks" or task == "segment"
    if masked and (len(classes) > MOST_CLASSES or (name == "masks" and len(classes) < len(labels.classes))):
        raise VedetteError(
            f"{data}: masks need a name of its own for each class, and {MOST_CLASSES} classes at most."
        )
    splits = _samples(folder, sorted(_needed(labels.entries, only), key=lambda entry: entry.image), classes)
    if not any(splits.values()):
        causes = "".join(f"\n  {problem.file}: {problem.message}" for problem in folder.problems[:5])
        raise VedetteError(f"{data} has no usable labelled images.{causes}")

    if {s.path for s in splits["train"]} == {s.path for s in splits["val"]} != set():
        folder.report(
            folder.root, "gives the same images as train and val, so a val split is held out instead"
        )
        splits["val"] = []
    own_split = bool(splits["val"])
    if splits["train"] and not own_split:
        splits = held_out(splits, val_share, test_share, split_version)

    numbering = labels.coco_categories
    categories = {
        split: numbering.get(split) or numbering.get("train") or numbering.get(None) for split in splits
    }
    complete = {
        split: ids
        for split, ids in categories.items()
        if ids and all(classes[index] in ids for sample in splits[split] for index in sample.class_ids)
    }
    filled = {split: samples for split, samples in splits.items() if samples}
    problems, task = list(dict.fromkeys(folder.problems)), task or ("segment" if masked else "detect")
    return Dataset(
        folder.root,
        name,
        classes,
        filled,
        problems,
        own_split,
        complete,
        task,
        labels.background,
        split_version=split_version,
    )
