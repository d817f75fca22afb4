"""A network being trained, with its optimisers and the moving average of its weights."""

import copy
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from vedette.core.card import Card
from vedette.nets.store import model_tensors
from vedette.training.batches import Batch
from vedette.training.hardware import avoid_slow_kernels, choose_device
from vedette.training.loss import detection_losses
from vedette.training.muon import Muon
from vedette.training.settings import Settings

_AVERAGE_EVERY = 4  # steps
_LARGEST_GRADIENT = 10.0


def _floats(net: nn.Module) -> list[Tensor]:
    return [value for value in net.state_dict().values() if value.is_floating_point()]


class Learner:
    def __init__(self, net: nn.Module, card: Card, settings: Settings) -> None:
        self.card, self.settings = card, settings
        self.device, self._dtype = choose_device(settings)
        self.net = net.to(self.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.average = copy.deepcopy(self.net).eval()  # what is validated and kept
        if self.device.type == "cpu":
            avoid_slow_kernels(self.net)
        trained = {name: weight for name, weight in self.net.named_parameters() if weight.requires_grad}

        def is_matrix(name: str) -> bool:
            """Depthwise kernels and output rows are independent, so orthogonality means nothing for them."""
            return trained[name].ndim == 4 and trained[name].shape[1] > 1 and not name.startswith("outputs.")

        def groups(matrices: bool) -> list[dict[str, Any]]:
            names = [name for name in trained if is_matrix(name) == matrices]
            return [
                {
                    "params": [trained[n] for n in names if n.startswith("backbone.") == backbone],
                    "ratio": ratio,
                }
                for backbone, ratio in ((True, settings.backbone_lr_ratio), (False, 1.0))
            ]

        self._optimisers = {
            "muon": Muon(groups(True), settings.momentum, settings.weight_decay, self._dtype),
            "adam": torch.optim.Adam(groups(False), betas=(settings.momentum, 0.99), fused=True),
        }
        self._trained = list(trained.values())
        self._values, self._averages = _floats(self.net), _floats(self.average)
        self._statistics = [value for value in self.net.buffers() if value.is_floating_point()]

    def step(self, batch: Batch, number: int, lr: float) -> dict[str, float] | None:
        """Learns from one batch and returns its losses, or changes nothing if they are not finite."""
        batch = batch.to(self.device)
        statistics = torch.cat(self._statistics)  # batch norm updates these even in a pass that overflows
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self._dtype == torch.bfloat16):
            output = self.net(batch.images)
        losses = detection_losses(output.float(), batch, self.card.strides, self.settings)
        loss = torch.stack(list(losses.values())).sum()
        for weight in self._trained:
            weight.grad = None
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self._trained, _LARGEST_GRADIENT, foreach=True)
        if not (loss + norm + torch.cat(self._statistics).sum()).isfinite():
            torch._foreach_copy_(
                self._statistics, statistics.split([len(value) for value in self._statistics])
            )
            return None

        for optimiser in self._optimisers.values():
            for group in optimiser.param_groups:
                group["lr"] = lr * group["ratio"]
            optimiser.step()
        # The average spans about the last twentieth of the steps so far, whatever the run's length.
        rate = _AVERAGE_EVERY / (1 + number / 20)
        if rate >= 1 or number % _AVERAGE_EVERY == 0:
            torch._foreach_lerp_(self._averages, self._values, min(rate, 1.0))
        return {name: value.item() for name, value in losses.items()}

    def _weights(self, optimiser: torch.optim.Optimizer) -> list[str]:
        """The names of an optimiser's weights, in its own order."""
        names = {weight: name for name, weight in self.net.named_parameters()}
        return [names[weight] for group in optimiser.param_groups for weight in group["params"]]

    def state(self) -> dict[str, Tensor]:
        """The average under its plain names, so that it loads as a model, and all else under a prefix."""
        tensors = self.average.state_dict() | {
            f"net/{key}": value for key, value in self.net.state_dict().items()
        }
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
        for kind, optimiser in self._optimisers.items():
            states = {index: under(f"{kind}/{name}/") for index, name in enumerate(self._weights(optimiser))}
            optimiser.load_state_dict(
                optimiser.state_dict() | {"state": {i: s for i, s in states.items() if s}}
            )
