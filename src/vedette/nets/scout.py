"""`scout`: an anchor-free detector for CPUs and small data sets."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, max_pool2d

from vedette.core.box_coder import BinnedCoder
from vedette.nets.blocks import Network, as_rows, conv, planes
from vedette.nets.mobilenet_v4 import MobileNetV4


def _output(width: int, classes: int) -> nn.Conv2d:
    """Starts with even box bins and with every class unlikely, as almost all cells are background."""
    output = nn.Conv2d(width, BinnedCoder.lead + classes, 1)
    output.weight.data *= 0.1
    output.bias = nn.Parameter(torch.tensor([0.0] * BinnedCoder.lead + [-5.0] * classes))
    return output


class Scout(Network):
    spares_wide_kernels = True

    def __init__(
        self,
        classes: int,
        blocks: Sequence[Sequence[int]],
        width: int,
        head_kernels: Sequence[int],
        weights: dict[str, Tensor] | None = None,
    ) -> None:
        super().__init__()
        self.backbone = MobileNetV4(blocks, weights)
        self.laterals = nn.ModuleList(conv(channels, width) for channels in self.backbone.channels[1:])
        self.p4, self.n3, self.n4, self.n5 = (conv(width, width, 3) for _ in range(4))
        self.heads = nn.ModuleList(conv(width, width, kernel) for kernel in head_kernels)
        self.outputs = nn.ModuleList(_output(width, classes) for _ in head_kernels)

    def features(self, images: Tensor) -> dict[str, Tensor]:
        maps = self.backbone(planes(images))[1:]
        c3, c4, c5 = (lateral(one) for lateral, one in zip(self.laterals, maps, strict=True))
        p4 = self.p4(c4 + interpolate(c5, scale_factor=2.0))
        n3 = self.n3(c3 + interpolate(p4, scale_factor=2.0))
        n4 = self.n4(c4 + p4 + max_pool2d(n3, 2))
        n5 = self.n5(c5 + max_pool2d(n4, 2))
        return {"C3": c3, "C4": c4, "C5": c5, "N3": n3, "N4": n4, "N5": n5}

    def head(self, features: dict[str, Tensor]) -> Tensor:
        levels = enumerate(zip(self.heads, self.outputs, strict=True), 3)
        return as_rows([output(head(features[f"N{level}"])) for level, (head, output) in levels])
