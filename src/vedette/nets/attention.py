"""Attention that multiplies a map by a gate between 0 and 1: CBAM and NAM. Squeeze-excite is timm's."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate


class SpatialGate(nn.Module):
    def gate(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def attention_maps(self, x: Tensor) -> Tensor:
        """(batch, 1, h, w): how open the gate is at each pixel."""
        return self.gate(x).mean(dim=1, keepdim=True)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gate(x)


class CbamChannels(nn.Module):
    """x sigmoid(MLP(average) + MLP(maximum)), both taken over the pixels."""

    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.mlp = nn.Sequential(nn.Conv2d(channels, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, channels, 1))

    def forward(self, x: Tensor) -> Tensor:
        return x * (self.mlp(x.mean((2, 3), keepdim=True)) + self.mlp(x.amax((2, 3), keepdim=True))).sigmoid()


class CbamPixels(SpatialGate):
    """x sigmoid(7x7 convolution of the average and the maximum over the channels)."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(2, 1, 7, padding=3)

    def gate(self, x: Tensor) -> Tensor:
        return self.conv(torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], dim=1)).sigmoid()


def _weighted(scale: Tensor, shift: Tensor) -> tuple[Tensor, Tensor]:
    """A batch norm's scale and shift, multiplied by NAM's weight |scale| / sum |scale|."""
    share = scale.abs() / scale.abs().sum()
    return scale * share, shift * share


class NamChannels(nn.BatchNorm2d):
    """x sigmoid(BN(x) |gamma| / sum |gamma|)."""

    def forward(self, x: Tensor) -> Tensor:
        scale, shift = _weighted(self.weight, self.bias)
        statistics = self.running_mean, self.running_var
        return x * nn.functional.batch_norm(x, *statistics, scale, shift, self.training).sigmoid()


class NamPixels(SpatialGate):
    """The same with a batch norm per pixel. Its tables are `side` square, and are resized to fit the map."""

    mean: Tensor
    variance: Tensor

    def __init__(self, side: int) -> None:
        super().__init__()
        self.shape = (side, side)
        self.scale, self.shift = nn.Parameter(torch.ones(side**2)), nn.Parameter(torch.zeros(side**2))
        self.register_buffer("mean", torch.zeros(side**2))
        self.register_buffer("variance", torch.ones(side**2))

    def _fitted(self, tables: list[Tensor], x: Tensor) -> Tensor:
        return interpolate(torch.stack(tables).view(1, -1, *self.shape), x.shape[2:], mode="bilinear")[0]

    def gate(self, x: Tensor) -> Tensor:
        if self.training:
            mean = x.mean(1).float().mean(0)
            variance = ((x * x).mean(1).float().mean(0) - mean**2).clamp(min=0)
            seen = interpolate(torch.stack([mean, variance]).detach()[None], self.shape, mode="bilinear")[0]
            self.mean.lerp_(seen[0].flatten(), 0.1)
            self.variance.lerp_(seen[1].flatten(), 0.1)
        else:
            mean, variance = self._fitted([self.mean, self.variance], x)
        # The weights are taken before resizing, so that a small training crop gets those of the whole input.
        scale, shift = self._fitted([*_weighted(self.scale, self.shift)], x)
        scale = scale * (variance + 1e-5).rsqrt()
        return (x * scale.to(x.dtype) + (shift - mean * scale).to(x.dtype)).sigmoid()
