"""Feature pyramids: from C3, C4 and C5 to N3, N4 and N5, which have 128, 256 and 512 channels."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from vedette.nets.csp import C3, down, silu_conv

WIDTHS = (128, 256, 512)


def _up(x: Tensor) -> Tensor:
    return interpolate(x, scale_factor=2.0)


class PathAggregation(nn.Module):
    """YOLOv5s's own: top-down and then bottom-up, by concatenation."""

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.p5, self.p4 = (
            silu_conv(channels[2], 256),
            nn.Sequential(C3(256 + channels[1], 256), silu_conv(256, 128)),
        )
        self.n3, self.n4, self.n5 = C3(128 + channels[0], 128), C3(256, 256), C3(512, 512)
        self.down3, self.down4 = down(128, 128), down(256, 256)

    def forward(self, c3: Tensor, c4: Tensor, c5: Tensor) -> list[Tensor]:
        p5 = self.p5(c5)
        p4 = self.p4(torch.cat([_up(p5), c4], dim=1))
        n3 = self.n3(torch.cat([_up(p4), c3], dim=1))
        n4 = self.n4(torch.cat([self.down3(n3), p4], dim=1))
        n5 = self.n5(torch.cat([self.down4(n4), p5], dim=1))
        return [n3, n4, n5]


class WeightedSum(nn.Module):
    """BiFPN's fast normalised fusion: learned weights, kept from going negative, that add up to one."""

    def __init__(self, terms: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.ones(terms))

    def forward(self, terms: Sequence[Tensor]) -> Tensor:
        weights = self.weights.relu()
        first, *others = (
            share * term for share, term in zip(weights / (weights.sum() + 1e-4), terms, strict=True)
        )
        return sum(others, first)


def _node(terms: int, channels: int) -> nn.Module:
    return nn.Sequential(WeightedSum(terms), silu_conv(channels, channels), C3(channels, channels))


def _pool(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.MaxPool2d(2), silu_conv(inputs, outputs))


class SimplifiedPyramid(nn.Module):
    """The ship paper's: no P3 or P5, sums in place of concatenation, and a skip from C4 to N4."""

    def __init__(self, strided: bool = False) -> None:
        """`strided` puts a stride-2 convolution in place of each max pool, as the paper's counts imply."""
        super().__init__()
        shrink = down if strided else _pool
        self.narrow5, self.narrow4 = silu_conv(512, 256), silu_conv(256, 128)
        self.down3, self.down4 = shrink(128, 256), shrink(256, 512)
        self.p4, self.n3, self.n4, self.n5 = _node(2, 256), _node(2, 128), _node(3, 256), _node(2, 512)

    def forward(self, c3: Tensor, c4: Tensor, c5: Tensor) -> list[Tensor]:
        p4 = self.p4([c4, _up(self.narrow5(c5))])
        n3 = self.n3([c3, _up(self.narrow4(p4))])
        n4 = self.n4([c4, p4, self.down3(n3)])
        n5 = self.n5([c5, self.down4(n4)])
        return [n3, n4, n5]
