"""Frames whose boxes an operator has put right. Their folder is an ordinary Pascal VOC data set."""

import threading
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from vedette.core import boxes
from vedette.core.masks import IGNORED, Segmentation, fill_ellipses
from vedette.data.formats.voc import CONFIRMED
from vedette.media.images import opened
from vedette.media.mask_images import encode_mask
from vedette.media.picture import Picture
from vedette.runtime.model import Model
from vedette.tasks import task_named
from vedette.utils import files
from vedette.utils.errors import Conflict, VedetteError
from vedette.watching.storage.media import MediaStore
from vedette.web.edits import Box, Saved, encode_boxes

_DISCARDED = 50  # reviews that can be restored
_SEEN = 0.2  # the share of a box that a segmenter must have marked for its outline to be kept


def _newest_first(folder: Path) -> list[str]:
    return [file.stem for file in sorted(folder.glob("[!.]*.xml"), key=lambda file: -file.stat().st_mtime)]


def mask_from_boxes(found: Segmentation, edited: Sequence[Box]) -> np.ndarray:
    """Outside the boxes is background. Inside, the model's outline holds, or for a miss the box's middle.

    The rest of each box is ignored in training, since a box does not say where the edge runs.
    """
    mask = np.zeros_like(found.mask)
    for one in sorted(edited, key=lambda one: -boxes.area(np.array(one.box))):
        left, top, right, bottom = xyxy = np.round(one.box).astype(int)
        value = found.classes.index(one.label) + 1 if one.label in found.classes else IGNORED
        marked = found.mask[top:bottom, left:right] == value
        mask[top:bottom, left:right] = np.where(marked, value, IGNORED)
        if marked.sum() < _SEEN * marked.size:
            fill_ellipses(mask, ((xyxy + np.tile(boxes.centres(xyxy), 2)) / 2)[None], value)
    return mask


class Reviews:
    def __init__(self, media_store: MediaStore) -> None:
        self._media, self._folder = media_store.folder, media_store.reviewed
        self._bin = self._folder / ".discarded"  # hidden, so it is no part of the data set
        self.lock = threading.RLock()

    def picture(self, name: str) -> Path | None:
        """A reviewed copy outlives its snapshot."""
        homes = self._folder, self._media, self._bin
        return next((file for home in homes if (file := home / f"{name}.jpg").is_file()), None)

    def has(self, name: str) -> bool:
        return (self._folder / f"{name}.xml").is_file()

    def names(self, discarded: bool = False) -> list[str]:
        """Newest first."""
        with self.lock:
            return _newest_first(self._bin if discarded else self._folder)

    def read(self, name: str, discarded: bool = False) -> Saved | None:
        with self.lock:
            file = (self._bin if discarded else self._folder) / f"{name}.xml"
            return Saved.read(file) if file.is_file() else None

    def save(self, name: str, edited: list[Box], **notes: Any) -> None:
        """With no boxes, the frame teaches that there is nothing in it."""
        with self.lock:
            if (source := self.picture(name)) is None:
                raise VedetteError("The picture is no longer stored.")
            with opened(content := source.read_bytes()) as image:
                xml = encode_boxes(f"{name}.jpg", image.size, edited, CONFIRMED, **notes)
            files.write(self._folder / f"{name}.jpg", content)
            files.write(self._folder / f"{name}.xml", xml)

    def discard(self, name: str) -> None:
        with self.lock:
            if not self.has(name):
                return
            self._bin.mkdir(exist_ok=True)
            for suffix in (".xml", ".jpg"):
                (self._folder / f"{name}{suffix}").replace(self._bin / f"{name}{suffix}").touch()
            for old in _newest_first(self._bin)[_DISCARDED:]:
                for suffix in (".xml", ".jpg"):
                    (self._bin / f"{old}{suffix}").unlink(missing_ok=True)

    def restore(self, name: str) -> None:
        with self.lock:
            if self.has(name):
                raise Conflict("The frame has been reviewed again since.")
            if not self.read(name, discarded=True):
                raise VedetteError(
                    f"That review is gone. Only the last {_DISCARDED} discarded ones are kept."
                )
            for suffix in (".jpg", ".xml"):
                (self._bin / f"{name}{suffix}").replace(self._folder / f"{name}{suffix}")

    def archive(self, out: IO[bytes], sets: Mapping[str, tuple[Model | None, Sequence[str]]]) -> None:
        """Zips a folder for each of `sets`, which gives its model and reviews. A segmenter's has masks."""
        with zipfile.ZipFile(out, "w") as archive:
            for folder, (model, names) in sets.items():
                dense = model if model and task_named(model.card.task).DENSE else None
                for name in names:
                    with self.lock:
                        if not (saved := self.read(name)):
                            continue
                        jpeg, xml = ((self._folder / f"{name}{end}").read_bytes() for end in (".jpg", ".xml"))
                    archive.writestr(f"{folder}/{name}.jpg", jpeg)
                    archive.writestr(f"{folder}/{name}.xml", xml)
                    found = dense and dense.infer(Picture(jpeg), dense.card.confidence)
                    if isinstance(found, Segmentation):
                        mask = encode_mask(mask_from_boxes(found, saved.boxes))
                        archive.writestr(f"{folder}/masks/{name}.png", mask)
                if dense:
                    archive.writestr(
                        f"{folder}/classes.txt", "".join(f"{one}\n" for one in dense.card.classes)
                    )
