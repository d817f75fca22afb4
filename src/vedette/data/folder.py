"""A data set's folder as the format readers see it, and what they hand back."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from vedette.core.errors import VedetteError
from vedette.core.files import walk
from vedette.core.letterbox import Size
from vedette.data.dataset import Problem
from vedette.media.images import is_image

CLASS_LISTS = ("classes.txt", "predefined_classes.txt", "labels.txt", "obj.names")
_ROLES = {"images", "jpegimages", "imgs", "img", "labels", "annotations", "xml", "xmls"}
_MASKS = {"masks", "segmentationclass", "segmentationobject"}
_LOSSLESS = {".png", ".tif", ".tiff", ".bmp"}
_FAULTS = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    SyntaxError,
    OSError,
    RecursionError,
)
_SPLIT = re.compile(
    r"(?:^|[_. -])(?:(?P<train>train(?:ing)?)|(?P<val>val(?:id(?:ation)?)?)|(?P<test>test(?:ing)?))"
    r"\d*(?:[_. -](?:images|labels|data|set|annotations))?$",
    re.IGNORECASE,
)


@dataclass
class Box:
    label: str
    xyxy: Sequence[float]  # as written: perhaps reversed, empty or outside the picture
    crowd: bool = False
    area: float | None = None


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


@dataclass
class Labels:
    entries: list[Entry]
    classes: list[str]  # the order that the set declares, if any
    coco_categories: dict[str | None, dict[str, int]] = field(default_factory=dict)


def split_named(word: str) -> str | None:
    """The split that a folder or file name such as `valid` or `instances_train2017` stands for."""
    return match.lastgroup if (match := _SPLIT.search(word)) else None


def class_name(written: object) -> str:
    """A name without the stray spaces and control characters that would make it another class."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f\u200b\ufeff]", " ", str(written)).split()) or "unnamed"


def bounds(coordinates: Sequence[float]) -> list[float]:
    """The box round points given as x, y, x, y and so on."""
    xs, ys = coordinates[0::2], coordinates[1::2]
    return [min(xs), min(ys), max(xs), max(ys)]


def read_lines(path: Path) -> list[str]:
    try:
        return [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines()]
    except UnicodeDecodeError as error:
        raise VedetteError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error


class Folder:
    def __init__(self, root: Path, chosen: Path | None = None) -> None:
        self.root = root
        self.chosen = chosen  # the data.yaml or COCO file, if the user named one
        self.files = walk(root)
        self.images = self._without_masks([file for file in self.files if is_image(file)])
        self.problems: list[Problem] = []
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for image in self.images:
            self._by_stem[image.stem.casefold()].append(image)

    def _folders(self, file: Path) -> list[str]:
        return [part.casefold() for part in file.parts[len(self.root.parts) : -1]]

    def _without_masks(self, images: list[Path]) -> list[Path]:
        """A mask lies in a folder named for masks and has the stem of a picture elsewhere."""
        suspects = {i for i in images if _MASKS & set(self._folders(i)) and i.suffix.lower() in _LOSSLESS}
        pictured = {image.stem for image in images if image not in suspects}
        return [image for image in images if image not in suspects or image.stem not in pictured]

    def _place(self, file: Path) -> list[str]:
        """What `images/train/a.jpg` and `labels/train/a.txt` have in common."""
        return [part for part in self._folders(file) if part not in _ROLES]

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
        except UnicodeDecodeError:
            self.report(file, f"is not UTF-8 text, so save it again as UTF-8; {outcome}")
        except _FAULTS as error:
            self.report(file, f"cannot be read ({error}); {outcome}")

    def ending(self, *suffixes: str) -> list[Path]:
        return [file for file in self.files if file.suffix.lower() in suffixes]

    def split_of(self, file: Path) -> str | None:
        return next(filter(None, map(split_named, self._folders(file))), None)

    def class_list(self) -> tuple[Path | None, list[str]]:
        """The file that lists the classes one to a line, and its names."""
        for name in CLASS_LISTS:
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
            agree = map(str.__eq__, self._folders(image)[::-1], written.parts[-2::-1])
            return (
                sum(takewhile(bool, agree)),
                image.parent == near.parent,
                self.split_of(image) == split,
                self._place(image) == self._place(near),
            )

        candidates = [
            image for image in self._by_stem.get(written.stem, ()) if image.name.casefold() == written.name
        ]
        if len(candidates) > 1:
            candidates.sort(key=closeness, reverse=True)
            if closeness(candidates[0]) == closeness(candidates[1]):
                return None
        return next(iter(candidates), None)

    def pair(self, label_files: Iterable[Path]) -> dict[Path, Path | None]:
        """Each label file's image: the one of the same stem in the matching folder, or else the only one."""
        pairs: dict[Path, Path | None] = {}
        for file in label_files:
            matching = [
                i for i in self._by_stem.get(file.stem.casefold(), ()) if self._place(i) == self._place(file)
            ]
            pairs[file] = min(
                matching, key=lambda i: (i.stem != file.stem, i.parent != file.parent), default=None
            )
        claimed = set(pairs.values())
        for file in [file for file, image in pairs.items() if image is None]:
            free = [image for image in self._by_stem.get(file.stem.casefold(), ()) if image not in claimed]
            if len(free) == 1:
                pairs[file] = free[0]
                claimed.add(free[0])
        return pairs

    def report_unlabelled(self, labelled: Iterable[Path | None]) -> None:
        known = set(labelled)
        for image in self.images:
            if image not in known:
                self.report(image, "has no labels, not even an empty file of them; left out")
