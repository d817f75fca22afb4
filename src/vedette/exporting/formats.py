"""The table of formats that other tools run. A new one takes a file in this folder and a row here."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

import numpy as np

from vedette.core.card import Card

Contents = dict[Path, bytes]  # an export's files
Forward = Callable[[np.ndarray], np.ndarray]  # (3, h, w) RGB from 0 to 1, to (4 + classes, boxes)


class Converter(Protocol):
    """What a format's file defines."""

    def convert(self, net: Any, card: Card, out: Path) -> Contents: ...

    def load(self, contents: Contents) -> Forward: ...


@dataclass(frozen=True)
class Format:
    module: str
    engine: str  # what runs it for scoring
    ending: str  # of a name that Ultralytics recognises
    extra: str = "train"

    @property
    def converter(self) -> Converter:
        return cast(Converter, import_module(f".{self.module}", __package__))


FORMATS = {
    "yolo": Format("yolo", "OpenCV DNN", ".onnx"),
    "ncnn": Format("ncnn", "ncnn", "_ncnn_model", extra="ncnn"),
}
