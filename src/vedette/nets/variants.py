"""The table of networks. A new one takes a file and a row here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from vedette.core.card import Card
from vedette.core.errors import VedetteError, unknown
from vedette.core.letterbox import Size
from vedette.nets.pretrained import MOBILENET_V4, Pretrained
from vedette.nets.scout import Scout


@dataclass(frozen=True)
class Variant:
    network: Callable[..., nn.Module]  # takes the class count, then `layers` and `weights` by name
    layers: dict[str, Any]
    pretrained: Pretrained
    strides: tuple[int, ...] = (8, 16, 32)
    task: str = "detect"


DEFAULT = "scout-n"
VARIANTS = {
    "scout-n": Variant(
        Scout, {"blocks": [[0, 1, 2, 5], [0, 1, 2]], "width": 64, "head_kernels": [1, 3, 3]}, MOBILENET_V4
    ),
    "scout-s": Variant(
        Scout,
        {"blocks": [[0, 1, 2, 3, 4, 5], [0, 1, 2, 3]], "width": 96, "head_kernels": [3, 3, 3]},
        MOBILENET_V4,
    ),
}


def variant(name: str) -> Variant:
    if name not in VARIANTS:
        raise unknown("network", name, VARIANTS)
    return VARIANTS[name]


def new_card(name: str, classes: tuple[str, ...], size: Size) -> Card:
    chosen = variant(name)
    return Card(name, chosen.layers, classes, size, chosen.strides, chosen.task)


def build(card: Card, pretrained: bool = False) -> nn.Module:
    """The network that a card describes, with its starting weights or with random ones."""
    chosen = variant(card.network)
    if not pretrained:
        return chosen.network(len(card.classes), **card.layers)
    file = chosen.pretrained.locate()
    try:
        return chosen.network(len(card.classes), **card.layers, weights=load_file(file))
    except (SafetensorError, RuntimeError) as error:
        raise VedetteError(
            f"{file} is damaged or is not {chosen.pretrained.repository}. Replace it."
        ) from error


def gflops(net: nn.Module, size: Size) -> float:
    """Billions of operations for one picture, a multiply-add counting as two."""
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        net.eval()(torch.zeros(1, size[1], size[0], 3, dtype=torch.uint8))
    return counter.get_total_flops() / 1e9
