"""A network's inner maps, for people to look at."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from vedette.nets.blocks import Network


@torch.no_grad()
def inner_maps(net: Network, image: np.ndarray) -> dict[str, np.ndarray]:
    """Titled (h, w) maps of a letterboxed picture: each level's mean magnitude, then spatial attention."""
    attention: list[Tensor] = []

    def record(layer: Any, inputs: tuple[Tensor, ...]) -> None:
        attention.extend(layer.attention_maps(*inputs)[0])

    hooks = [
        layer.register_forward_pre_hook(record) for layer in net.modules() if hasattr(layer, "attention_maps")
    ]
    features = net.eval().features(torch.from_numpy(image)[None])
    for hook in hooks:
        hook.remove()
    maps = {name: values[0].abs().mean(0) for name, values in features.items()}
    maps |= {f"attention {number}": values for number, values in enumerate(attention, 1)}
    return {title: values.numpy() for title, values in maps.items()}
