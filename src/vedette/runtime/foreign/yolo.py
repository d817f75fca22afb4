"""Recognising the detectors that Ultralytics and YOLOv5 export."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np

from vedette.core.card import ForeignCard
from vedette.core.letterbox import PAD, Size
from vedette.runtime.foreign import names
from vedette.runtime.foreign.graph import WHAT_RUNS, Graph
from vedette.utils.errors import VedetteError

_USUAL_SIZE = (640, 640)
_OTHER_TASKS = {
    "pose": "a pose model",
    "segment": "an instance segmentation model",
    "classify": "a classification model",
    "obb": "a model of oriented boxes",
}


def _require_detector(graph: Graph) -> None:
    ranks, task = [len(port.shape) for port in graph.outputs], graph.metadata.get("task")
    task = task or {(2,): "classify", (3, 4): "segment"}.get(tuple(ranks), "detect")
    if task != "detect":
        kind = _OTHER_TASKS.get(task, f"a model for the task {task[:40]!r}")
        raise VedetteError(
            f"{graph.file} is {kind}, and not a detector. Export a detection model, such as yolo11n. "
            + WHAT_RUNS
        )


def _trained_size(graph: Graph) -> Size:
    match names.literal(graph.metadata.get("imgsz")):
        case [height, width]:
            return width, height
        case int(side):
            return side, side
    return _USUAL_SIZE


def _layout(
    output: np.ndarray, graph: Graph, size: Size, classes: int | None
) -> tuple[str, np.ndarray, np.ndarray]:
    """The decoder's name, and the output's boxes and scores with a row for each box."""
    rows, columns = output.shape
    anchors = 3 * sum((size[0] // stride) * (size[1] // stride) for stride in (8, 16, 32))
    # Six columns may also be a YOLOv5 with one class, whose last column is a score and not an id.
    if columns == 6 and rows != anchors:
        ids, stated = output[:, 5], names.literal(graph.metadata.get("end2end"))
        suppresses = stated or "'nms': True" in graph.metadata.get("args", "")
        could_be_v5 = classes == 1 and (ids.any() or stated is False)
        if suppresses or ((ids == ids.round()).all() and not could_be_v5):
            return "yolo-end-to-end", output[:, :4], output[:, 4:5]
    if rows - 4 == classes or (columns - 5 != classes and rows < columns):
        return "yolo", output[:4].T, output[4:].T
    return "yolov5", output[:, :4], output[:, 4:]


def _is_plausible(decoder: str, boxes: np.ndarray, scores: np.ndarray) -> bool:
    """Other families share these shapes, but give logits, offsets from a grid, or shares of the input."""
    in_pixels = len(boxes) < 100 or not 0 < boxes.max() <= 2
    sized = decoder == "yolo-end-to-end" or (boxes[:, 2:] >= 0).mean() > 0.95
    return bool(scores.shape[1] and in_pixels and sized and (np.abs(scores - 0.5) <= 0.51).all())


def describe(graph: Graph) -> ForeignCard | None:
    _require_detector(graph)
    _, fixed = graph.image_input()
    # Older YOLOv5 exports add each level's raw map to their outputs.
    if len(graph.inputs) > 1 or any(len(port.shape) != 5 for port in graph.outputs[1:]):
        return None
    stride = names.literal(graph.metadata.get("stride"))
    multiple = stride if stride in (32, 64, 128) else 32
    # These models learn from pictures that were resized without antialiasing, to sides that are rounded up.
    steps = {"fit": "centre", "pad": PAD, "antialias": False, "round": "up"}
    steps |= {} if fixed else {"multiple": multiple}
    name = re.search(r"(?i)\byolo[\w-]{1,20}", graph.metadata.get("description", ""))
    card = graph.card(
        name[0].lower() if name else "yolo",
        fixed or _trained_size(graph),
        steps,
        outputs=(graph.outputs[0].name,),
        nms_iou=0.7,
    )
    if not fixed:
        card = replace(
            card, size=(card.size[0] + -card.size[0] % multiple, card.size[1] + -card.size[1] % multiple)
        )
    if (output := graph.trial(card)[0]).ndim != 3 or not output.shape[2]:
        return None
    known = names.in_metadata(graph.metadata) or names.in_text_file(graph.file)
    decoder, boxes, scores = _layout(output[0], graph, card.size, known and len(known.classes))
    if not _is_plausible(decoder, boxes, scores):
        return None
    counts = {"yolo": [scores.shape[1]], "yolov5": [scores.shape[1] - 1]}.get(decoder, [])
    card = replace(card, decoder=decoder, classes=names.required(known, graph.file, *counts))
    with suppress(KeyError, ValueError):  # `vedette export --format yolo` records its working threshold
        if 0 < (confidence := float(graph.metadata["confidence"])) < 1:
            return replace(card, confidence=confidence)
    return card
