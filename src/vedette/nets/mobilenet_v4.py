"""MobileNetV4-Conv-Small as a feature extractor, cut short and made ready for INT8."""

from collections.abc import Sequence
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from vedette.nets.blocks import load_into

_LOUDEST = 3.0  # the most that a residual channel's batch norm may scale or shift


def _snap(conv: nn.Conv2d, steps: float) -> None:
    """Rounds each filter to the grid that INT8 will use, so that training sees the deployed weights."""
    largest = conv.weight.abs().amax((1, 2, 3), keepdim=True)
    conv.weight.copy_(((conv.weight / largest * steps).round() / steps).clamp(-1, 1) * largest)


def _frozen_stem(whole: Any) -> nn.Sequential:
    """The layers down to stride 4 touch the most pixels and find only edges and colours.

    They are never trained, so their batch norms and the input's normalisation fold into their weights.
    """
    early = [(whole.conv_stem, whole.bn1), *((block.conv, block.bn1) for block in whole.blocks[0])]
    first, *others = (
        fuse_conv_bn_eval(conv.eval(), norm.eval()).requires_grad_(False) for conv, norm in early
    )
    mean, std = (255 * torch.tensor(whole.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    first.weight /= std
    _snap(first, 127 / 2)  # the first layer gets seven bits, or it would overflow on CPUs without VNNI
    first.bias -= (first.weight * mean).sum((1, 2, 3))
    for conv in others:
        _snap(conv, 127)
    return nn.Sequential(*(layer for conv in (first, *others) for layer in (conv, nn.ReLU(inplace=True))))


def _quieten(block: Any) -> None:
    """A few of the pretrained residual channels are 30 times louder than the rest.

    INT8 has one scale for the whole tensor, so they would leave the others a handful of levels. Every
    reader of the channels has a batch norm, which takes up the change in the first steps of training.
    """
    norm = block.pw_proj.bn
    norm.weight.data.clamp_(-_LOUDEST, _LOUDEST)
    norm.bias.data.clamp_(-_LOUDEST, _LOUDEST)


class MobileNetV4(nn.Module):
    """(batch, 3, h, w) RGB from 0 to 255, to features at strides 4, 8, 16 and 32."""

    channels = (32, 64, 96, 128)

    def __init__(self, blocks: Sequence[Sequence[int]], weights: dict[str, Tensor] | None = None) -> None:
        """`blocks` lists which of the six blocks to keep at stride 16, and which at stride 32."""
        super().__init__()
        whole: Any = timm.create_model("mobilenetv4_conv_small")
        load_into(whole, weights)
        late = [
            nn.Sequential(*(stage[i] for i in kept))
            for stage, kept in zip(whole.blocks[2:4], blocks, strict=True)
        ]
        for block in (*late[0], *late[1]):
            _quieten(block)
        self.stem = _frozen_stem(whole)
        self.stages = nn.ModuleList([whole.blocks[1], *late])

    def forward(self, x: Tensor) -> list[Tensor]:
        features = [self.stem(x)]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features
