"""PARM, the ship paper's bottleneck: multi-head self-attention with a residual round it."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from vedette.nets.blocks import conv


class SelfAttention(nn.Module):
    """softmax((q k' + q (Rh + Rw)') / sqrt(d)) v in each head, over all cells of the map."""

    def __init__(self, channels: int, heads: int = 4, table: int = 20) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.output = (nn.Conv2d(channels, channels, 1) for _ in range(4))
        self.rows, self.columns = (nn.Parameter(0.5 * torch.randn(channels, table)) for _ in range(2))

    def _split(self, x: Tensor) -> Tensor:
        """(batch, heads, d, cells)."""
        return x.reshape(len(x), self.heads, x.shape[1] // self.heads, -1)

    def weights(self, x: Tensor) -> Tensor:
        """(batch, heads, cells, cells): how each cell shares its attention among all of them."""
        rows, columns = (
            interpolate(table[None], size=length, mode="linear")
            for table, length in zip((self.rows, self.columns), x.shape[2:], strict=True)
        )
        query = self._split(self.query(x))
        key = self._split(self.key(x) + rows[..., :, None] + columns[..., None, :])
        return (query.mT @ key * query.shape[2] ** -0.5).softmax(dim=-1)

    def attention_maps(self, x: Tensor) -> Tensor:
        """(batch, heads, h, w): the attention that each cell receives."""
        return self.weights(x).mean(dim=2).reshape(len(x), self.heads, *x.shape[2:])

    def forward(self, x: Tensor) -> Tensor:
        mixed = self._split(self.value(x)) @ self.weights(x).mT
        return self.output(mixed.reshape(len(x), -1, *x.shape[2:]))


class Parm(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mix, self.attend = conv(channels, channels, act=nn.SiLU), SelfAttention(channels)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.attend(self.mix(x))
