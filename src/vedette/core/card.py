"""The model card: all that a model file says about itself, so that it needs nothing beside it."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from vedette.core import contrast
from vedette.core.errors import VedetteError
from vedette.core.letterbox import PAD, Size
from vedette.core.tasks import TASKS

FORMAT = 2  # which added normalisation; a card without it is written as 1, for older readers
LARGEST = 4096  # pixels along a side of the input
KEY = "vedette"  # of the card in an ONNX or safetensors file's metadata


def _preprocessing() -> dict[str, Any]:
    return {"layout": "NHWC", "dtype": "uint8", "channels": "RGB", "fit": "top-left", "pad": PAD}


@dataclass(frozen=True)
class Card:
    network: str
    layers: dict[str, Any]  # the arguments that rebuild the network
    classes: tuple[str, ...]
    size: Size
    strides: tuple[int, ...]
    task: str = "detect"
    widths: dict[str, list[int | None]] = field(default_factory=dict)  # channels in and out of pruned layers
    anchors: tuple[tuple[float, float], ...] = ()  # widths and heights in input pixels, smallest first
    tiled: bool = False  # trained on crops at their own scale, so `size` is a tile's
    zoom: float = 1.0  # by how much a tile is enlarged to `size`
    preprocessing: dict[str, Any] = field(default_factory=_preprocessing)
    confidence: float = 0.25  # the working threshold
    nms_iou: float = 0.6
    precision: str = "float"
    scores: dict[str, Any] = field(default_factory=dict)  # on the validation set
    trained_on: dict[str, Any] = field(default_factory=dict)
    export: dict[str, Any] = field(default_factory=dict)  # what export measured

    @property
    def tile(self) -> Size:
        """In the picture's own pixels."""
        return round(self.size[0] / self.zoom), round(self.size[1] / self.zoom)

    @property
    def normalises(self) -> bool:
        """Whether the network takes pictures through `contrast.normalised`."""
        return "normalise" in self.preprocessing

    def normalising(self, wanted: bool) -> Card:
        steps = _preprocessing() | ({"normalise": contrast.METHOD} if wanted else {})
        return replace(self, preprocessing=steps)

    def _require_sound(self) -> None:
        records = self.layers, self.widths, self.scores, self.trained_on, self.export
        sides = *self.size, *self.strides
        tests = {
            "task": self.task in TASKS and isinstance(self.network, str) and isinstance(self.precision, str),
            "classes": self.classes and all(isinstance(name, str) for name in self.classes),
            "size": len(self.size) == 2
            and self.strides
            and all(type(n) is int and 0 < n <= LARGEST for n in sides),
            "anchors": len(self.anchors) in (0, 3 * len(self.strides))
            and all(width > 0 and height > 0 for width, height in self.anchors),
            "thresholds": 0 <= self.confidence <= 1 and 0 <= self.nms_iou <= 1 and 1 <= self.zoom <= 4,
            "preprocessing": self.preprocessing.get("normalise", contrast.METHOD) == contrast.METHOD,
            "records": all(isinstance(record, dict) for record in records),
        }
        for name in (name for name, passed in tests.items() if not passed):
            raise ValueError(f"its {name} cannot be right")

    def dumps(self) -> str:
        return json.dumps({"format": FORMAT if self.normalises else 1, **asdict(self)})

    @classmethod
    def loads(cls, text: str | None, file: object) -> Card:
        """Reads a card; `file` is what to call its file in an error."""
        if text is None:
            raise VedetteError(f"{file} is not a Vedette model: it has no card.")
        try:
            fields = json.loads(text)
            if (version := fields.pop("format")) > FORMAT:
                raise VedetteError(
                    f"{file} has model format {version}, and this Vedette reads up to {FORMAT}. Upgrade it."
                )
            fields["anchors"] = tuple(map(tuple, fields.get("anchors", ())))
            card = cls(**fields | {name: tuple(fields[name]) for name in ("classes", "size", "strides")})
            card._require_sound()
            return card
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise VedetteError(f"{file} has a damaged card ({error}).") from error
