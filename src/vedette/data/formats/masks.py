"""Mask images: one per picture, whose pixels are class values."""

from functools import partial
from pathlib import Path

import numpy as np

from vedette.core.letterbox import Size, size_of
from vedette.core.masks import IGNORED, histogram
from vedette.data.dataset import Dataset
from vedette.data.description import describe, listed_splits, listed_stems
from vedette.data.folder import Entry, Folder, Labels, class_name
from vedette.data.formats.copying import copy_images
from vedette.data.palette import Palette, deduce
from vedette.media.mask_images import COLOURED, colour_of, read_mask
from vedette.utils import files
from vedette.utils.documents import read_lines
from vedette.utils.errors import Unreadable, VedetteError
from vedette.utils.threads import cores, parallel_map

_BACKGROUNDS = {"background", "bg", "none", "unlabeled", "unlabelled", "背景"}


def find(folder: Folder) -> list[Path]:
    return list(folder.masks)


def _survey(file: Path) -> tuple[Size, dict[int, int]] | Unreadable:
    """A mask's size, and its pixels per key."""
    try:
        keys = read_mask(file)
    except Unreadable as error:
        return error
    if keys.dtype == np.uint8:
        counts = histogram(keys)
        seen, counts = np.flatnonzero(counts), counts[counts > 0]
    else:
        seen, counts = np.unique(keys, return_counts=True)
    if len(seen) > 256:
        return Unreadable(file, f"has {len(seen)} colours or values, so it is a picture and not a mask")
    return size_of(keys), dict(zip(seen.tolist(), counts.tolist(), strict=True))


def _is_background(name: str) -> bool:
    return name.strip("_").casefold() in _BACKGROUNDS


def _declared(folder: Folder, largest: int) -> tuple[str, list[str]]:
    """The names of the background and of the classes. `largest` is the largest value short of 255."""
    file, names = folder.class_list()
    if file is None:
        names = list(describe(folder).names.values())
    if names and _is_background(names[0]):
        return names[0], names[1:]
    # A list that was written for boxes starts at value 1.
    for_boxes = not file or folder.has_label_files or any(map(_is_background, read_lines(file)))
    return ("background", names) if for_boxes or len(names) in (0, 1, largest) else (names[0], names[1:])


def _colour_map(file: Path, masks: dict[Path, dict[int, int]]) -> Palette:
    """CVAT's labelmap.txt, whose lines begin `name:red,green,blue`."""
    try:
        rows = [line.split(":")[:2] for line in read_lines(file) if line and not line.startswith("#")]
        names = {
            int.from_bytes(bytes(map(int, rgb.split(","))), "big"): class_name(name) for name, rgb in rows
        }
    except ValueError as error:
        raise VedetteError(f"{file}: each line must begin like `ship:255,0,0` ({error}).") from error
    classes = [name for name in names.values() if not _is_background(name)]
    values = {0: 0}
    for mask, counts in masks.items():
        for key in counts.keys() - values.keys():
            if (name := names.get(colour_of(key))) is None:
                raise VedetteError(
                    f"{mask} has the colour #{colour_of(key):06x}, which {file} does not list."
                )
            values[key] = classes.index(name) + 1 if name in classes else 0
    return Palette(classes, values)


def _paint(file: Path, palette: Palette, size: Size, ids: dict[str, int]) -> np.ndarray:
    keys, known = read_mask(file), sorted(palette.values)
    values = np.array([palette.values[key] for key in known], np.uint8)
    if keys.dtype == np.uint8:
        return values[np.searchsorted(known, np.arange(256)).clip(max=len(known) - 1)][keys]
    return values[np.searchsorted(known, keys)]


def read(folder: Folder, label_files: list[Path]) -> Labels:
    sizes, masks = {}, {}
    for file, seen in zip(label_files, parallel_map(_survey, label_files, cores(), 32), strict=True):
        if isinstance(seen, Unreadable):
            folder.report(file, f"{seen.reason}; its image is left out")
        else:
            sizes[file], masks[file] = seen
    keys = {key for counts in masks.values() for key in counts}
    background, names = _declared(folder, max(keys - {IGNORED}, default=0))
    colour_maps = [file for file in folder.files if file.name.lower() == "labelmap.txt"]
    coloured = colour_maps and max(keys, default=0) >= COLOURED
    palette = _colour_map(colour_maps[0], masks) if coloured else deduce(masks, names)
    if palette.guessed:
        folder.report(
            folder.root, "has no classes.txt that fits its masks, so classes are named by their values"
        )

    pairs = folder.pair(label_files, folder.masks)
    by_image, by_stem = listed_splits(folder, describe(folder)), listed_stems(folder, "segmentation")
    entries = []
    for file in masks:
        if (image := pairs[file]) is None:
            folder.report(file, "has no image, or is a second mask for it")
            continue
        listed = by_image.get(image) or [
            split for split, stems in by_stem.items() if image.stem.strip() in stems
        ]
        if not listed and (by_image or "train" in by_stem) and not folder.split_of(image):
            folder.report(image, "is in none of the listed splits; left out")
            continue
        given: list[str | None] = [*listed] or [folder.split_of(image)]
        paint = partial(_paint, file, palette)
        entries += [Entry(image, file, [], split, stated_size=sizes[file], paint=paint) for split in given]
    folder.report_unlabelled(pairs.values())
    return Labels(entries, palette.classes, background=background)


def write(dataset: Dataset, out: Path) -> None:
    for split, sample, image in copy_images(dataset, out / "images"):
        assert sample.mask
        (out / "masks" / split).mkdir(parents=True, exist_ok=True)
        (out / "masks" / split / f"{image.stem}.png").write_bytes(sample.mask.png)
    files.write(
        out / "classes.txt", "".join(f"{name}\n" for name in (dataset.background, *dataset.classes)).encode()
    )
