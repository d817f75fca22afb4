"""Inference engines: a file for each, and the choice between them."""

import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

import numpy as np

from vedette.core.box_coder import shapes_of
from vedette.core.card import Card, ForeignCard
from vedette.utils.errors import VedetteError, unknown

ENGINES = ("openvino", "onnxruntime")
_EXTERNAL_DATA = b"\n\x08location\x12"  # in protobuf, the key that names a file of weights
_QUANTISED = re.compile(rb'"[\x0e\x10\x15](Q|Deq|DynamicQ)uantizeLinear')  # as a node's operator


class Engine(Protocol):
    name: str
    card: Card

    def run(self, image: np.ndarray, shared: bool = False) -> np.ndarray:
        """One preprocessed (h, w, 3) uint8 image to its float32 output. Thread-safe.

        `shared` means that other threads are busy too, so the call should keep to one core.
        """


class FileEngine(Engine, Protocol):
    shapes: list[list[int]]  # of the graph's inputs and outputs

    def profile(self, image: np.ndarray) -> dict[str, float]:
        """The time of each step on the CPU, in any one unit."""


def _has_gpu() -> bool:
    """Importing ONNX Runtime would slow every start, so only a GPU build is asked."""
    is_gpu_build = any(any(Path(folder).glob("onnxruntime_gpu-*")) for folder in sys.path)
    return is_gpu_build and import_module("vedette.runtime.engines.onnxruntime").has_gpu()


def installed() -> list[str]:
    """The engines on this machine, the usual fastest first."""
    names = [name for name in ENGINES if find_spec(name)]
    return names[::-1] if len(names) > 1 and _has_gpu() else names


def choose(name: str = "auto") -> str:
    if name not in ("auto", *ENGINES):
        raise unknown("engine", name, ("auto", *ENGINES))
    if available := [engine for engine in installed() if name in ("auto", engine)]:
        return available[0]
    missing = "onnxruntime" if name == "auto" else name
    raise VedetteError(f"The {missing} engine is not installed. Install it with: pip install {missing}")


def is_self_contained(content: bytes) -> bool:
    """Whether an ONNX file holds its own weights."""
    return _EXTERNAL_DATA not in content


def joined(outputs: Sequence[np.ndarray]) -> np.ndarray:
    """A graph's outputs for one picture, as one float32 array."""
    output = outputs[0] if len(outputs) == 1 else np.concatenate(outputs, axis=-1)
    return np.asarray(output[0], np.float32)


def _open(name: str, file: Path, source: bytes | str, card: Card) -> FileEngine:
    try:
        engine: FileEngine = import_module(f"vedette.runtime.engines.{name}").OnnxEngine(source, card)
    except Exception as error:  # the libraries' failures share no base class
        cause = f"cannot be run by {name}" if card.foreign else "is not an ONNX model, or is damaged"
        raise VedetteError(f"{file} {cause}.") from error
    return engine


def _open_foreign(name: str, file: Path, content: bytes, card: ForeignCard | None) -> FileEngine:
    from vedette.runtime.foreign import describe

    source = content if is_self_contained(content) else str(file)
    card = card or describe(file, source, bool(_QUANTISED.search(content)))
    # OpenVINO gets some INT8 graphs wrong, and only Vedette's own are exported with that in mind.
    if card.precision == "int8" and name == "openvino":
        raise VedetteError(f"{file} is another tool's INT8 model, which only --engine onnxruntime runs.")
    if name == "auto" and choose() == "openvino" and card.precision != "int8":
        with suppress(VedetteError):  # it lacks some of ONNX's operators
            return _open("openvino", file, source, card)
    return _open("onnxruntime" if name == "auto" else name, file, source, card)


def open_engine(file: Path, name: str = "auto", card: Card | None = None) -> FileEngine:
    """Opens any ONNX model. A foreign one's `card` may be given, for a file without those beside it."""
    chosen = choose(name)
    content = file.read_bytes()  # once, so that the card, the cache's key and the graph belong together
    if not (own := Card.in_onnx(content, file)):
        return _open_foreign(name, file, content, card if isinstance(card, ForeignCard) else None)
    if (engine := _open(chosen, file, content, own)).shapes != shapes_of(own):
        raise VedetteError(f"{file} is damaged: its network does not fit its card.")
    return engine
