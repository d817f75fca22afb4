"""The table of networks. A new one takes a file and a row here."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch.utils.flop_counter import FlopCounterMode

from vedette.core.card import TASK_OF_DECODER, Card
from vedette.core.letterbox import Size
from vedette.nets.blocks import Network, blank
from vedette.nets.pretrained import MOBILENET_V3, MOBILENET_V4, Pretrained
from vedette.nets.scout import Scout
from vedette.nets.scout_seg import ScoutSeg
from vedette.nets.unet import UNet
from vedette.nets.widths import narrow_to
from vedette.nets.yolo import Yolo
from vedette.utils.errors import VedetteError, unknown

# Stand-ins until training fits anchors to the data: a square, a wide and a tall one per level.
_ANCHORS = tuple((side * w, side * h) for side in (16.0, 48.0, 144.0) for w, h in ((1, 1), (2, 1), (1, 2)))


@dataclass(frozen=True)
class Variant:
    network: Callable[..., Network]  # takes the class count, then `layers` and any `weights` by name
    layers: dict[str, Any]
    pretrained: Pretrained | None = None
    strides: tuple[int, ...] = (8, 16, 32)  # of its output
    decoder: str = "binned"
    anchors: tuple[tuple[float, float], ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)  # where its training defaults are not scout's

    @property
    def task(self) -> str:
        return TASK_OF_DECODER[self.decoder]


def _scout(blocks: list[list[int]], width: int, head_kernels: list[int]) -> Variant:
    return Variant(Scout, {"blocks": blocks, "width": width, "head_kernels": head_kernels}, MOBILENET_V4)


def _yolo(box_loss: str = "ciou", **layers: Any) -> Variant:
    start = MOBILENET_V3 if "attention" in layers else None
    settings = {"box_loss": box_loss, "box_weight": 0.05}
    return Variant(Yolo, layers, start, decoder="anchored", anchors=_ANCHORS, settings=settings)


def _unet(divisor: int, separable: bool = False) -> Variant:
    return Variant(UNet, {"divisor": divisor, "separable": separable, "grey": True}, None, (1,), "mask")


VARIANTS = {
    "scout-n": _scout([[0, 1, 2, 5], [0, 1, 2]], 64, [1, 3, 3]),
    "scout-s": _scout([[0, 1, 2, 3, 4, 5], [0, 1, 2, 3]], 96, [3, 3, 3]),
    "yolov5s": _yolo(),
    "yolov5s-parm": _yolo(parm=True),
    "yolov5s-pyramid": _yolo(pyramid="pool"),
    "yolov5s-pyramid-conv": _yolo(pyramid="conv"),
    "mhsa-yolo": _yolo(parm=True, pyramid="pool"),
    "mhsa-yolo-conv": _yolo(parm=True, pyramid="conv"),
    "a-yolov5s": _yolo("alpha-ciou", attention="nam"),
    "a-yolov5s-se": _yolo("alpha-ciou", attention="se"),
    "a-yolov5s-cbam": _yolo("alpha-ciou", attention="cbam"),
    "scout-seg": Variant(
        ScoutSeg,
        {"blocks": [[0, 1, 2, 5], [0, 1]], "widths": [32, 64, 64, 64]},
        MOBILENET_V4,
        (1,),
        "mask",
        settings={"contrast": 0.8, "scale": 0.5, "lr": 0.002, "backbone_lr_ratio": 0.5},
    ),
    "unet": _unet(1),
    **{f"p{divisor}-unet": _unet(divisor) for divisor in (2, 4, 8, 16)},
    "ds-p4-unet": _unet(4, separable=True),
}


def lookup(name: str) -> Variant | None:
    """A row of the table, or a U-Net narrowed by any divisor that leaves it a channel."""
    if (match := re.fullmatch(r"(ds-)?p([1-9]\d?)-unet", name)) and int(match[2]) <= 64:
        return _unet(int(match[2]), bool(match[1]))
    return VARIANTS.get(name)


def variant(name: str) -> Variant:
    if (found := lookup(name)) is None:
        raise unknown("network", name, VARIANTS)
    return found


def new_card(name: str, classes: tuple[str, ...], size: Size) -> Card:
    chosen = variant(name)
    return Card(
        name,
        chosen.layers,
        classes,
        size,
        chosen.strides,
        chosen.task,
        chosen.decoder,
        anchors=chosen.anchors,
    )


def build(card: Card, pretrained: bool = False) -> Network:
    """The network that a card describes, with its starting weights if it has any, or with random ones."""
    chosen = variant(card.network)
    if not (pretrained and chosen.pretrained):
        narrow_to(net := chosen.network(len(card.classes), **card.layers), card.widths)
        return net
    file = chosen.pretrained.locate()
    try:
        return chosen.network(len(card.classes), **card.layers, weights=load_file(file))
    except (SafetensorError, RuntimeError) as error:
        raise VedetteError(
            f"{file} is damaged or is not {chosen.pretrained.repository}. Replace it."
        ) from error


def cost(card: Card) -> dict[str, Any]:
    """Parameters, and billions of operations for one picture, a multiply-add counting as two."""
    with torch.device("meta"):  # shapes are enough, so nothing is computed
        net = build(card).eval()
        with FlopCounterMode(display=False) as counter, torch.no_grad():
            net(blank(card.size))
    parameters = sum(weight.numel() for weight in net.parameters())
    return {"parameters": parameters, "gflops": round(counter.get_total_flops() / 1e9, 2)}
