"""A torch network as an ONNX graph, in float and in INT8."""

import contextlib
import io
import logging
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import nncf
import numpy as np
import onnx
import torch
from nncf.quantization.advanced_parameters import QuantizationParameters
from onnx.numpy_helper import from_array, to_array
from torch import nn

from vedette.core.card import Card
from vedette.core.letterbox import Size
from vedette.nets.blocks import blank
from vedette.runtime.engines import FileEngine, open_engine
from vedette.utils import files
from vedette.utils.marks import KEY


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The exporter and NNCF chatter, partly on standard output, which belongs to `--json`."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(before)


def to_onnx(net: nn.Module, size: Size) -> onnx.ModelProto:
    with _quiet():
        program = torch.onnx.export(
            net.eval(),
            (blank(size),),
            input_names=["image"],
            output_names=["output"],
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    graph: onnx.ModelProto = program.model_proto
    # The exporter notes source lines, with this machine's paths, on every part.
    for part in (graph.graph, *graph.graph.node, *graph.graph.value_info, *graph.graph.initializer):
        part.ClearField("metadata_props")
    return graph


def rewrite(
    graph: onnx.ModelProto, op_type: str, by: Callable[[onnx.NodeProto], list[onnx.NodeProto]]
) -> None:
    """Replaces each node of one type with the nodes that `by` gives for it."""
    nodes = [new for node in graph.graph.node for new in (by(node) if node.op_type == op_type else [node])]
    graph.graph.ClearField("node")
    graph.graph.node.extend(nodes)


def constant(graph: onnx.ModelProto, name: str, value: Any) -> str:
    """Adds a float tensor, and returns its name."""
    graph.graph.initializer.append(from_array(np.asarray(value, np.float32), name))
    return name


def _signed(graph: onnx.ModelProto) -> dict[str, onnx.TensorProto]:
    """The zero points of the activations that are rounded to signed bytes."""
    names = {node.input[2] for node in graph.graph.node if node.op_type == "QuantizeLinear"}
    return {
        one.name: one for one in graph.graph.initializer if one.name in names and one.data_type == one.INT8
    }


def _joins_signed(graph: onnx.ModelProto) -> bool:
    """OpenVINO 2026.5 concatenates signed activations wrongly, which costs a YOLO a third of its mAP."""
    points = _signed(graph)
    signed = {node.output[0] for node in graph.graph.node if not points.keys().isdisjoint(node.input)}
    return any(node.op_type == "Concat" and signed & set(node.input) for node in graph.graph.node)


def _make_unsigned(graph: onnx.ModelProto) -> None:
    """Every value stays the same."""
    for name, point in _signed(graph).items():
        point.CopyFrom(from_array((to_array(point).astype(int) + 128).astype(np.uint8), name))
    graph.graph.ClearField("value_info")


def to_int8(
    graph: onnx.ModelProto, pictures: Sequence[np.ndarray], correct_bias: bool = True
) -> onnx.ModelProto:
    """Quantises, measuring the range of each layer on letterboxed pictures."""
    calibration = nncf.Dataset(pictures, lambda picture: {"image": picture[None]})
    # A depthwise layer's input gets a scale per channel. ONNX Runtime fails on that if the layer has no bias.
    unbiased = any(node.op_type == "Conv" and len(node.input) < 3 for node in graph.graph.node)
    options = nncf.AdvancedQuantizationParameters(
        disable_bias_correction=not correct_bias,
        activations_quantization_params=QuantizationParameters(per_channel=False) if unbiased else None,
    )
    with _quiet():
        quantised: onnx.ModelProto = nncf.quantize(
            onnx.ModelProto.FromString(graph.SerializeToString()),
            calibration,
            subset_size=len(pictures),
            advanced_parameters=options,
        )
    if _joins_signed(quantised):
        _make_unsigned(quantised)
    return quantised


def save(graph: onnx.ModelProto, card: Card, path: Path) -> None:
    """One file with the weights and the card inside."""
    onnx.helper.set_model_props(graph, {KEY: card.dumps()})
    files.write(path, graph.SerializeToString())


def opened(graph: onnx.ModelProto, card: Card, precision: str) -> FileEngine:
    """Opens a graph in an engine, exactly as if it had been saved."""
    with tempfile.TemporaryDirectory(prefix="vedette-") as scratch:
        save(graph, replace(card, precision=precision), path := Path(scratch) / "candidate.onnx")
        return open_engine(path)
