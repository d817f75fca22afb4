"""Tiny ONNX graphs in other tools' layouts. Each really finds the one pure red rectangle in its input."""

import numpy as np
import onnx
import onnx.parser
from onnx.numpy_helper import from_array

NAMES = {0: "person", 1: "boat", 2: "pilot's launch"}
# `box` becomes (1, 1, 4) corners in input pixels, and `seen` 1 if there is a rectangle and 0 if not.
_FIND = """
    planes = Cast <to = 1> ({input})
    first, second, last = Split <axis = 1> (planes)
    difference = Sub(first, last)
    excess = Squeeze(difference, one)
    is_red = Greater(excess, least)
    red = Cast <to = 1> (is_red)
    columns = ReduceMax <axes = [1], keepdims = 0> (red)
    rows = ReduceMax <axes = [2], keepdims = 0> (red)
    x1 = ArgMax <axis = 1> (columns)
    y1 = ArgMax <axis = 1> (rows)
    near_int = Concat <axis = 1> (x1, y1)
    near = Cast <to = 1> (near_int)
    width = ReduceSum(columns, one)
    height = ReduceSum(rows, one)
    sides = Concat <axis = 1> (width, height)
    far = Add(near, sides)
    halves = Mul(sides, half)
    middle = Add(near, halves)
    corners = Concat <axis = 1> (near, far)
    centred = Concat <axis = 1> (middle, sides)
    seen = ReduceMax <keepdims = 0> (red)
    scores = Mul(table, seen)
"""
_ROWS = """
    repeated = Expand({box}, rows_by_four)
    flat = Concat <axis = 1> (repeated, scores)
    batched = Unsqueeze(flat, zeros)
"""
_DETR = """
    extent = Shape <start = 2> (planes)
    turned = Gather(extent, x_y_x_y)
    whole = Cast <to = 1> (turned)
    shares = Div(centred, whole)
    repeated = Expand(shares, rows_by_four)
    pred_boxes = Unsqueeze(repeated, zeros)
    lowered = Add(scores, floor)
    logits = Unsqueeze(lowered, zeros)
"""


def _save(file, signature, body, table, metadata, **constants):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> tiny {signature} {{{body}}}')
    numbers = {"one": [1], "zeros": [0], "rows_by_four": [len(table), 4]}
    floats = {"least": 0.6, "half": 0.5, "table": table} | constants
    values = {name: np.int64(value) for name, value in (numbers | {"x_y_x_y": [1, 0, 1, 0]}).items()}
    values |= {name: np.float32(value) for name, value in floats.items()}
    model.graph.initializer.extend(from_array(np.asarray(v), k) for k, v in values.items() if k in body)
    onnx.helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    onnx.save(model, file)
    return file


def yolo(file, layout="yolo", size=(96, 96), dtype="float", classes=3, int8=False, **metadata):
    """The rectangle is of the last class, at 0.9. Where suppression is due, it comes twice."""
    table = np.zeros((40, {"yolo": classes, "yolov5": 1 + classes, "end-to-end": 2}[layout]))
    if layout == "end-to-end":
        table[0] = 0.9, classes - 1
    else:
        table[3, -1], table[7, -1] = 0.8, 0.9
    if layout == "yolov5":
        table[[3, 7], 0], table[[3, 7], -1] = (0.8, 0.95), (1, 0.9 / 0.95)
    body = _FIND.format(input="images") + _ROWS.format(box="corners" if layout == "end-to-end" else "centred")
    body += f"shaped = Transpose <perm = [0, {'2, 1' if layout == 'yolo' else '1, 2'}]> (batched)\n"
    body += f"output0 = Cast <to = {10 if dtype == 'float16' else 1}> (shaped)"
    if int8:
        rounding = "bytes = QuantizeLinear(images, step)\nrounded = DequantizeLinear(bytes, step)\n"
        body = rounding + body.replace("(images)", "(rounded)")
    sides = "N, 3, H, W" if size is None else f"1, 3, {size[1]}, {size[0]}"
    metadata = {key: value for key, value in ({"names": NAMES} | metadata).items() if value is not None}
    return _save(
        file, f"({dtype}[{sides}] images) => ({dtype}[a, b, c] output0)", body, table, metadata, step=1 / 255
    )


def detr(file, softmax=True, size=None, pixel_mask=True, least=3):
    """Class 1 of 3. By default only a normalised picture is red enough."""
    table, floor = np.zeros((10, 3 + softmax)), np.array([-9, -9, -9, 0][: 3 + softmax])
    table[4, 1] = 9 + np.log(9)  # 0.9
    sides = "N, 3, H, W" if size is None else f"1, 3, {size[1]}, {size[0]}"
    inputs = f"float[{sides}] pixel_values" + ", int64[N, H, W] pixel_mask" * pixel_mask
    signature = f"({inputs}) => (float[N, 10, {3 + softmax}] logits, float[N, 10, 4] pred_boxes)"
    body = _FIND.format(input="pixel_values") + _DETR
    return _save(file, signature, body, table, {}, floor=floor, least=least)


def constant(file, *outputs, shape=(1, 3, 64, 64), **metadata):
    """Gives `outputs` whatever the picture."""
    ports = ", ".join(f"float{list(np.shape(one))} output{n}" for n, one in enumerate(outputs))
    body = "\n".join(f"output{n} = Identity(value{n})" for n in range(len(outputs)))
    values = {f"value{n}": one for n, one in enumerate(outputs)}
    return _save(file, f"(float{list(shape)} images) => ({ports})", body, [], metadata, **values)


def scene(size=(400, 200), box=(120, 40, 280, 120)):
    image = np.full((size[1], size[0], 3), 60, np.uint8)
    image[box[1] : box[3], box[0] : box[2]] = 255, 0, 0
    return image
