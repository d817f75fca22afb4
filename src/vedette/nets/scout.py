"""`scout`: an anchor-free detector for CPUs and small data sets."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, max_pool2d

from vedette.core.decode import BOX_CHANNELS
from vedette.nets.blocks import conv
from vedette.nets.mobilenet import MobileNetV4


def _output(width: int, classes: int) -> nn.Conv2d:
    """Starts with even box bins and with every class unlikely, as almost all cells are background."""
    output = nn.Conv2d(width, BOX_CHANNELS + classes, 1)
    output.weight.data *= 0.1
    output.bias = nn.Parameter(torch.tensor([0.0] * BOX_CHANNELS + [-5.0] * classes))
    return output


class Scout(nn.Module):
    """(batch, h, w, 3) uint8 RGB to (batch, cells, channels), as `core.decode` reads it."""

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
        self.laterals = nn.ModuleList(conv(channels, width) for channels in self.backbone.channels)
        self.p4, self.n3, self.n4, self.n5 = (conv(width, width, 3) for _ in range(4))
        self.heads = nn.ModuleList(conv(width, width, kernel) for kernel in head_kernels)
        self.outputs = nn.ModuleList(_output(width, classes) for _ in head_kernels)

    def forward(self, images: Tensor) -> Tensor:
        features = self.backbone(images.float().permute(0, 3, 1, 2))
        c3, c4, c5 = (lateral(feature) for lateral, feature in zip(self.laterals, features, strict=True))
        p4 = self.p4(c4 + interpolate(c5, scale_factor=2.0))
        n3 = self.n3(c3 + interpolate(p4, scale_factor=2.0))
        n4 = self.n4(c4 + p4 + max_pool2d(n3, 2))
        n5 = self.n5(c5 + max_pool2d(n4, 2))
        levels = (
            output(head(n)) for output, head, n in zip(self.outputs, self.heads, (n3, n4, n5), strict=True)
        )
        return torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in levels], dim=1)
