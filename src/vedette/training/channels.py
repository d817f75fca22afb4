"""Finding the groups of channels that must be pruned together."""

import copy
import warnings
from dataclasses import dataclass

import numpy as np
import torch_pruning
from torch import nn

from vedette.nets.attention import SpatialGate
from vedette.nets.blocks import Network, blank
from vedette.nets.parm import SelfAttention

Place = tuple[str, np.ndarray]  # a layer, and the index there of each of a bundle's channels


@dataclass(frozen=True)
class ChannelGroup:
    """Channels that sums and attention tie across layers. After a concatenation they have an offset."""

    size: int
    writers: list[Place]  # convolutions and batch norms whose outputs they are
    readers: list[Place]  # dense convolutions whose inputs they are


def channel_groups(net: Network) -> list[ChannelGroup]:
    traced = copy.deepcopy(net).cpu().eval().requires_grad_()  # the tracer follows gradients
    names = {layer: name for name, layer in traced.named_modules()}
    fixed: list[nn.Module] = [layer for layer, name in names.items() if name.startswith("outputs.")]
    for layer in names:
        if isinstance(layer, SelfAttention):  # its channels are split among heads
            fixed += [layer.query, layer.key, layer.value]
        elif isinstance(layer, SpatialGate):  # one gate serves any number of channels
            layer.register_forward_hook(lambda _, inputs, __: inputs[0])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of weights outside any layer, which have no channels
        graph = torch_pruning.DependencyGraph().build_dependency(traced, blank(), verbose=False)

    found, seen = [], set[str]()
    for root, name in names.items():
        dense = isinstance(root, nn.Conv2d) and root.groups == 1 and root in graph.module2node
        if not dense or root in fixed or name in seen:
            continue
        size = len(root.get_parameter("weight"))
        group = graph.get_pruning_group(root, torch_pruning.prune_conv_out_channels, list(range(size)))
        places: dict[bool, dict[tuple[str, int], Place]] = {True: {}, False: {}}
        for item in group:
            layer, writes = item.dep.target.module, graph.is_out_channel_pruning_fn(item.dep.handler)
            if isinstance(layer, nn.Conv2d | nn.BatchNorm2d):
                # A layer may get the same channels several times over, as after SPP's pools.
                order = np.lexsort((item.idxs, item.root_idxs))
                for indices in np.array(item.idxs)[order].reshape(size, -1).T:
                    places[writes][names[layer], indices[0]] = names[layer], indices
        seen |= (writers := {name for name, _ in places[True]})
        if writers.isdisjoint(names[layer] for layer in fixed):
            found.append(ChannelGroup(size, list(places[True].values()), list(places[False].values())))
    return found
