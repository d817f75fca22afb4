"""The boxes that the editor sends, and the Pascal VOC files that keep them."""

from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from vedette.core import boxes
from vedette.core.letterbox import Size
from vedette.data.formats.voc import annotation, parse_boxes
from vedette.utils.errors import Conflict, VedetteError


class Box(BaseModel):
    label: str
    box: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]


Boxes = Annotated[list[Box], Field(max_length=2000)]


@dataclass(frozen=True)
class Saved:
    """One picture's label file."""

    boxes: list[Box]
    size: Size
    notes: dict[str, str]  # the children of <source>
    version: str  # changes with the content

    @classmethod
    def read(cls, file: Path) -> Saved:
        try:
            root, found = parse_boxes(content := file.read_bytes())
            width, height = (int(root.findtext(f"size/{side}") or 0) for side in ("width", "height"))
            rows = [Box.model_validate({"label": one.label, "box": one.xyxy}) for one in found]
        except (SyntaxError, ValueError, KeyError) as error:
            raise VedetteError(f"{file} is damaged ({error}). Mend it, or delete it.") from error
        notes = {str(note.tag): note.text or "" for note in root.iterfind("source/*")}
        return cls(rows, (width, height), notes, sha256(content).hexdigest()[:16])

    def to_json(self) -> dict[str, Any]:
        return {"boxes": [box.model_dump() for box in self.boxes], "size": self.size, "version": self.version}


def require_version(saved: Saved | None, version: str | None) -> None:
    """Refuses a change that was made to other boxes than those that are stored now."""
    if version != (saved and saved.version):
        raise Conflict("This frame has been changed elsewhere since you opened it.")


def encode_boxes(name: str, size: Size, edited: list[Box], source: str, **notes: Any) -> bytes:
    """The label file of the picture `name`. Boxes are cut to the picture."""
    corners = np.array([one.box for one in edited], float).reshape(-1, 2, 2)
    xyxy = boxes.clip(np.sort(corners, axis=1).reshape(-1, 4), *size)
    if not (boxes.area(xyxy) > 0).all():
        raise VedetteError("A box has no area inside the picture.")
    return annotation(name, size, [one.label for one in edited], xyxy, source, (), **notes)
