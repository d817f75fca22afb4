"""Layers that networks are made of, and what all networks share."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from vedette.core.letterbox import Size

Activation = Callable[..., nn.Module]


class Network(nn.Module):
    """(batch, h, w, 3) uint8 RGB to the raw output that its card's decoder reads.

    Weights named `backbone.` may be pretrained. Those named `outputs.` are the last layers, whose channels
    come in groups that each end with one channel per class.
    """

    spares_wide_kernels = False  # whether a CPU may leave its pretrained 5x5 kernels as they are

    def features(self, images: Tensor) -> dict[str, Tensor]:
        """The maps on the way down (`C3`) and those that outputs are made from (`N3`), by log2 of stride."""
        raise NotImplementedError

    def head(self, features: dict[str, Tensor]) -> Tensor:
        raise NotImplementedError

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.features(images))


def blank(size: Size = (64, 64)) -> Tensor:
    """Returns a batch of one blank picture, for tracing shapes and connections."""
    return torch.zeros(1, size[1], size[0], 3, dtype=torch.uint8)


def planes(images: Tensor) -> Tensor:
    """(batch, h, w, 3) uint8 as (batch, 3, h, w) from 0 to 255."""
    return images.float().permute(0, 3, 1, 2)


def conv(
    inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1, act: Activation = nn.ReLU
) -> nn.Sequential:
    """Convolution, batch norm and an activation, which every engine fuses into one step."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
        act(inplace=True),
    )


def as_rows(levels: list[Tensor], per_cell: int = 1) -> Tensor:
    """Each level's (batch, per_cell x channels, h, w), joined as (batch, rows, channels)."""
    rows = [level.permute(0, 2, 3, 1).reshape(len(level), -1, level.shape[1] // per_cell) for level in levels]
    return torch.cat(rows, dim=1)


def load_into(net: nn.Module, weights: dict[str, Tensor] | None) -> None:
    if weights:
        # Dead channels hold denormal numbers, which a CPU multiplies very slowly.
        net.load_state_dict({name: value * (value.abs() > 1e-20) for name, value in weights.items()})
