"""What an ONNX file says about its inputs and outputs, and what it gives for a trial picture."""

from pathlib import Path
from typing import Any

import numpy as np

from vedette.core.card import LARGEST, ForeignCard, Port
from vedette.core.letterbox import PAD, Size
from vedette.runtime.engines.onnxruntime import open_session
from vedette.runtime.preprocess import tensors
from vedette.utils.errors import VedetteError
from vedette.utils.threads import cores

WHAT_RUNS = "Vedette runs its own models, and YOLO (v5, v8, 11, 26) and DETR-style detectors in ONNX."


def _port(node: Any) -> Port:
    dtype = node.type.removeprefix("tensor(").removesuffix(")")
    shape = tuple(side if isinstance(side, int) and side > 0 else None for side in node.shape or ())
    return Port(node.name, {"float": "float32", "double": "float64"}.get(dtype, dtype), shape)


def _listed(ports: list[Port]) -> str:
    return ", ".join(f"{one.name} {one.dtype} {[side or '?' for side in one.shape]}" for one in ports[:6])


class Graph:
    def __init__(self, file: Path, source: bytes | str, quantised: bool) -> None:
        self.file, self._quantised = file, quantised
        try:
            self._session = open_session(source, "CPUExecutionProvider", cores(), optimise=False)
        except Exception as error:  # its failures share no base class
            beside = " Its weights lie in a file beside it, which must be there too." * isinstance(
                source, str
            )
            raise VedetteError(f"{file} is not an ONNX model, or is damaged.{beside}") from error
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self.inputs = list(map(_port, self._session.get_inputs()))
        self.outputs = list(map(_port, self._session.get_outputs()))

    def unknown_layout(self) -> VedetteError:
        ports = f"It takes {_listed(self.inputs)}, and gives {_listed(self.outputs)}.".replace("'", "")
        return VedetteError(f"{self.file} has a layout that Vedette does not know. {ports} {WHAT_RUNS}")

    def image_input(self) -> tuple[Port, Size | None]:
        """The first input, which must be float RGB planes, and its size if that is fixed."""
        if not self.inputs or len((port := self.inputs[0]).shape) != 4:
            raise self.unknown_layout()
        batch, channels, height, width = port.shape
        if channels not in (3, None) or port.dtype not in ("float32", "float16"):
            raise self.unknown_layout()
        if (batch or 1) > 1:
            raise VedetteError(f"{self.file} takes {batch} pictures at once. Export it with a batch of 1.")
        return port, (width, height) if width and height else None

    def card(self, network: str, size: Size, preprocessing: dict[str, Any], **fields: Any) -> ForeignCard:
        """A card that says how to feed the graph. Its classes and decoder are still to be filled in."""
        if not all(type(side) is int and 0 < side <= LARGEST for side in size):
            raise VedetteError(f"{self.file} asks for an input of {size}. The limit is {LARGEST} a side.")
        port = self.inputs[0]
        steps = {"layout": "NCHW", "dtype": port.dtype, "channels": "RGB", "scale": 1 / 255} | preprocessing
        precision = "int8" if self._quantised else "half" if port.dtype == "float16" else "float"
        return ForeignCard(
            network, {}, (), size, (32,), preprocessing=steps, precision=precision, input=port.name, **fields
        )

    def trial(self, card: ForeignCard) -> list[np.ndarray]:
        """The card's outputs for a grey picture. Many graphs do not state their outputs' shapes."""
        image = np.full((*card.size[::-1], 3), PAD, np.uint8)
        try:
            return [one.astype(np.float32) for one in self._session.run(card.outputs, tensors(image, card))]
        except Exception as error:  # its failures share no base class
            raise self.unknown_layout() from error
