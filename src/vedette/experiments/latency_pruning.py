"""Latency-guided pruning: prune until the measured latency meets the target."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial

import numpy as np
import onnx
import torch
from torch import nn

from vedette.core.card import Card
from vedette.exporting import graph
from vedette.nets.blocks import Network, blank
from vedette.runtime.engines import Engine
from vedette.training.pruning import Pruner
from vedette.utils.progress import say
from vedette.utils.timing import time_interleaved

_MARGIN = 1.07  # timings of one model differ by about this much from one hour to the next
_ROUNDS = 7
_STRIDE = 0.45  # the most of a model's time that one round's forecast is trusted for


def _convolutions(net: Network) -> list[str]:
    """In the order in which they run."""
    order: list[str] = []
    hooks = [
        layer.register_forward_hook(lambda *_, name=name: order.append(name))
        for name, layer in net.named_modules()
        if isinstance(layer, nn.Conv2d)
    ]
    with torch.no_grad():
        net(blank())
    for hook in hooks:
        hook.remove()
    return order


def by_layer(steps: Mapping[str, float], model: onnx.ModelProto, net: Network) -> dict[str, float]:
    """Each convolution's share of the time, with that of the activations, pools and sums that follow it.

    An engine names its steps after the graph's nodes or their outputs, with endings of its own.
    """
    layers, owner, owners = iter(_convolutions(net)), "", {"": ""}
    for node in model.graph.node:
        owner = next(layers) if node.op_type == "Conv" else owner
        owners |= dict.fromkeys([node.name, *node.output], owner)
    shares: dict[str, float] = defaultdict(float)
    for step, time in steps.items():
        known = next(step[:end] for end in range(len(step), -1, -1) if step[:end] in owners)
        shares[owners[known]] += time / sum(steps.values())
    return shares


def prune_to(
    pruner: Pruner, speedup: float, original: Engine, picture: np.ndarray, precision: str
) -> tuple[Network, Card, Engine]:
    """A network that in `precision` is `speedup` times as fast as `original`, or the narrowest there is.

    The engine runs it in float.
    """
    for _ in range(_ROUNDS):
        net, card = pruner.pruned()
        model = plain = graph.to_onnx(net, card.size)
        if precision == "int8":
            model = graph.to_int8(plain, [picture], correct_bias=False)
        engine = graph.opened(model, card, precision)
        times = time_interleaved(
            {"old": partial(original.run, picture), "new": partial(engine.run, picture)}, 11, 20
        )
        reached = times["old"] / times["new"]
        if card.widths:
            say(f"Pruned to {sum(map(torch.numel, net.parameters())):,} parameters: {reached:.2f}x.")
        # The forecast leaves out what does not shrink with a layer, so it asks for a little more.
        saving = min(1.02 - reached / (speedup * _MARGIN), _STRIDE)
        if saving <= 0.02 or not pruner.plan(by_layer(engine.profile(picture), plain, net), saving):
            break
    return net, card, graph.opened(plain, card, "float")
