"""The folder that `vedette label` keeps: an ordinary Pascal VOC data set, with each kind of label apart."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vedette.core.letterbox import Size
from vedette.data.folder import class_name
from vedette.data.formats.voc import CONFIRMED, DRAFT, MODEL_LABELLED
from vedette.data.splits import frame_order
from vedette.media.images import is_image, read_reduced
from vedette.utils import files
from vedette.utils.errors import VedetteError
from vedette.utils.versioned import read_versioned, write_versioned
from vedette.web.edits import Box, Saved, encode_boxes, require_version

FORMAT, NOTES = 1, ".label.json"
_MOST_CLASSES, _LONGEST_NAME = 1000, 100
# Each kind of label, most trusted first, with its folder and its <source>. Hidden folders are not trained on.
KINDS = {
    "confirmed": ("confirmed", CONFIRMED),
    "draft": ("drafts", DRAFT),
    "suggested": (".suggested", MODEL_LABELLED),
    "model-labelled": ("model-labelled", MODEL_LABELLED),
}
BY_PEOPLE = ("confirmed", "draft")
_WITHHELD = ".model-labelled"


@dataclass(eq=False)
class Frame:
    image: Path
    labels: dict[str, Saved] = field(default_factory=dict)  # by kind

    @property
    def kind(self) -> str:
        return next((kind for kind in KINDS if kind in self.labels), "unlabelled")

    @property
    def shown(self) -> Saved | None:
        return self.labels.get(self.kind)

    @property
    def edited(self) -> Saved | None:
        return self.shown if self.kind in BY_PEOPLE else None

    @property
    def size(self) -> Size:
        return self.shown.size if self.shown else read_reduced(self.image, (32, 32))[1]


class Workspace:
    """The caller must hold the folder with `files.alone_in`."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.lock = folder, threading.RLock()
        with read_versioned(
            folder / NOTES, FORMAT, "Delete it, and label the folder's data set anew."
        ) as notes:
            self.sources: list[str] = list(notes.get("sources", ()))  # those that it has taken in
            self.classes: list[str] = list(notes.get("classes", ()))
        self.withheld = (folder / _WITHHELD).is_dir()
        images = filter(is_image, files.walk(home)) if (home := folder / "images").is_dir() else ()
        self.frames = sorted(map(Frame, images), key=lambda frame: frame_order(frame.image))
        for frame in self.frames:
            frame.labels = {k: Saved.read(file) for k in KINDS if (file := self._file(frame, k)).is_file()}
        self.add_classes(self._used(KINDS))

    def _file(self, frame: Frame, kind: str) -> Path:
        home = _WITHHELD if kind == "model-labelled" and self.withheld else KINDS[kind][0]
        return self.folder / home / f"{frame.image.stem}.xml"

    def _used(self, kinds: Iterable[str]) -> list[str]:
        saved = (frame.labels[kind] for kind in kinds for frame in self.frames if kind in frame.labels)
        return sorted({box.label for one in saved for box in one.boxes})

    def add_classes(self, names: Iterable[str]) -> None:
        with self.lock:
            new = [name for name in dict.fromkeys(map(class_name, names)) if name not in self.classes]
            if len(self.classes + new) > _MOST_CLASSES or any(len(name) > _LONGEST_NAME for name in new):
                raise VedetteError(
                    f"The limit is {_MOST_CLASSES} classes, of {_LONGEST_NAME} characters each."
                )
            write_versioned(self.folder / NOTES, FORMAT, sources=self.sources, classes=self.classes + new)
            self.classes += new

    def add_frame(self, name: str, content: bytes, split: str = "") -> Frame:
        files.write((frame := Frame(self.folder / "images" / split / name)).image, content)
        self.frames.append(frame)
        return frame

    @contextmanager
    def taking_in(self, source: str) -> Iterator[None]:
        """For adding a source's frames. If that fails they are removed, so a second try adds no twins."""
        before = len(self.frames)
        try:
            yield
        except BaseException:
            for frame in self.frames[before:]:
                for file in (frame.image, *(self._file(frame, kind) for kind in frame.labels)):
                    file.unlink(missing_ok=True)
            raise
        self.frames.sort(key=lambda frame: frame_order(frame.image))
        self.sources.append(source)
        self.add_classes(self._used(KINDS))
        self._settle()

    def write(
        self, frame: Frame, kind: str, boxes: list[Box], size: Size | None = None, **notes: Any
    ) -> None:
        with self.lock:
            xml = encode_boxes(frame.image.name, size or frame.size, boxes, KINDS[kind][1], **notes)
            files.write(file := self._file(frame, kind), xml)
            frame.labels[kind] = Saved.read(file)

    def edit(self, frame: Frame, boxes: list[Box], version: str | None, confirmed: bool) -> None:
        """Stores a person's boxes in place of the frame's other labels. `version` is that of their last."""
        with self.lock:
            require_version(frame.edited, version)
            for label in {box.label for box in boxes} - set(self.classes):
                raise VedetteError(f"There is no class {label!r}. Add it first.")
            self.write(frame, kind := "confirmed" if confirmed else "draft", boxes)
            for other in frame.labels.keys() - {kind}:
                self._file(frame, other).unlink(missing_ok=True)
                del frame.labels[other]
            self._settle()

    def _settle(self) -> None:
        """Lists the classes in use. Hides the model's labels from training while they lack a person's class.

        They would teach that its objects are background.
        """
        theirs, ours = set(self._used(["model-labelled"])), set(self._used(BY_PEOPLE))
        withheld = any("model-labelled" in frame.labels for frame in self.frames) and not ours <= theirs
        if withheld != self.withheld:
            homes = [self.folder / KINDS["model-labelled"][0], self.folder / _WITHHELD]
            homes[self.withheld].rename(homes[withheld])
            self.withheld = withheld
        used = ours if withheld else ours | theirs
        files.write(
            self.folder / "classes.txt", "".join(f"{c}\n" for c in self.classes if c in used).encode()
        )

    def counts(self) -> dict[str, int]:
        kinds = [frame.kind for frame in self.frames]
        return {kind: kinds.count(kind) for kind in (*KINDS, "unlabelled")}
