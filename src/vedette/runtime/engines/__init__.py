"""What runs a network: a file per engine, and the choice between them."""

import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

import numpy as np

from vedette.core.card import Card
from vedette.core.coding import shapes_of
from vedette.core.errors import VedetteError, unknown

ENGINES = ("openvino", "onnxruntime")


class Engine(Protocol):
    name: str
    card: Card

    def run(self, image: np.ndarray, shared: bool = False) -> np.ndarray:
        """One letterboxed (h, w, 3) uint8 picture to its float32 output. Thread-safe.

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


def open_engine(file: Path, name: str = "auto") -> FileEngine:
    engine: FileEngine = import_module(f"vedette.runtime.engines.{choose(name)}").OnnxEngine(file)
    if engine.shapes != shapes_of(engine.card):
        raise VedetteError(f"{file} is damaged: its network does not fit its card.")
    return engine
