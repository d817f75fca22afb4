"""Muon (Jordan et al., 2024): momentum whose update is made orthogonal, so every direction moves alike.

In runs of minutes it is worth many points of mAP over AdamW. torch's own takes only two-dimensional
weights, one at a time; this one takes convolutions, and stacks those of one shape into one product.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

_QUINTIC = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 3  # the usual five cost a tenth of each step more on a CPU, and learn no better


def orthogonalise(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Drives the singular values of each of (n, rows, columns) towards 1, by Newton-Schulz iteration."""
    a, b, c = _QUINTIC
    tall = matrices.shape[1] > matrices.shape[2]
    x = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(dtype)
    x = x.mT if tall else x
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.mT if tall else x


class Muon(torch.optim.Optimizer):
    def __init__(
        self, groups: list[dict[str, Any]], momentum: float, weight_decay: float, dtype: torch.dtype
    ) -> None:
        super().__init__(groups, {"lr": 0.0})
        self._momentum, self._weight_decay, self._dtype = momentum, weight_decay, dtype

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        by_shape = defaultdict(list)
        for group in self.param_groups:
            for weight in group["params"]:
                # In this order a channels-last kernel is a matrix without being copied.
                gradient = weight.grad.permute(0, 2, 3, 1).flatten(1)
                if "velocity" not in (state := self.state[weight]):
                    state["velocity"] = torch.zeros_like(gradient)
                update = gradient.lerp(state["velocity"].lerp_(gradient, 1 - self._momentum), self._momentum)
                by_shape[update.shape].append((weight.permute(0, 2, 3, 1), group["lr"], update))
        for shape, items in by_shape.items():
            updates = orthogonalise(torch.stack([update for *_, update in items]), self._dtype)
            size = 0.2 * max(shape) ** 0.5  # gives the step AdamW's usual size, so that one rate suits both
            for (weight, lr, _), update in zip(items, updates, strict=True):
                weight.mul_(1 - lr * self._weight_decay).add_(update.reshape(weight.shape), alpha=-lr * size)
