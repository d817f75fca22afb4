"""The model card: the description that is stored inside a model file."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

from vedette.core import contrast
from vedette.core.letterbox import PAD, Size
from vedette.utils.errors import VedetteError
from vedette.utils.marks import ONNX_MARK

FORMAT = 2  # format 1 has no `decoder`, and never normalises
LARGEST = 4096  # pixels along a side of the input
TASK_OF_DECODER = {"binned": "detect", "anchored": "detect", "mask": "segment"}  # of Vedette's own networks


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
    decoder: str = "binned"  # the output's layout: a row of `runtime.decoders.DECODERS`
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
    foreign: ClassVar[bool] = False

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
            "network": isinstance(self.network, str) and isinstance(self.precision, str),
            "task": self.task == TASK_OF_DECODER.get(self.decoder),
            "classes": self.classes and all(isinstance(name, str) for name in self.classes),
            "size": len(self.size) == 2
            and self.strides
            and all(type(n) is int and 0 < n <= LARGEST for n in sides),
            "anchors": len(self.anchors) == 3 * len(self.strides) * (self.decoder == "anchored")
            and all(width > 0 and height > 0 for width, height in self.anchors),
            "thresholds": 0 <= self.confidence <= 1 and 0 <= self.nms_iou <= 1 and 1 <= self.zoom <= 4,
            "preprocessing": self.preprocessing == self.normalising(self.normalises).preprocessing,
            "records": all(isinstance(record, dict) for record in records),
        }
        for name in (name for name, passed in tests.items() if not passed):
            raise ValueError(f"its {name} cannot be right")

    def dumps(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)})

    @classmethod
    def in_onnx(cls, content: bytes, file: object) -> Card | None:
        """The card in an ONNX file's bytes, if it has one. Engines need it before they load the graph."""
        if (start := content.rfind(ONNX_MARK)) < 0:
            return None
        length = 0
        for index, byte in enumerate(content[(start := start + len(ONNX_MARK)) : start + 5]):  # a varint
            length |= (byte & 127) << 7 * index
            if byte < 128:
                return cls.loads(content[start + index + 1 : start + index + 1 + length], file)
        return cls.loads("", file)

    @classmethod
    def loads(cls, text: str | bytes | None, file: object) -> Card:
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
            inferred = (
                "mask" if fields.get("task") == "segment" else "anchored" if fields["anchors"] else "binned"
            )
            fields.setdefault("decoder", inferred)
            card = cls(**fields | {name: tuple(fields[name]) for name in ("classes", "size", "strides")})
            card._require_sound()
            return card
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise VedetteError(f"{file} has a damaged card ({error}).") from error


class Port(NamedTuple):
    """An input or output of a graph."""

    name: str
    dtype: str
    shape: tuple[int | None, ...]  # None where it varies


@dataclass(frozen=True, kw_only=True)
class ForeignCard(Card):
    """The card of another tool's model. It is worked out at each load, and never stored."""

    input: str
    outputs: tuple[str, ...]  # an engine joins them along their last axis
    pixel_mask: Port | None = None
    foreign: ClassVar[bool] = True
