"""Removing the channels that cost the most time for the least accuracy.

A channel matters if the loss depends on it and the other channels cannot stand in for it. They do stand in:
each reader of a removed channel is given its least-squares estimate from those that are kept.
"""

import copy
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import update_bn

from vedette.core.card import Card
from vedette.data.dataset import Sample
from vedette.nets.blocks import Network
from vedette.nets.variants import cost
from vedette.nets.widths import narrow
from vedette.training.batches import Batch, Batches
from vedette.training.channels import ChannelGroup, channel_groups
from vedette.training.losses import objective_of
from vedette.training.settings import Settings

LANE = 16  # a CPU works on this many channels at once, so other widths only waste lanes
_STUDIED_PIXELS, _STUDIED_GFLOPS = 6_000_000, 300  # of training crops; these bound the time
_PIXELS = 2048  # of each batch, from which a layer's covariance is taken
_RIDGE = 0.01
_FIXED = 5  # how much dearer a channel is in a layer that is never trained, and so cannot make up for it


class _Inputs:
    """What the dense convolutions of a network are given, and how the loss depends on it."""

    def __init__(self, net: Network, card: Card, settings: Settings, batches: Sequence[Batch]) -> None:
        self._pixels: dict[str, list[Tensor]] = defaultdict(list)
        self._gates: list[dict[str, Tensor]] = []  # of each batch
        self._random = torch.Generator().manual_seed(settings.seed)
        watched, objective = copy.deepcopy(net).eval().requires_grad_(False), objective_of(card, settings)
        for name, layer in watched.named_modules():
            if isinstance(layer, nn.Conv2d) and layer.groups == 1:
                layer.register_forward_pre_hook(partial(self._watch, name))
        for batch in batches:
            self._gates.append({})
            torch.autograd.backward(list(objective.from_labels(watched(batch.images), batch).values()))

    def _watch(self, name: str, _: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        """A gate of zero per picture and channel changes nothing. Its gradient is the channel's effect."""
        (x,) = inputs
        pixels = x.detach().permute(0, 2, 3, 1).flatten(0, 2)
        self._pixels[name].append(pixels[torch.randperm(len(pixels), generator=self._random)[:_PIXELS]])
        gate = self._gates[-1].setdefault(name, torch.zeros(*x.shape[:2], 1, 1, requires_grad=True))
        return torch.addcmul(x, gate, x.detach() - x.detach().mean((0, 2, 3), keepdim=True))

    def moments(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the covariance of a layer's input channels."""
        pixels = torch.cat(self._pixels[name])
        return pixels.mean(0).double().numpy(), pixels.T.cov().double().numpy().reshape(pixels.shape[1], -1)

    def effects(self, name: str) -> np.ndarray:
        """(pictures, channels): how each picture's loss changes as a channel fades to its mean."""
        return np.concatenate([np.asarray(gates[name].grad) for gates in self._gates])[..., 0, 0]


def _steadied(covariance: np.ndarray) -> np.ndarray:
    """Invertible even with dead or identical channels."""
    variances = covariance.diagonal()
    return covariance + np.diag(_RIDGE * variances + 1e-6 * variances.mean() + 1e-12)


def _ranked(worth: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Channels from the first to remove to the last, and what each costs once those before it are gone."""
    steady = _steadied(covariance)
    precision, left = np.linalg.inv(steady), np.ones(len(worth), bool)
    # A Cholesky factor, a row per removal, gives the precision among those left with no update of it all.
    diagonal, factor = precision.diagonal().copy(), np.zeros_like(precision)
    order, costs = [], []
    for gone in range(len(worth)):
        unexplained = 1 / (diagonal * steady.diagonal()).clip(min=1)
        order.append(channel := int(np.where(left, worth * unexplained, np.inf).argmin()))
        costs.append(worth[channel] * unexplained[channel])
        left[channel] = False
        row = precision[channel] - factor[:gone, channel] @ factor[:gone]
        factor[gone] = row / math.sqrt(row[channel])
        diagonal -= factor[gone] ** 2
    return np.array(order), np.array(costs)


class Pruner:
    """Plans how many channels each group keeps. The given network is never changed."""

    def __init__(self, net: Network, card: Card, settings: Settings, samples: Sequence[Sample]) -> None:
        assert settings.window
        gflops = max(cost(replace(card, size=settings.window))["gflops"], 0.01)
        affordable = min(_STUDIED_PIXELS / math.prod(settings.window), _STUDIED_GFLOPS / gflops)
        pictures = np.clip(min(affordable, 4 * len(samples)), 8, 192)
        batches = list(
            map(Batches(samples, card, settings.model_copy(update={"batch": 8})), range(int(pictures / 8)))
        )
        net = copy.deepcopy(net).cpu()
        self._net, self._card, self._batches = net, card, batches
        self._channel_groups = [
            channel_group
            for channel_group in channel_groups(net)
            if channel_group.size > LANE and channel_group.readers
        ]
        inputs = _Inputs(net, card, settings, batches)
        self._moments = {
            name: inputs.moments(name) for one in self._channel_groups for name, _ in one.readers
        }
        self._ranks = [self._rank(channel_group, inputs) for channel_group in self._channel_groups]
        self._kept = [channel_group.size for channel_group in self._channel_groups]

    def _rank(self, channel_group: ChannelGroup, inputs: _Inputs) -> tuple[np.ndarray, np.ndarray]:
        effects = np.sum([inputs.effects(name)[:, at] for name, at in channel_group.readers], axis=0)
        covariances = [self._moments[name][1][np.ix_(at, at)] for name, at in channel_group.readers]
        pooled = np.sum([one / (one.trace() + 1e-12) for one in covariances], axis=0)
        trained = self._net.get_parameter(f"{channel_group.writers[0][0]}.weight").requires_grad
        return _ranked(np.square(effects, dtype=float).mean(0) * (1 if trained else _FIXED), pooled)

    def _masks(self) -> dict[tuple[str, int], np.ndarray]:
        """Which channels stay, by layer and by axis of its weight."""
        masks: dict[tuple[str, int], np.ndarray] = {}
        for channel_group, (order, _), kept in zip(
            self._channel_groups, self._ranks, self._kept, strict=True
        ):
            for axis, places in enumerate((channel_group.writers, channel_group.readers)):
                for name, at in places:
                    width = self._net.get_parameter(f"{name}.weight").shape[axis]
                    masks.setdefault((name, axis), np.ones(width, bool))[at[order[:-kept]]] = False
        return masks

    def plan(self, times: Mapping[str, float], saving: float) -> bool:
        """Removes more, until it expects to save `saving` of the time that its layers now take.

        It returns whether there was anything left to remove.
        """
        times, before = dict(times), list(self._kept)
        widths = {key: int(mask.sum()) for key, mask in self._masks().items()}

        def step(index: int) -> tuple[int, list[tuple[str, int]]]:
            channel_group, kept = self._channel_groups[index], self._kept[index]
            sides = [
                (n, axis)
                for axis, at in enumerate((channel_group.writers, channel_group.readers))
                for n, _ in at
            ]
            return kept % LANE or LANE, sides

        def price(index: int) -> float:
            (count, sides), costs, kept = step(index), self._ranks[index][1], self._kept[index]
            gain = sum(times.get(side[0], 0) * count / widths[side] for side in sides)
            # Each channel's cost was measured with all the others there, and grows as they go.
            return (
                float(costs[-kept:][:count].sum() * len(costs) / (kept - count) / gain) if gain else math.inf
            )

        while saving > 0 and (narrowable := [i for i, kept in enumerate(self._kept) if kept > LANE]):
            count, sides = step(index := min(narrowable, key=price))
            self._kept[index] -= count
            for side in sides:
                saved = times.get(side[0], 0) * count / widths[side]
                times[side[0]], saving = times.get(side[0], 0) - saved, saving - saved
                widths[side] -= count
        return self._kept != before

    def _stand_in(self, layer: nn.Conv2d, name: str, kept: np.ndarray) -> None:
        mean, covariance = self._moments[name]
        mix = np.linalg.solve(_steadied(covariance[np.ix_(kept, kept)]), covariance[np.ix_(kept, ~kept)])
        lost = layer.weight.data[:, ~kept]
        layer.weight.data[:, kept] += torch.einsum("orhw,kr->okhw", lost, lost.new_tensor(mix))
        if layer.bias is not None:  # otherwise a batch norm takes up the difference
            layer.bias.data += lost.sum((2, 3)) @ lost.new_tensor(mean[~kept] - mean[kept] @ mix)

    def pruned(self) -> tuple[Network, Card]:
        """The network as planned."""
        net, widths = copy.deepcopy(self._net), dict(self._card.widths)
        for (name, axis), kept in sorted(self._masks().items(), reverse=True):
            if not kept.all():
                layer, indices = net.get_submodule(name), torch.from_numpy(kept.nonzero()[0])
                if axis and isinstance(layer, nn.Conv2d):
                    self._stand_in(layer, name, kept)
                narrow(layer, *((indices, None) if axis else (None, indices)))
                widths[name] = list(widths.get(name, [None, None]))
                widths[name][1 - axis] = len(indices)
        if widths != self._card.widths:
            update_bn((batch.images for batch in self._batches), net)
        return net.eval(), replace(self._card, widths=widths, scores={}, export={})
