"""Distillation: a student learns a trained network's outputs, and imitates its features."""

from hashlib import sha256
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm, mse_loss

from vedette.core.box_coder import box_coder
from vedette.core.card import Card
from vedette.nets.blocks import Network, blank
from vedette.nets.weights import read_net
from vedette.training.batches import Batch
from vedette.utils.errors import VedetteError

_IMITATED = ("N2", "N3", "N4", "N5")  # finer maps would cost more than the student's own step


def _imitated(net: Network) -> dict[str, int]:
    """The channels of each map that a network has."""
    with torch.no_grad():
        features = net.eval().features(blank().to(next(net.parameters()).device))
    return {name: features[name].shape[1] for name in _IMITATED if name in features}


class Teacher:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.net, self.card = read_net(file)
        self.digest = sha256(file.read_bytes()).hexdigest()[:16]

    def require_suited(self, task: str, classes: tuple[str, ...]) -> None:
        if self.card.task != task:
            raise VedetteError(
                f"The teacher {self.file} is trained to {self.card.task}, and the student to {task}."
            )
        if strange := [name for name in classes if name not in self.card.classes]:
            raise VedetteError(
                f"The teacher {self.file} does not know {', '.join(strange)}. Train it on this data first."
            )

    def adapters(self, student: Network) -> nn.ModuleDict:
        """Layers from the student's channels to the teacher's. They are no part of the model."""
        own, theirs = _imitated(student), _imitated(self.net)
        return nn.ModuleDict({name: nn.Conv2d(own[name], theirs[name], 1) for name in own if name in theirs})

    def soft_targets(self, output: Tensor, batch: Batch, student: Card) -> tuple[Tensor, ...]:
        """The teacher's float32 output, in the student's rows and class order."""
        order = [self.card.classes.index(name) for name in student.classes]
        if student.decoder == "mask":
            return (output[:, order],)
        own, theirs = box_coder(self.card), box_coder(student)
        cells = output.new_tensor(own.grid(batch.size)).repeat(len(output), 1)
        scores = own.scores(output, torch)[..., order]
        xyxy = own.boxes(output.flatten(0, 1), cells, torch).unflatten(0, output.shape[:2])
        if own == theirs:
            return scores, xyxy
        # The anchors differ but the cells do not, so each cell speaks through its surest row.
        surest = scores.sum(-1).unflatten(1, (-1, own.per_cell)).argmax(2)
        rows = (surest + own.per_cell * torch.arange(surest.shape[1], device=surest.device))[..., None]
        rows = rows.repeat_interleave(theirs.per_cell, dim=1)
        return scores.take_along_dim(rows, 1), xyxy.take_along_dim(rows, 1)


def imitation_loss(adapters: nn.ModuleDict, own: dict[str, Tensor], theirs: dict[str, Tensor]) -> Tensor:
    """The mean squared error against the teacher's maps, each channel of which is standardised first."""
    errors = [
        mse_loss(
            adapter(own[name]).float(), batch_norm(theirs[name].float(), None, None, training=True, eps=1e-3)
        )
        for name, adapter in adapters.items()
    ]
    return torch.stack(errors).mean()
