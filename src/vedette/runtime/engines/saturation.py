"""INT8 in OpenVINO on x86 CPUs without VNNI.

They multiply unsigned 8-bit activations by signed 8-bit weights, and add each two neighbouring products in 16
bits (`vpmaddubsw`), which saturate. A layer is safe if no two neighbouring weights add up to over 128.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import cv2
import numpy as np
import openvino
from openvino import opset13 as ops

from vedette.utils.progress import say

_SAFE_PAIR = 128  # 255 times this fits in 16 bits
_MOST_ERROR = 0.1  # of the output's standard deviation


def _infer(graph: Any, batch: np.ndarray) -> np.ndarray:
    compiled = openvino.Core().compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    output: np.ndarray = compiled(batch)[0]
    return output


@cache
def saturates() -> bool:
    """Whether this CPU gets the largest products wrong. Asking it also covers capped and virtual CPUs."""
    shape = (1, 16, 4, 4)
    image = ops.parameter(shape, np.float32)
    ends = [ops.constant(np.float32(end)) for end in (0, 255, 0, 255)]
    weights = ops.convert(ops.constant(np.full((16, 16, 1, 1), 127, np.int8)), np.float32)
    weights = ops.multiply(weights, ops.constant(np.full((16, 1, 1, 1), 1 / 127, np.float32)))
    total = ops.convolution(ops.fake_quantize(image, *ends, 256), weights, [1, 1], [0, 0], [0, 0], [1, 1])
    output = _infer(openvino.Model([total], [image]), np.full(shape, 255, np.float32))
    return not np.allclose(output, 16 * 255, rtol=0.02)


def _source(port: Any) -> Any:
    """The node that gives the 8-bit values which arrive at this input, or the end of the search for it."""
    node = port.get_source_output().get_node()
    return _source(node.input(0)) if node.inputs() and node.get_output_element_type(0).is_real() else node


def _int8_layers(graph: Any) -> Iterator[tuple[Any, Any]]:
    """Each dense layer with 8-bit weights, and their constant. Depthwise layers add in 32 bits."""
    for node in graph.get_ordered_ops():
        if node.get_type_name() in ("Convolution", "MatMul"):
            weights = _source(node.input(1))
            if weights.get_type_name() == "Constant" and weights.get_element_type() == openvino.Type.i8:
                yield node, weights


def _is_offset(layer: Any) -> bool:
    """Whether its input stores zero as a large byte. After a ReLU, two large bytes seldom meet."""
    source = _source(layer.input(0))
    if source.get_output_element_type(0) != openvino.Type.u8 or not source.inputs():
        return False
    quantiser = source.input_value(0).get_node()
    return quantiser.get_type_name() == "FakeQuantize" and quantiser.input_value(1).get_node().data.min() < 0


def narrowed(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(out, in, h, w) int8 weights, each filter scaled down just enough to be safe, and the factors."""
    rows = weights.transpose(0, 2, 3, 1).reshape(len(weights), -1).astype(np.float32)
    if weights.shape[1] % 2:  # which weights are neighbours then depends on the kernel that is chosen
        largest = 2 * np.abs(rows).max(axis=1)
    else:
        largest = np.abs(rows[:, ::2] + rows[:, 1::2]).max(axis=1)
    factors = np.where(largest > _SAFE_PAIR, (_SAFE_PAIR - 1) / largest.clip(min=1), 1).astype(np.float32)
    factors = factors.reshape(-1, 1, 1, 1)
    return (weights * factors).round().astype(np.int8), factors


def _with_narrow_weights(graph: Any) -> Any:
    for layer, weights in _int8_layers(graph := graph.clone()):
        if layer.get_type_name() == "Convolution" and _is_offset(layer):
            values, factors = narrowed(weights.data)
            weights.output(0).replace(ops.constant(values).output(0))
            scale = layer.input_value(1).get_node().input(1)
            scale.replace_source_output(ops.divide(scale.get_source_output(), factors).output(0))
    return graph


def _with_float_weights(graph: Any) -> Any:
    """The same values, multiplied in float32."""
    for _, weights in _int8_layers(graph := graph.clone()):
        weights.output(0).replace(ops.constant(weights.data.astype(np.float32)).output(0))
    return graph


def _test_picture(height: int, width: int) -> np.ndarray:
    """Patches of every colour and size, with the sharp edges that drive activations high."""
    random = np.random.default_rng(0)
    layers = [
        cv2.resize(random.normal(0, 40, (n, n, 3)), (width, height), interpolation=cv2.INTER_NEAREST)
        for n in (3, 11, 37)
    ]
    return (128 + np.sum(layers, axis=0)).clip(0, 255).astype(np.uint8)


def unsaturated(graph: Any) -> Any:
    """The graph with narrower weights where they are needed, or in float if its output is still off."""
    narrow, exact = _with_narrow_weights(graph), _with_float_weights(graph)
    batch = _test_picture(*list(graph.input().shape)[1:3])[None]
    expected = _infer(exact, batch)
    if np.sqrt(np.mean((_infer(narrow, batch) - expected) ** 2)) <= _MOST_ERROR * expected.std():
        return narrow
    say("This CPU has no VNNI and gets this model's INT8 sums wrong, so it runs the model in float.")
    return exact
