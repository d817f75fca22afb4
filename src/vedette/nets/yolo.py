"""YOLOv5s, and the two detection papers' changes to it."""

import torch
from torch import Tensor, nn

from vedette.core.box_coder import ANCHORS_PER_CELL, logit
from vedette.nets.blocks import Network, as_rows, planes
from vedette.nets.csp import CspDarknet
from vedette.nets.mobilenet_v3 import MobileNetV3
from vedette.nets.necks import WIDTHS, PathAggregation, SimplifiedPyramid

_OBJECTNESS = (-6.0, -5.0, -4.0)  # starting logits: the finer the level, the fewer of its cells hold objects


def _output(width: int, classes: int, objectness: float) -> nn.Conv2d:
    """Starts with each anchor's own box, and with all classes equally likely."""
    row = [0.0] * 4 + [objectness] + [logit(0.99 / classes)] * classes
    output = nn.Conv2d(width, ANCHORS_PER_CELL * len(row), 1)
    output.bias = nn.Parameter(torch.tensor(row * ANCHORS_PER_CELL))
    return output


class Yolo(Network):
    def __init__(
        self,
        classes: int,
        parm: bool = False,
        pyramid: str | None = None,
        attention: str | None = None,
        weights: dict[str, Tensor] | None = None,
    ) -> None:
        """`pyramid` is `pool` or `conv` for the ship paper's. An `attention` brings MobileNetV3."""
        super().__init__()
        self.backbone = MobileNetV3(attention, weights) if attention else CspDarknet(parm)
        self.neck = (
            SimplifiedPyramid(pyramid == "conv") if pyramid else PathAggregation(self.backbone.channels)
        )
        self.outputs = nn.ModuleList(
            _output(width, classes, start) for width, start in zip(WIDTHS, _OBJECTNESS, strict=True)
        )

    def features(self, images: Tensor) -> dict[str, Tensor]:
        c3, c4, c5 = self.backbone(planes(images))
        n3, n4, n5 = self.neck(c3, c4, c5)
        return {"C3": c3, "C4": c4, "C5": c5, "N3": n3, "N4": n4, "N5": n5}

    def head(self, features: dict[str, Tensor]) -> Tensor:
        levels = [output(features[f"N{level}"]) for level, output in enumerate(self.outputs, 3)]
        return as_rows(levels, ANCHORS_PER_CELL)
