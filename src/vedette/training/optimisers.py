"""The optimisers, and which weights each takes."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import nn
from torch.optim import SGD, Adam, Optimizer

from vedette.training.muon import Muon
from vedette.training.settings import Settings


def optimisers(
    weights: dict[str, nn.Parameter], settings: Settings, dtype: torch.dtype
) -> dict[str, Optimizer]:
    """Each group of weights has a `ratio`: its share of the learning rate."""

    def groups(names: Iterable[str], **options: float) -> list[dict[str, Any]]:
        return [
            {
                "params": [weights[n] for n in names if n.startswith("backbone.") == backbone],
                "ratio": ratio,
                **options,
            }
            for backbone, ratio in ((True, settings.backbone_lr_ratio), (False, 1.0))
        ]

    kernels = [name for name, weight in weights.items() if weight.ndim == 4]
    if settings.optimiser == "muon":
        # Depthwise kernels and output rows are independent, so orthogonality means nothing for them.
        kernels = [name for name in kernels if weights[name].shape[1] > 1 and not name.startswith("outputs.")]
    others = groups([name for name in weights if name not in kernels])
    if settings.optimiser == "muon":
        return {
            "muon": Muon(groups(kernels), settings.momentum, settings.weight_decay, dtype),
            "adam": Adam(others, betas=(settings.momentum, 0.99), fused=True),
        }
    both = groups(kernels, weight_decay=settings.weight_decay) + others
    if settings.optimiser == "sgd":
        return {"sgd": SGD(both, momentum=settings.momentum, nesterov=settings.momentum > 0, foreach=True)}
    return {"adam": Adam(both, betas=(settings.momentum, 0.999), decoupled_weight_decay=True, fused=True)}
