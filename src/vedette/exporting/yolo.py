"""A detector as a float ONNX file in Ultralytics' layout, and that file run by OpenCV's DNN module."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import torch
from onnx.helper import get_node_attr_value, make_node, make_tensor_value_info
from torch import Tensor, nn

from vedette.core.box_coder import box_coder
from vedette.core.card import Card
from vedette.exporting.formats import Contents, Forward
from vedette.exporting.graph import constant, rewrite, to_onnx

INPUT, OUTPUT = "images", "output0"
OPSET = 17  # pnnx cannot read the reductions of 18


class WithDecoding(nn.Module):
    """(1, h, w, 3) uint8 RGB to (1, 4 + classes, boxes): centre and size in pixels, then scores."""

    cells: Tensor

    def __init__(self, net: nn.Module, card: Card) -> None:
        super().__init__()
        self.net, self.coder = net, box_coder(card)
        self.cells = nn.Buffer(torch.tensor(self.coder.grid(card.size)))

    def forward(self, images: Tensor) -> Tensor:
        rows = self.net(images).flatten(0, 1)
        xyxy = self.coder.boxes(rows, self.cells, torch)
        near, far = xyxy[:, :2], xyxy[:, 2:]
        return torch.cat([(near + far) / 2, far - near, self.coder.scores(rows, torch)], dim=1).T[None]


def _take_float_planes(model: onnx.ModelProto, card: Card) -> None:
    """Every network starts by casting and transposing its uint8 picture. One multiplication replaces both."""
    graph = model.graph
    (first,) = (node for node in graph.node if graph.input[0].name in node.input)
    (second,) = (node for node in graph.node if first.output[0] in node.input)
    assert {first.op_type, second.op_type} == {"Cast", "Transpose"}
    # ncnn would multiply by a scalar in place, which crashes on an input that the caller owns.
    scale = constant(model, "full_scale", np.full((1, 3, 1, 1), 255))
    second.CopyFrom(make_node("Mul", [INPUT, scale], second.output))
    graph.node.remove(first)
    graph.input[0].CopyFrom(make_tensor_value_info(INPUT, onnx.TensorProto.FLOAT, (1, 3, *card.size[::-1])))


def _expand_hard_sigmoids(model: onnx.ModelProto) -> None:
    """OpenCV 5.1 takes any product with a HardSigmoid for a HardSwish, which breaks squeeze-excite."""

    def expanded(node: onnx.NodeProto) -> list[onnx.NodeProto]:
        out = node.output[0]
        values = {name: get_node_attr_value(node, name) for name in ("alpha", "beta")} | {"min": 0, "max": 1}
        alpha, beta, *limits = (constant(model, f"{out}.{name}", value) for name, value in values.items())
        return [
            make_node("Mul", [node.input[0], alpha], [f"{out}.scaled"]),
            make_node("Add", [f"{out}.scaled", beta], [f"{out}.shifted"]),
            make_node("Clip", [f"{out}.shifted", *limits], [out]),
        ]

    rewrite(model, "HardSigmoid", expanded)


def yolo_graph(net: nn.Module, card: Card) -> onnx.ModelProto:
    """The network with its decoding, for a (1, 3, h, w) float RGB input from 0 to 1."""
    model = to_onnx(WithDecoding(net, card), card.size)
    _take_float_planes(model, card)
    model.graph.node[-1].output[0] = model.graph.output[0].name = OUTPUT
    return onnx.version_converter.convert_version(model, OPSET)


def metadata(card: Card) -> dict[str, Any]:
    """The keys that Ultralytics reads, then the working threshold and any credit that the data asks for."""
    return {
        "description": f"{card.network}, exported by Vedette",
        "task": "detect",
        "stride": max(card.strides),
        "batch": 1,
        "channels": 3,
        "imgsz": [card.size[1], card.size[0]],
        "names": dict(enumerate(card.classes)),
        "end2end": False,
        "confidence": card.confidence,
    } | {key: card.trained_on[key] for key in ("credit", "limits") if key in card.trained_on}


def convert(net: nn.Module, card: Card, out: Path) -> Contents:
    model = yolo_graph(net, card)
    _expand_hard_sigmoids(model)
    onnx.helper.set_model_props(model, {key: str(value) for key, value in metadata(card).items()})
    return {out: model.SerializeToString()}


def load(contents: Contents) -> Forward:
    (content,) = contents.values()
    net = cv2.dnn.readNetFromONNX(np.frombuffer(content, np.uint8))

    def forward(planes: np.ndarray) -> np.ndarray:
        net.setInput(planes[None])
        return np.array(net.forward()[0])

    return forward
