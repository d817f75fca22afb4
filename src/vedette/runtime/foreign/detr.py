"""Recognising DETR-style detectors, as the transformers library's models export."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from vedette.core.card import ForeignCard
from vedette.core.letterbox import Size
from vedette.runtime.foreign import names
from vedette.runtime.foreign.graph import Graph
from vedette.utils.documents import read_text
from vedette.utils.errors import VedetteError

_OUTPUTS = ("pred_boxes", "logits")
_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
_REAL_TIME = ("rt_detr", "rt_detr_v2", "d_fine")  # these take 640x640 pictures that are not normalised


def _config(model: Path, name: str) -> dict[str, Any]:
    """One of transformers' JSON files. Hugging Face repositories keep them above a folder named `onnx`."""
    folders = model.absolute().parents[: 2 if model.absolute().parent.name == "onnx" else 1]
    if not (file := next(filter(Path.is_file, (folder / name for folder in folders)), None)):
        return {}
    try:
        return dict(json.loads(read_text(file)))
    except (ValueError, TypeError, RecursionError) as error:
        raise VedetteError(f"{file} is damaged ({error}).") from error


def _preprocessing(
    config: dict[str, Any], real_time: bool, fixed: Size | None
) -> tuple[Size, dict[str, Any]]:
    config = _IMAGENET | {key: value for key, value in config.items() if value is not None}
    scale = float(config.get("rescale_factor", 1 / 255)) if config.get("do_rescale", True) else 1.0
    steps: dict[str, Any] = {"fit": "stretch", "scale": scale}
    if config.get("do_normalize", not real_time):
        mean, std = ([float(config[key][channel]) for channel in range(3)] for key in _IMAGENET)
        steps |= {"mean": mean, "std": std}
    match config.get("size", {"height": 640, "width": 640} if real_time else 800):
        case _ if fixed:
            return fixed, steps
        case {"height": int(height), "width": int(width)}:
            return (width, height), steps
        case {"shortest_edge": int(short), "longest_edge": int(long)}:
            return (long, short), steps | {"fit": "shortest-edge"}
        case int(short) | {"shortest_edge": int(short)}:
            return (config.get("max_size", 1333), short), steps | {"fit": "shortest-edge"}
    raise ValueError("its `size` is of an unknown kind")


def describe(graph: Graph) -> ForeignCard | None:
    if not set(_OUTPUTS) <= {port.name for port in graph.outputs}:
        return None
    if any(port.name == "input_ids" for port in graph.inputs):
        raise VedetteError(
            f"{graph.file} is an open-vocabulary model, which needs text beside each picture. "
            "Export a detector with fixed classes."
        )
    (_, fixed), masks = graph.image_input(), graph.inputs[1:]
    if [(port.name, len(port.shape)) for port in masks] not in ([], [("pixel_mask", 3)]):
        return None
    config = _config(graph.file, "config.json")
    network = str(config.get("model_type", "detr"))
    try:
        size, steps = _preprocessing(
            _config(graph.file, "preprocessor_config.json"), network in _REAL_TIME, fixed
        )
    except (ValueError, TypeError, LookupError) as error:
        raise VedetteError(
            f"The preprocessor_config.json of {graph.file} cannot be used: {error}."
        ) from error
    card = graph.card(network, size, steps, outputs=_OUTPUTS, pixel_mask=masks[0] if masks else None)
    boxes, logits = graph.trial(card if steps["fit"] == "stretch" else replace(card, size=(320, 320)))
    if logits.ndim != 3 or boxes.shape != (*logits.shape[:2], 4):
        return None
    known = (
        names.in_metadata(graph.metadata)
        or names.listed(config.get("id2label"), "its config.json")
        or names.in_text_file(graph.file)
    )
    classes = names.required(known, graph.file, logits.shape[2] - 1, logits.shape[2])
    decoder = "detr-sigmoid" if len(classes) == logits.shape[2] else "detr-softmax"
    return replace(card, classes=classes, decoder=decoder, confidence=0.5)
