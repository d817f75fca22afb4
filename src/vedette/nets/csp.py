"""The C3 block, and YOLOv5s's backbone."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from vedette.nets.blocks import conv
from vedette.nets.parm import Parm

silu_conv = partial(conv, act=nn.SiLU)


def down(inputs: int, outputs: int) -> nn.Module:
    return silu_conv(inputs, outputs, 3, stride=2)


def focus(outputs: int) -> nn.Module:
    """2x2 space-to-depth and a 3x3 convolution are exactly this one, which moves no pixels about."""
    return silu_conv(3, outputs, 6, stride=2)


class Bottleneck(nn.Module):
    def __init__(self, channels: int, shortcut: bool = False) -> None:
        super().__init__()
        self.convs = nn.Sequential(silu_conv(channels, channels), silu_conv(channels, channels, 3))
        self.shortcut = shortcut

    def forward(self, x: Tensor) -> Tensor:
        return x + self.convs(x) if self.shortcut else self.convs(x)


class C3(nn.Module):
    """Half of the channels go through `depth` blocks, and half go round them."""

    def __init__(
        self, inputs: int, outputs: int, depth: int = 1, block: Callable[[int], nn.Module] = Bottleneck
    ) -> None:
        super().__init__()
        half = outputs // 2
        self.through = nn.Sequential(silu_conv(inputs, half), *(block(half) for _ in range(depth)))
        self.round = silu_conv(inputs, half)
        self.join = silu_conv(2 * half, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.join(torch.cat([self.through(x), self.round(x)], dim=1))


class Spp(nn.Module):
    """Max pools of 5, 9 and 13 side by side. The wider two are the narrowest applied again."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.narrow, self.join = silu_conv(channels, channels // 2), silu_conv(2 * channels, channels)
        self.pool = nn.MaxPool2d(5, stride=1, padding=2)

    def forward(self, x: Tensor) -> Tensor:
        pooled = [self.narrow(x)]
        for _ in range(3):
            pooled.append(self.pool(pooled[-1]))
        return self.join(torch.cat(pooled, dim=1))


class CspDarknet(nn.Module):
    """(batch, 3, h, w) RGB from 0 to 255, to features at strides 8, 16 and 32."""

    channels = (128, 256, 512)

    def __init__(self, parm: bool = False) -> None:
        super().__init__()
        residual = partial(Bottleneck, shortcut=True)
        self.c2 = nn.Sequential(focus(32), down(32, 64), C3(64, 64, 1, residual))
        self.c3 = nn.Sequential(down(64, 128), C3(128, 128, 3, residual))
        self.c4 = nn.Sequential(down(128, 256), C3(256, 256, 3, residual))
        self.c5 = nn.Sequential(down(256, 512), Spp(512), C3(512, 512, 1, Parm if parm else Bottleneck))

    def forward(self, x: Tensor) -> list[Tensor]:
        c3 = self.c3(self.c2(x / 255))
        c4 = self.c4(c3)
        return [c3, c4, self.c5(c4)]
