"""Layers with fewer channels than their network's code gives them, as pruning leaves them."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn


def narrow(layer: nn.Module, inputs: Tensor | None, outputs: Tensor | None) -> None:
    """Leaves a convolution or a batch norm with only these channels. A depthwise one goes by `outputs`."""
    if outputs is not None:
        for name, value in [*layer.named_parameters(recurse=False), *layer.named_buffers(recurse=False)]:
            if value.ndim:
                kept = value.detach()[outputs]
                is_weight = isinstance(value, nn.Parameter)
                setattr(layer, name, nn.Parameter(kept, value.requires_grad) if is_weight else kept)
    if isinstance(layer, nn.Conv2d):
        if inputs is not None:
            layer.weight = nn.Parameter(layer.weight.detach()[:, inputs], layer.weight.requires_grad)
        layer.groups = len(layer.weight) if layer.groups > 1 else 1
        layer.out_channels, layer.in_channels = len(layer.weight), layer.weight.shape[1] * layer.groups
    elif isinstance(layer, nn.BatchNorm2d):
        layer.num_features = len(layer.weight)


def narrow_to(net: nn.Module, widths: Mapping[str, Sequence[int | None]]) -> None:
    """Gives a new network the shape of a pruned one, so that its weights fit."""
    for name, sides in widths.items():
        layer = net.get_submodule(name)
        inputs, outputs = (
            None if count is None else torch.arange(min(count, max(layer.get_parameter("weight").shape)))
            for count in sides
        )
        narrow(layer, inputs, outputs)
