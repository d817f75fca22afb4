"""From a folder to a Dataset: recognise the format, check labels against pictures, split."""

import os
from pathlib import Path

import numpy as np

from vedette.core import boxes
from vedette.core.errors import VedetteError
from vedette.core.files import PathLike
from vedette.core.letterbox import Size
from vedette.core.progress import progress
from vedette.core.threads import cores, overlap
from vedette.data import duplicates
from vedette.data.dataset import SPLITS, Dataset, Sample
from vedette.data.folder import Entry, Folder, Labels
from vedette.data.formats import READERS
from vedette.data.splits import hold_out
from vedette.media.images import UnreadableImage, read_reduced


def _read_labels(folder: Folder) -> tuple[str, Labels]:
    """Reads the format that labels the most pictures."""
    found = {name: files for name, reader in READERS.items() if (files := reader.find(folder))}
    if folder.chosen:
        named = "coco" if folder.chosen.suffix.lower() == ".json" else "yolo"
        found = {name: files for name, files in found.items() if name == named}
    if not found:
        raise VedetteError(
            f"{folder.chosen or folder.root} has {len(folder.images)} image(s) and no YOLO, Pascal VOC, COCO "
            "or labelme labels. Give the folder that holds both the images and their labels."
        )
    read, problems = {}, {}
    for name, files in found.items():
        problems[name] = folder.problems = []
        read[name] = READERS[name].read(folder, files)
    labelled = {name: sum(e.label_file != e.image for e in labels.entries) for name, labels in read.items()}
    best = max(labelled, key=lambda name: labelled[name])
    folder.problems = problems[best]
    for name in (name for name in found if name != best and labelled[name]):
        folder.report(found[name][0], f"the folder also has {name} labels; only its {best} labels are read")
    return best, read[best]


def _look(entry: Entry) -> tuple[Size, np.ndarray] | UnreadableImage:
    """A picture's size and fingerprint. Decoding it to the end also finds one that was cut short."""
    try:
        thumbnail, size = read_reduced(entry.embedded or entry.image, duplicates.THUMBNAIL)
    except UnreadableImage as error:
        return error
    return size, duplicates.fingerprint(thumbnail)


def _sample(folder: Folder, entry: Entry, size: Size, fingerprint: np.ndarray, ids: dict[str, int]) -> Sample:
    written = np.array([box.xyxy for box in entry.boxes], float).reshape(-1, 2, 2)
    xyxy = np.sort(written * (size if entry.normalised else 1), axis=1).reshape(-1, 4)
    xyxy = boxes.clip(xyxy, *size)
    areas = boxes.area(xyxy)
    usable = np.isfinite(written).all(axis=(1, 2)) & (areas > 0)
    keep, seen = [], set()
    for index, box in enumerate(entry.boxes):
        where = f"the {box.label!r} box at {[round(value, 3) for value in box.xyxy]}"
        if not usable[index]:
            folder.report(
                entry.label_file, f"{where} has no area inside {entry.image.name}; that box is left out"
            )
        elif where in seen:
            folder.report(entry.label_file, f"{where} is given twice in {entry.image.name}; read once")
        else:
            keep.append(index)
            seen.add(where)
    kept = [entry.boxes[index] for index in keep]
    return Sample(
        path=entry.image,
        size=size,
        xyxy=xyxy[keep],
        class_ids=np.array([ids[box.label] for box in kept], int),
        crowd=np.array([box.crowd for box in kept], bool),
        areas=np.array([entry.boxes[index].area or areas[index] for index in keep], float),
        fingerprint=fingerprint,
        embedded=entry.embedded,
        coco_id=entry.coco_id,
    )


def _samples(folder: Folder, entries: list[Entry], classes: tuple[str, ...]) -> dict[str, list[Sample]]:
    ids = {name: index for index, name in enumerate(classes)}
    splits: dict[str, list[Sample]] = {split: [] for split in SPLITS}
    seen = set()
    with progress("Reading images") as update:
        for done, (entry, look) in enumerate(zip(entries, overlap(_look, entries, cores(), 32), strict=True)):
            update(done / len(entries))
            split = entry.split or "train"
            if isinstance(look, UnreadableImage):
                folder.report(entry.label_file if entry.embedded else entry.image, f"{look.reason}; left out")
            elif (stated := entry.stated_size) and all(stated) and stated != look[0]:
                folder.report(
                    entry.label_file,
                    f"was drawn on a {stated[0]}x{stated[1]} picture, but {entry.image.name} is "
                    f"{look[0][0]}x{look[0][1]} as displayed, so the boxes may not fit it; left out",
                )
            elif (split, entry.image) in seen:
                folder.report(entry.label_file, f"labels {entry.image.name} a second time; the first is read")
            else:
                seen.add((split, entry.image))
                splits[split].append(_sample(folder, entry, *look, ids))
    return splits


def dataset_root(data: PathLike) -> Path:
    """The folder of a data set that is given as that folder, as a data.yaml or as a COCO file."""
    path = Path(os.path.abspath(data))  # noqa: PTH100 (resolving links would rename the user's files)
    if not path.exists():
        raise VedetteError(f"{data} does not exist.")
    if path.is_dir():
        return path
    if path.suffix.lower() not in (".yaml", ".yml", ".json"):
        raise VedetteError(f"{data} is not a data set. Give its folder, its data.yaml or a COCO file.")
    return path.parents[path.parent.name.lower() == "annotations"]


def read_dataset(data: PathLike) -> Dataset:
    """Reads and checks every label and picture. Writes nothing."""
    chosen = Path(os.path.abspath(data))  # noqa: PTH100
    folder = Folder(dataset_root(data), chosen if chosen.is_file() else None)
    name, labels = _read_labels(folder)
    # Undeclared classes go in alphabetical order, which does not depend on the order of the files.
    used = sorted({box.label for entry in labels.entries for box in entry.boxes})
    classes = tuple(dict.fromkeys(labels.classes + used))
    splits = _samples(folder, sorted(labels.entries, key=lambda entry: entry.image), classes)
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
        splits["train"], splits["val"] = hold_out(splits["train"])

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
    return Dataset(
        folder.root, name, classes, filled, list(dict.fromkeys(folder.problems)), own_split, complete
    )
