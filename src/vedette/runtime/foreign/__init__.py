"""Other tools' ONNX detectors. Each gets a card, worked out from its graph and the files beside it."""

from pathlib import Path

from vedette.core.card import ForeignCard
from vedette.runtime.foreign import detr, yolo
from vedette.runtime.foreign.graph import Graph

# Each returns a card, or None for a graph that is not of its family.
FAMILIES = (detr.describe, yolo.describe)


def describe(file: Path, source: bytes | str, quantised: bool) -> ForeignCard:
    """`source` is the file's content, or its path if its weights lie in other files."""
    graph = Graph(file, source, quantised)
    for family in FAMILIES:
        if card := family(graph):
            return card
    raise graph.unknown_layout()
