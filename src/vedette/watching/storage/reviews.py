"""Frames whose boxes an operator has put right. Their folder is an ordinary Pascal VOC data set."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from vedette.core import boxes
from vedette.data.formats.voc import annotation, parse_boxes
from vedette.media.images import opened
from vedette.utils import files
from vedette.utils.errors import VedetteError
from vedette.watching.storage.media import MediaStore


class Reviews:
    def __init__(self, media_store: MediaStore) -> None:
        self._media, self._folder = media_store.folder, media_store.reviewed

    def picture(self, name: str) -> Path | None:
        """A reviewed copy outlives its snapshot."""
        return next(
            (file for home in (self._folder, self._media) if (file := home / f"{name}.jpg").is_file()), None
        )

    def has(self, name: str) -> bool:
        return (self._folder / f"{name}.xml").is_file()

    def names(self) -> list[str]:
        """Newest first."""
        return [
            file.stem
            for file in sorted(self._folder.glob("[!.]*.xml"), key=lambda file: -file.stat().st_mtime)
        ]

    def boxes(self, name: str) -> list[dict[str, Any]]:
        return [
            {"label": box.label, "box": box.xyxy}
            for box in parse_boxes((self._folder / f"{name}.xml").read_bytes())[1]
        ]

    def save(self, name: str, labels: Sequence[str], corners: Sequence[Sequence[float]]) -> None:
        """With no boxes, the frame teaches that there is nothing in it."""
        if (source := self.picture(name)) is None:
            raise VedetteError("The picture is no longer stored.")
        with opened(content := source.read_bytes()) as image:
            size = image.size
        xyxy = boxes.clip(np.sort(np.array(corners, float).reshape(-1, 2, 2), axis=1).reshape(-1, 4), *size)
        if not (boxes.area(xyxy) > 0).all():
            raise VedetteError("A box has no area inside the picture.")
        files.write(self._folder / f"{name}.jpg", content)
        files.write(
            self._folder / f"{name}.xml", annotation(f"{name}.jpg", size, labels, xyxy, source="operator")
        )

    def remove(self, name: str) -> None:
        for suffix in (".xml", ".jpg"):
            (self._folder / f"{name}{suffix}").unlink(missing_ok=True)

    def archive(self, out: IO[bytes]) -> None:
        with zipfile.ZipFile(out, "w") as archive:
            for name in (f"{stem}{suffix}" for stem in self.names() for suffix in (".jpg", ".xml")):
                archive.write(self._folder / name, f"reviewed/{name}")
