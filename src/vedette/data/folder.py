"""An index of a data set's files for the format readers, and the entries that they return."""

import csv
import math
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import islice, takewhile
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from vedette.core.letterbox import Size
from vedette.data.dataset import Problem
from vedette.media.images import is_image
from vedette.utils.documents import LARGEST_LABELS, LARGEST_TABLE, csv_rows, read_lines, read_text
from vedette.utils.errors import Unreadable, VedetteError
from vedette.utils.files import walk
from vedette.utils.text import legible

CLASS_LISTS = (
    "classes.txt",
    "predefined_classes.txt",
    "labels.txt",
    "obj.names",
    "class_names.txt",
    "_darknet.labels",
    "_classes.txt",
)
_MASK_WORDS = r"(?:masks?|labels?|annotations?|gt|ground_?truth|seg|segmentation(?:class|s)?)"
_MASK_FOLDER = re.compile(rf"(?:^|[_ -]){_MASK_WORDS}$|^{_MASK_WORDS}[_ -]")
_MASK_ENDING = re.compile(rf"[_. -]{_MASK_WORDS}$")
_ROLE = re.compile(rf"(?:^|[_ -])(?:{_MASK_WORDS}|(?:jpeg)?images|imgs?|xmls?)(?:$|[_ -])")
_NOT_PICTURES = re.compile(r"segmentationobject.*|segmentationclass.+")  # instances, and previews
_SURVEY_MAPS = ("mask.tif", "hazard.tif", "landing.csv")
_LOSSLESS = {".png", ".tif", ".tiff", ".bmp"}
_FAULTS = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    SyntaxError,
    OSError,
    csv.Error,
)
_SPLIT = re.compile(
    r"(?:^|[_. -])(?:(?P<train>train(?:ing)?)|(?P<val>val(?:id(?:ation)?)?)|(?P<test>test(?:ing)?))"
    r"\d*(?:[_. -](?:images|labels|masks|data|set|annotations))?$",
    re.IGNORECASE,
)


@dataclass
class Box:
    label: str
    xyxy: Sequence[float]  # as written: perhaps reversed, empty or outside the picture
    crowd: bool = False
    area: float | None = None
    outline: Any = None  # polygons, or a run-length code, as COCO has them


@dataclass
class Entry:
    """One picture's labels, before they are checked against the picture."""

    image: Path
    label_file: Path
    boxes: list[Box]
    split: str | None
    normalised: bool = False  # coordinates are fractions of the picture
    stated_size: Size | None = None
    embedded: bytes | None = None
    coco_id: int | str | None = None
    paint: Callable[[Size, dict[str, int]], np.ndarray] | None = None  # its mask, from its size and class ids
    labelled_by: str = ""


@dataclass
class Labels:
    entries: list[Entry]
    classes: list[str]  # the order that the set declares, if any
    coco_categories: dict[str | None, dict[str, int]] = field(default_factory=dict)
    background: str = "background"


@lru_cache(1024)
def split_named(word: str) -> str | None:
    """The split that a folder or file name such as `valid` or `instances_train2017` stands for."""
    return match.lastgroup if (match := _SPLIT.search(word)) else None


def class_name(written: object) -> str:
    """A name without the stray spaces and control characters that would make it another class."""
    return legible(" ".join(re.sub(r"[\x00-\x1f\x7f\u200b\ufeff]", " ", str(written)).split())) or "unnamed"


def bounds(coordinates: Sequence[float]) -> list[float]:
    """The box round points given as x, y, x, y and so on."""
    xs, ys = coordinates[0::2], coordinates[1::2]
    return [min(xs), min(ys), max(xs), max(ys)]


def turned(
    xyxy: Sequence[float], degrees: float, about: Sequence[float] = (), ellipse: bool = False
) -> list[float]:
    """The box round a box, or round its ellipse, that is turned clockwise `about` a point or its centre."""
    if not degrees % 360:
        return list(xyxy)
    cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    matrix, (first, last) = np.array([[cosine, -sine], [sine, cosine]]), np.reshape(xyxy, (2, 2))
    pivot = np.array(about) if about else (first + last) / 2
    centre = pivot + matrix @ ((first + last) / 2 - pivot)
    half = np.linalg.norm(matrix * (last - first) / 2, ord=2 if ellipse else 1, axis=1)
    return [*(centre - half).tolist(), *(centre + half).tolist()]


@lru_cache(1024)
def _folded(parts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(str.casefold, parts))


@lru_cache(1024)
def _without_roles(folders: tuple[str, ...]) -> tuple[str, ...]:
    """What `images/train/a.jpg` and `labels/train/a.txt` have in common."""
    return tuple(filter(None, (_ROLE.sub("", part) for part in folders)))


class Folder:
    def __init__(self, root: Path, chosen: Path | None = None, task: str | None = None) -> None:
        self.root = root
        self.chosen = chosen  # the data.yaml or COCO file, if the user named one
        found = walk(root)
        # A survey's folder may be given with its raster added, and then its maps are not pictures.
        maps = {file.with_name(name) for file in found if file.name == "survey.json" for name in _SURVEY_MAPS}
        self.files = [file for file in found if file not in maps]
        self.task = task  # what the labels are wanted for, if that is known
        images = [
            file
            for file in self.files
            if is_image(file) and not any(map(_NOT_PICTURES.fullmatch, self._folders(file)))
        ]
        self._labelled = {file.stem.casefold() for file in self.ending(".txt", ".xml", ".json")}
        self.masks = self._masks(images)
        self.images = [image for image in images if image not in self.masks]
        self.problems: list[Problem] = []
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        # A thousand clips may each have a frame of one name, so a stem alone is too wide a search.
        self._by_place: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        self._by_parent: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        for image in self.images:
            self._by_stem[stem := image.stem.casefold()].append(image)
            self._by_place[(*self._place(image), stem)].append(image)
            self._by_parent[(*self._folders(image)[-1:], image.name.casefold())].append(image)

    def _folders(self, file: Path) -> tuple[str, ...]:
        return _folded(file.parts[len(self.root.parts) : -1])

    def _masks(self, images: list[Path]) -> dict[Path, str]:
        """Each mask, and the stem of its picture. Its folder, or the end of its name, says that it is one."""
        suspects = {}
        for image in images:
            stem = image.stem.casefold()
            plain = stem if stem in self._labelled else _MASK_ENDING.sub("", stem)
            placed = any(map(_MASK_FOLDER.search, self._folders(image)))
            if plain != stem or (
                placed and (image.suffix.lower() in _LOSSLESS or stem not in self._labelled)
            ):
                suspects[image] = stem, plain
        pictured = {image.stem.casefold() for image in images if image not in suspects}
        return {
            mask: stem if stem in pictured else plain
            for mask, (stem, plain) in suspects.items()
            if {stem, plain} & pictured
        }

    @property
    def has_label_files(self) -> bool:
        return not self._labelled.isdisjoint(self._by_stem)

    def _place(self, file: Path) -> tuple[str, ...]:
        return _without_roles(self._folders(file))

    @cached_property
    def _spellings(self) -> dict[str, Path]:
        folders = {
            above for parent in {file.parent for file in self.files} for above in (parent, *parent.parents)
        }
        return {str(path).casefold(): path for path in (*folders, *self.ending(".txt"))}

    def existing(self, path: Path) -> Path | None:
        """A folder or a list, in whatever letter case it has here."""
        return path if path.exists() else self._spellings.get(str(path).casefold())

    def relative(self, file: Path) -> str:
        return Path(os.path.relpath(file, self.root)).as_posix()

    def report(self, file: Path, message: str) -> None:
        self.problems.append(Problem(self.relative(file), message))

    @contextmanager
    def reading(self, file: Path, outcome: str = "its image is left out") -> Iterator[None]:
        """Turns a fault in one label file into a problem, so that the rest of the set is still read."""
        try:
            yield
        except KeyError as error:
            self.report(file, f"lacks the field {error}; {outcome}")
        except RecursionError:
            self.report(file, f"nests too deeply; {outcome}")
        except Unreadable as error:
            self.report(
                error.source if isinstance(error.source, Path) else file, f"{error.reason}; {outcome}"
            )
        except _FAULTS as error:
            self.report(file, f"cannot be read ({error}); {outcome}")

    def ending(self, *suffixes: str) -> list[Path]:
        return [file for file in self.files if file.suffix.lower() in suffixes]

    def may_hold(self, file: Path, word: bytes, per_image: bool) -> bool:
        """Whether a file has this ASCII word in any Unicode encoding. Too large a one goes by its name."""
        beside = file.stem.casefold() in self._by_stem
        if file.stat().st_size > (LARGEST_LABELS if beside or per_image else LARGEST_TABLE):
            return beside == per_image
        return word in file.read_bytes().replace(b"\0", b"")

    def split_of(self, file: Path) -> str | None:
        return next(filter(None, map(split_named, self._folders(file))), None)

    def class_list(self) -> tuple[Path | None, list[str]]:
        """The file that lists the classes one to a line, and its names."""
        for file in (file for file in self.files if file.name.lower() == "_classes.csv"):
            header, *rows = filter(any, csv_rows(read_text(file)))
            values = [row[0].strip() for row in rows]
            if "pixel" in header[0].lower() and values == list(
                map(str, range(len(rows)))
            ):  # Roboflow's masks
                return file, [class_name(row[-1]) for row in rows]
        for name in (*CLASS_LISTS, *(file.name.lower() for file in self.ending(".names"))):
            found = {
                file: [
                    class_name(line)
                    for line in read_lines(file)
                    if line and line not in ("__ignore__", "_background_")
                ]
                for file in self.files
                if file.name.lower() == name
            }
            if found:
                longest = max(found, key=lambda file: len(found[file]))
                for file, names in found.items():
                    if names != found[longest][: len(names)]:
                        raise VedetteError(f"{file} and {longest} list different classes. Make them agree.")
                return longest, found[longest]
        return None, []

    def image_named(self, name: str, near: Path) -> Path | None:
        """The image that the file `near` calls `name`, which may be a path on another machine."""
        written = PureWindowsPath(name.casefold())
        split = split_named(near.stem) or self.split_of(near)

        def closeness(image: Path) -> tuple[int, bool, bool, bool]:
            agree = map(str.__eq__, self._folders(image)[::-1], written.parts[-2::-1], strict=False)
            return (
                sum(takewhile(bool, agree)),
                image.parent == near.parent,
                self.split_of(image) == split,
                self._place(image) == self._place(near),
            )

        candidates = (len(written.parts) > 1 and self._by_parent.get(written.parts[-2:])) or [
            image for image in self._by_stem.get(written.stem, ()) if image.name.casefold() == written.name
        ]
        if len(candidates) > 1:
            candidates = sorted(candidates, key=closeness, reverse=True)
            if closeness(candidates[0]) == closeness(candidates[1]):
                return None
        return next(iter(candidates), None)

    def stem_listed(self, line: str) -> str:
        """The stem that a line of a list means, which may have a folder, a suffix or another letter case."""
        written = PureWindowsPath(line)
        for stem in (line, written.name, written.stem):
            if stems := {image.stem for image in self._by_stem.get(stem.casefold(), ())}:
                return stem if stem in stems else min(stems)
        return line

    def pair(self, label_files: Iterable[Path], stems: Mapping[Path, str] = {}) -> dict[Path, Path | None]:
        """Each label file's image: the one of the same stem in the matching folder, or else the only one.

        `stems` gives the image's stem where that is not the file's own.
        """
        wanted = {file: stems.get(file, file.stem.casefold()) for file in label_files}
        pairs: dict[Path, Path | None] = {}
        for file, stem in wanted.items():
            matching = self._by_place.get((*self._place(file), stem), ())
            pairs[file] = min(
                matching, key=lambda i: (i.stem != file.stem, i.parent != file.parent), default=None
            )
        claimed = set(pairs.values())
        for file in [file for file, image in pairs.items() if image is None]:
            unclaimed = (image for image in self._by_stem.get(wanted[file], ()) if image not in claimed)
            if len(free := list(islice(unclaimed, 2))) == 1:
                pairs[file] = free[0]
                claimed.add(free[0])
        return pairs

    def report_unlabelled(self, labelled: Iterable[Path | None]) -> None:
        known = set(labelled)
        for image in self.images:
            if image not in known:
                self.report(image, "has no labels, not even an empty file of them; left out")
