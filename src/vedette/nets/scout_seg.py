"""`scout-seg`: a segmenter for CPUs and small data sets."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from vedette.nets.blocks import Network, conv, planes
from vedette.nets.mobilenet_v4 import MobileNetV4

_STRIDE = 4  # of the finest map, each cell of which gives a square of pixels


def _output(width: int, classes: int) -> nn.Conv2d:
    """Starts alike for all pixels of a cell, so that they come to differ only where the data says so."""
    output = nn.Conv2d(width, _STRIDE**2 * classes, 1)
    output.weight = nn.Parameter(output.weight.data[:classes].repeat(_STRIDE**2, 1, 1, 1))
    output.bias = nn.Parameter(torch.full([output.out_channels], -2.0))
    return output


class ScoutSeg(Network):
    """To (batch, classes, h, w) log odds against background."""

    spares_wide_kernels = True

    def __init__(
        self,
        classes: int,
        blocks: Sequence[Sequence[int]],
        widths: Sequence[int],
        weights: dict[str, Tensor] | None = None,
    ) -> None:
        """`widths` are those of the top-down path at strides 4, 8, 16 and 32."""
        super().__init__()
        self.backbone = MobileNetV4(blocks, weights)
        self.laterals = nn.ModuleList(map(conv, self.backbone.channels, widths, strict=True))
        self.nodes = nn.ModuleList(
            conv(width, finer, 3) for width, finer in zip(widths, [widths[0], *widths], strict=False)
        )
        self.context = nn.Sequential(*(conv(widths[-1], widths[-1], 3, stride) for stride in (2, 1, 1)))
        self.outputs = nn.ModuleList([_output(widths[0], classes)])

    def features(self, images: Tensor) -> dict[str, Tensor]:
        maps = {f"C{level}": c for level, c in enumerate(self.backbone(planes(images)), 2)}
        for level in (5, 4, 3, 2):
            x = self.laterals[level - 2](maps[f"C{level}"])
            # Only at stride 64 does the network see its largest regions whole.
            coarser = maps[f"N{level + 1}"] if level < 5 else self.context(x)
            maps[f"N{level}"] = self.nodes[level - 2](x + interpolate(coarser, x.shape[2:]))
        return maps

    def head(self, features: dict[str, Tensor]) -> Tensor:
        cells = self.outputs[0](features["N2"])
        batch, _, height, width = cells.shape
        squares = cells.reshape(batch, _STRIDE, _STRIDE, -1, height, width).permute(0, 3, 4, 1, 5, 2)
        return squares.reshape(batch, -1, height * _STRIDE, width * _STRIDE)
