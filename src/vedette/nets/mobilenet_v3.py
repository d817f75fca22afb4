"""MobileNetV3-Small as the guard-plate paper's backbone, with a choice of attention."""

from collections.abc import Callable
from typing import Any

import timm
import torch
from torch import Tensor, nn

from vedette.nets.attention import CbamChannels, CbamPixels, NamChannels, NamPixels
from vedette.nets.blocks import load_into

_PAPER_SIDE = 608  # the input at which NAM has exactly one scale per pixel
_STAGE_STRIDES = (4, 8, 16, 16, 32)

# Each makes a block's attention from its squeeze-excite layer and the side of its map.
ATTENTIONS: dict[str, Callable[[Any, int], nn.Module]] = {
    "se": lambda se, _: se,
    "cbam": lambda se, _: nn.Sequential(
        CbamChannels(se.conv_reduce.in_channels, se.conv_reduce.out_channels), CbamPixels()
    ),
    "nam": lambda se, side: nn.Sequential(NamChannels(se.conv_reduce.in_channels), NamPixels(side)),
}


class MobileNetV3(nn.Module):
    """(batch, 3, h, w) RGB from 0 to 255, to features at strides 8, 16 and 32."""

    channels = (24, 48, 96)
    mean: Tensor
    gain: Tensor

    def __init__(self, attention: str, weights: dict[str, Tensor] | None = None) -> None:
        super().__init__()
        whole: Any = timm.create_model("mobilenetv3_small_100")
        # Like the neck's. timm's own random weights are up to six times larger, so SGD barely moves them.
        for layer in whole.modules():
            if isinstance(layer, nn.Conv2d):
                layer.reset_parameters()
        load_into(whole, weights)
        for stage, stride in zip(whole.blocks, _STAGE_STRIDES, strict=False):
            for block in stage:
                if not isinstance(block.se, nn.Identity):
                    block.se = ATTENTIONS[attention](block.se, _PAPER_SIDE // stride)
        mean, std = (255 * torch.tensor(whole.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
        self.register_buffer("mean", mean, persistent=False)
        self.register_buffer("gain", 1 / std, persistent=False)
        self.c3 = nn.Sequential(whole.conv_stem, whole.bn1, *whole.blocks[:2])
        self.c4, self.c5 = nn.Sequential(*whole.blocks[2:4]), whole.blocks[4]

    def forward(self, x: Tensor) -> list[Tensor]:
        c3 = self.c3((x - self.mean) * self.gain)
        c4 = self.c4(c3)
        return [c3, c4, self.c5(c4)]
