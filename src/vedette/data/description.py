"""Reading a set's classes and splits from its data.yaml or ImageSets folder."""

import os
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml

from vedette.data.folder import Folder, class_name, split_named
from vedette.media.images import is_image
from vedette.utils.documents import opening, read_lines, read_yaml
from vedette.utils.errors import VedetteError


@dataclass(frozen=True)
class Description:
    file: Path | None
    fields: dict[str, Any]  # with keys in lower case

    @property
    def names(self) -> dict[int, str]:
        names = self.fields.get("names", [])
        try:
            pairs = enumerate(names) if isinstance(names, list) else names.items()
            return dict(sorted((int(index), class_name(name.strip())) for index, name in pairs))
        except (AttributeError, ValueError) as error:
            raise VedetteError(
                f"{self.file}: `names` must be a list of class names, or a map from ids to them."
            ) from error


def describe(folder: Folder) -> Description:
    """The set's data.yaml, under whatever name."""
    found = {}
    for file in [folder.chosen] if folder.chosen else folder.ending(".yaml", ".yml"):
        expected = file == folder.chosen or file.stem.lower() in ("data", "dataset")
        try:
            tree = read_yaml(file)
        except VedetteError:
            if expected:
                raise
            continue
        if isinstance(tree, yaml.MappingNode) and (
            expected or any(str(key.value).lower() == "names" for key, _ in tree.value)
        ):
            try:
                found[file] = {
                    key.lower(): value for key, value in yaml.BaseLoader("").construct_document(tree).items()
                }
            except yaml.YAMLError as error:
                raise VedetteError(f"{file} is not valid YAML: {error}") from error
    ranked = sorted(found, key=lambda file: (len(file.parts), file.stem.lower() != "data"))
    if len(ranked) > 1 and len(ranked[0].parts) == len(ranked[1].parts):
        rivals = [found[file].get("names") for file in ranked[:2]]
        if rivals[0] != rivals[1]:
            raise VedetteError(
                f"{ranked[0]} and {ranked[1]} name different classes. Give one of them as DATA."
            )
    return Description(ranked[0], found[ranked[0]]) if ranked else Description(None, {})


def darknet_lists(folder: Folder) -> Description:
    """The splits of Darknet's .data file, or else of a train.txt and a valid.txt that list pictures."""
    for file in folder.ending(".data"):
        pairs = (line.partition("=") for line in opening(file).splitlines())
        if fields := {
            key.strip(): value.strip() for key, _, value in pairs if key.strip() in ("train", "valid")
        }:
            return Description(file, fields)
    lists = [
        file
        for file in folder.ending(".txt")
        if file.parent == folder.root
        and split_named(file.stem)
        and is_image(Path(opening(file).partition("\n")[0].strip()))
    ]
    return (
        Description(lists[0], {file.stem: file.name for file in lists})
        if len(lists) > 1
        else Description(None, {})
    )


def _locate(folder: Folder, written: str, bases: list[Path]) -> Path | None:
    """A path from a data.yaml. Sets get moved, so leading folders are dropped until the rest exists."""
    parts = PureWindowsPath(written).parts
    if Path(written).is_relative_to(bases[0]) and (whole := folder.existing(Path(written))):
        return whole
    tails = [parts[start:] for start in range(len(parts)) if not {"..", "\\"} & set(parts[start:])] or [()]
    inside = (base.joinpath(*tail) for tail in tails for base in bases)
    return next(filter(None, map(folder.existing, inside)), None)


def listed_splits(folder: Folder, description: Description) -> dict[Path, list[str]]:
    """The splits that the data.yaml puts each image in."""
    if (file := description.file) is None:
        return {}
    bases = [file.parent]
    if isinstance(path := description.fields.get("path"), str) and (base := _locate(folder, path, bases)):
        bases.append(base)
    splits: dict[Path, list[str]] = {}
    for key, value in description.fields.items():
        if not (split := split_named(key)) or value in ("", "null", "~"):
            continue
        for written in map(str, value if isinstance(value, list) else [value]):
            if (place := _locate(folder, written, bases)) is None:
                if split != "test" and (file.parent / written).exists():
                    raise VedetteError(
                        f"{file}: `{key}` lies outside {folder.root}. Give a folder that holds both."
                    )
                folder.report(file, f"`{key}` names {written}, which is not in this folder")
                continue
            if place.is_dir():
                images = [image for image in folder.images if str(image).startswith(f"{place}{os.sep}")]
            else:
                listed = {line: folder.image_named(line, place) for line in read_lines(place) if line}
                images = [image for image in listed.values() if image]
                for line in (line for line, image in listed.items() if not image):
                    folder.report(place, f"lists {line}, which is not in this folder")
            for image in images:
                splits.setdefault(image, []).append(split)
    return splits


def listed_stems(folder: Folder, kind: str) -> dict[str, set[str]]:
    """The stems that the lists in `ImageSets/<kind>` put in each split."""
    lists = {
        file: "trainval" if file.stem.lower() == "trainval" else split_named(file.stem)
        for file in folder.ending(".txt")
        # Lists such as `boat_train.txt` are per class, and say nothing about splits.
        if file.parent.name.lower() in (kind, "imagesets") and file.stem.isalpha()
    }
    stems = {split: set(map(folder.stem_listed, read_lines(file))) for file, split in lists.items() if split}
    if "trainval" in stems:
        stems.setdefault("train", stems.pop("trainval") - stems.get("val", set()))
    return stems
