"""The trainer: a network with its optimisers and the moving average of its weights."""

import copy
from collections.abc import Mapping
from itertools import chain

import torch
from torch import Tensor, nn

from vedette.core.card import Card
from vedette.nets.blocks import Network
from vedette.nets.weights import model_tensors
from vedette.training import distributed
from vedette.training.batches import Batch
from vedette.training.hardware import avoid_slow_kernels, choose_device
from vedette.training.losses import objective_of
from vedette.training.optimisers import optimisers
from vedette.training.settings import Settings
from vedette.training.teacher import Teacher, imitation_loss

_AVERAGE_EVERY = 4  # steps
_LARGEST_GRADIENT = 10.0


def _floats(net: nn.Module) -> list[Tensor]:
    return [value for value in net.state_dict().values() if value.is_floating_point()]


class Trainer:
    def __init__(self, net: Network, card: Card, settings: Settings, teacher: Teacher | None = None) -> None:
        self.card, self.settings, self.teacher = card, settings, teacher
        self.device, self._dtype = choose_device(settings)
        self._objective = objective_of(card, settings)
        self._adapters = teacher.adapters(net) if teacher else nn.ModuleDict()
        for module in (net, self._adapters, *([teacher.net] if teacher else [])):
            module.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.net = net.train()
        self.average = copy.deepcopy(net).eval()  # what is validated and kept
        if self.device.type == "cpu":
            avoid_slow_kernels(net, fix_wide=settings.pretrained and net.spares_wide_kernels)
        named = chain(net.named_parameters(), self._adapters.named_parameters("adapters"))
        self._names = {weight: name for name, weight in named if weight.requires_grad}
        self._trained = list(self._names)
        self._optimisers = optimisers(
            {name: weight for weight, name in self._names.items()}, settings, self._dtype
        )
        self._values, self._averages = _floats(self.net), _floats(self.average)
        self._statistics = [value.view(-1) for value in net.buffers() if value.is_floating_point()]

    def _losses(self, batch: Batch) -> dict[str, Tensor]:
        """Networks run in the fast type, and losses in float32."""
        objective, settings, teacher = self._objective, self.settings, self.teacher
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self._dtype == torch.bfloat16):
            features = self.net.features(batch.images)
            output = self.net.head(features).float()
            if teacher:
                with torch.no_grad():
                    example = teacher.net.features(batch.images)
                    answer = teacher.net.head(example).float()
                imitation = imitation_loss(self._adapters, features, example)
        losses = objective.from_labels(output, batch)
        if teacher:
            taught = objective.from_teacher(output, batch, *teacher.soft_targets(answer, batch, self.card))
            losses["teacher"] = settings.teacher_weight * torch.stack(list(taught.values())).sum()
            losses["imitation"] = settings.imitation_weight * objective.unit(batch) * imitation
        return losses

    def step(self, batch: Batch, number: int, lr: float) -> dict[str, float] | None:
        """Learns from one batch and returns its losses, or changes nothing if they are not finite."""
        batch = batch.to(self.device)
        statistics = torch.cat(self._statistics)  # batch norm updates these even in a pass that overflows
        losses = self._losses(batch)
        loss = torch.stack(list(losses.values())).sum()
        for weight in self._trained:
            weight.grad = None
        loss.backward()
        health = loss.detach() + torch.cat(self._statistics).sum()
        distributed.all_reduce_mean(
            [health, *(weight.grad for weight in self._trained if weight.grad is not None)]
        )
        norm = nn.utils.clip_grad_norm_(self._trained, _LARGEST_GRADIENT, foreach=True)
        if not (health + norm).isfinite():
            torch._foreach_copy_(
                self._statistics, statistics.split([len(value) for value in self._statistics])
            )
            return None

        for optimiser in self._optimisers.values():
            for group in optimiser.param_groups:
                group["lr"] = lr * group["ratio"]
            optimiser.step()
        # The average spans about the last twentieth of the steps so far, whatever the run's length.
        rate = _AVERAGE_EVERY / (1 + number / 20) if self.settings.average else 1.0
        if rate >= 1 or number % _AVERAGE_EVERY == 0:
            torch._foreach_lerp_(self._averages, self._values, min(rate, 1.0))
        return {name: value.item() for name, value in losses.items()}

    def _weights(self, optimiser: torch.optim.Optimizer) -> list[str]:
        """The names of an optimiser's weights, in its own order."""
        return [self._names[weight] for group in optimiser.param_groups for weight in group["params"]]

    def state(self) -> dict[str, Tensor]:
        """The average under its plain names, so that it loads as a model, and all else under a prefix."""
        tensors = self.average.state_dict() | self.net.state_dict(prefix="net/")
        tensors |= self._adapters.state_dict(prefix="adapters/")
        for kind, optimiser in self._optimisers.items():
            names = self._weights(optimiser)
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{kind}/{names[index]}/{key}": value for key, value in state.items()}
        return tensors

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        def under(prefix: str) -> dict[str, Tensor]:
            return {
                key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)
            }

        self.average.load_state_dict(model_tensors(tensors))
        self.net.load_state_dict(under("net/"))
        self._adapters.load_state_dict(under("adapters/"))
        for kind, optimiser in self._optimisers.items():
            states = {index: under(f"{kind}/{name}/") for index, name in enumerate(self._weights(optimiser))}
            optimiser.load_state_dict(
                optimiser.state_dict() | {"state": {i: s for i, s in states.items() if s}}
            )
            # Files hold contiguous tensors, and fused Adam pairs moments with weights by place in memory.
            for weight, state in optimiser.state.items():
                for key, value in state.items():
                    if value.shape == weight.shape:
                        state[key] = torch.empty_like(weight).copy_(value)
