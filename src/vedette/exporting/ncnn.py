"""The YOLO graph converted by pnnx to a folder as Ultralytics lays it out, and that folder run by ncnn."""

import subprocess
import tempfile
from math import prod
from pathlib import Path

import ncnn
import numpy as np
import onnx
import pnnx
import yaml
from onnx.helper import get_node_attr_value, make_node
from onnx.numpy_helper import to_array
from torch import nn

from vedette.core.card import Card
from vedette.exporting.formats import Contents, Forward
from vedette.exporting.graph import constant, rewrite
from vedette.exporting.yolo import metadata, yolo_graph
from vedette.utils.errors import VedetteError

PARAM, WEIGHTS = "model.ncnn.param", "model.ncnn.bin"


def _simplify_reductions(model: onnx.ModelProto) -> None:
    """pnnx 20261020 loses the axis of a sum, and has no maximum over several axes."""
    shapes = {one.name: one.type.tensor_type.shape.dim for one in model.graph.value_info}
    constants = {one.name: one for one in model.graph.initializer}

    def as_mean(node: onnx.NodeProto) -> list[onnx.NodeProto]:
        if len(node.input) < 2:  # of weights, which pnnx works out beforehand
            return [node]
        source, out, axes = node.input[0], node.output[0], to_array(constants[node.input[1]]).tolist()
        count = constant(model, f"{out}.count", prod(shapes[source][axis].dim_value for axis in axes))
        keepdims = get_node_attr_value(node, "keepdims")
        return [
            make_node("ReduceMean", [source], [f"{out}.mean"], axes=axes, keepdims=keepdims),
            make_node("Mul", [f"{out}.mean", count], [out]),
        ]

    def axis_by_axis(node: onnx.NodeProto) -> list[onnx.NodeProto]:
        axes, keepdims = get_node_attr_value(node, "axes"), get_node_attr_value(node, "keepdims")
        names = [node.input[0], *(f"{node.output[0]}.{axis}" for axis in axes[1:]), node.output[0]]
        return [
            make_node("ReduceMax", [names[step]], [names[step + 1]], axes=[axis], keepdims=keepdims)
            for step, axis in enumerate(sorted(axes, reverse=True))
        ]

    rewrite(model, "ReduceSum", as_mean)
    rewrite(model, "ReduceMax", axis_by_axis)


def _drop_batch_axis(model: onnx.ModelProto) -> None:
    """ncnn's tensors have none."""
    last = model.graph.node.pop()
    assert last.op_type == "Unsqueeze"
    model.graph.output[0].name = last.input[0]
    del model.graph.output[0].type.tensor_type.shape.dim[0]


def convert(net: nn.Module, card: Card, out: Path) -> Contents:
    model = yolo_graph(net, card)
    _simplify_reductions(model)
    _drop_batch_axis(model)
    with tempfile.TemporaryDirectory(prefix="vedette-") as scratch:
        onnx.save(model, Path(scratch, "model.onnx"))
        # Not `pnnx.convert`, which prints to standard output and runs the Python that it generates.
        command = [pnnx.EXEC_PATH, "model.onnx", "fp16=0"]
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise VedetteError(f"pnnx could not convert this {card.network}:\n{done.stderr[-500:]}")
        contents = {out / name: Path(scratch, name).read_bytes() for name in (PARAM, WEIGHTS)}
    return contents | {out / "metadata.yaml": yaml.safe_dump(metadata(card), sort_keys=False).encode()}


def load(contents: Contents) -> Forward:
    net = ncnn.Net()
    with tempfile.TemporaryDirectory(prefix="vedette-") as scratch:
        for path, content in contents.items():
            Path(scratch, path.name).write_bytes(content)
        if net.load_param(f"{scratch}/{PARAM}") or net.load_model(f"{scratch}/{WEIGHTS}"):
            raise VedetteError("ncnn cannot read what pnnx wrote. Install releases of the same date.")

    def forward(planes: np.ndarray) -> np.ndarray:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(planes))
            return np.array(extractor.extract("out0")[1])

    return forward
