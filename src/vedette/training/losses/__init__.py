"""The loss for each decoder, against labels and against a teacher's soft targets."""

from collections.abc import Callable
from typing import Protocol

from torch import Tensor

from vedette.core.box_coder import AnchoredCoder, BinnedCoder
from vedette.core.card import Card
from vedette.training.batches import Batch
from vedette.training.losses.anchored import AnchoredLoss
from vedette.training.losses.binned import BinnedLoss
from vedette.training.losses.pixels import PixelLoss
from vedette.training.settings import Settings


class Objective(Protocol):
    """Each method gives the weighted parts of a loss, from a float32 output."""

    def from_labels(self, output: Tensor, batch: Batch) -> dict[str, Tensor]: ...

    def from_teacher(self, output: Tensor, batch: Batch, *soft_targets: Tensor) -> dict[str, Tensor]:
        """A detector's soft targets are scores and boxes for each row, and a segmenter's are log odds."""

    def unit(self, batch: Batch) -> float:
        """About the size of one part of this loss, for weighing other losses against it."""


# By the card's decoder.
_OBJECTIVES: dict[str, Callable[[Card, Settings], Objective]] = {
    "binned": lambda card, settings: BinnedLoss(BinnedCoder(card.strides), settings),
    "anchored": lambda card, settings: AnchoredLoss(AnchoredCoder(card.strides, card.anchors), settings),
    "mask": lambda card, settings: PixelLoss(),
}


def objective_of(card: Card, settings: Settings) -> Objective:
    return _OBJECTIVES[card.decoder](card, settings)
