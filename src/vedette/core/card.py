"""The model card: all that a model file says about itself, so that it needs nothing beside it."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from vedette.core.errors import VedetteError
from vedette.core.letterbox import PAD, Size

FORMAT = 1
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

    def dumps(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, ensure_ascii=False)

    @classmethod
    def loads(cls, text: str | None, file: object) -> "Card":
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
            return cls(**fields | {name: tuple(fields[name]) for name in ("classes", "size", "strides")})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise VedetteError(f"{file} has a damaged card ({error}).") from error
