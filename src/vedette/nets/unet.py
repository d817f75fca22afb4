"""The crater paper's U-Net: whole, narrowed, and with separable convolutions."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, max_pool2d

from vedette.nets.blocks import Network, conv, planes

_WIDTHS = (64, 128, 256, 512, 1024)


def _dense(inputs: int, outputs: int) -> nn.Module:
    return conv(inputs, outputs, 3)


def _separable(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, inputs, 3, padding=1, groups=inputs, bias=False), *conv(inputs, outputs)
    )


class UNet(Network):
    """To (batch, classes, h, w) log odds against background."""

    def __init__(self, classes: int, divisor: int = 1, separable: bool = False, grey: bool = True) -> None:
        """Every layer but the output has 1 / `divisor` of the full network's channels."""
        super().__init__()
        layer, widths = _separable if separable else _dense, [width // divisor for width in _WIDTHS]
        steps = list(pairwise(widths))
        self.grey = grey
        self.first = nn.Sequential(_dense(1 if grey else 3, widths[0]), layer(widths[0], widths[0]))
        self.downs = nn.ModuleList(
            nn.Sequential(layer(fine, wide), layer(wide, wide)) for fine, wide in steps
        )
        self.halves = nn.ModuleList(layer(wide, fine) for fine, wide in steps)
        self.ups = nn.ModuleList(nn.Sequential(layer(2 * fine, fine), layer(fine, fine)) for fine, _ in steps)
        self.outputs = nn.ModuleList([nn.Conv2d(widths[0], classes, 1)])
        self.outputs[0].bias = nn.Parameter(torch.full([classes], -1.0))

    def features(self, images: Tensor) -> dict[str, Tensor]:
        x = planes(images)
        x = self.first((x.mean(1, keepdim=True) if self.grey else x) / 127.5 - 1)
        maps = {"C0": x}
        for level, block in enumerate(self.downs, 1):
            maps[f"C{level}"] = x = block(max_pool2d(x, 2))
        for level in reversed(range(len(self.ups))):
            below = self.halves[level](interpolate(x, scale_factor=2.0))
            maps[f"N{level}"] = x = self.ups[level](torch.cat([maps[f"C{level}"], below], dim=1))
        return maps

    def head(self, features: dict[str, Tensor]) -> Tensor:
        return self.outputs[0](features["N0"])
