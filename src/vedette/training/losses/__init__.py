"""What each kind of output is trained towards: the labels, and a teacher's answers."""

from collections.abc import Callable
from typing import Protocol

from torch import Tensor

from vedette.core.card import Card
from vedette.core.coding import Anchored, Binned
from vedette.training.batches import Batch
from vedette.training.losses.anchored import AnchoredLoss
from vedette.training.losses.binned import BinnedLoss
from vedette.training.losses.pixels import PixelLoss
from vedette.training.settings import Settings


class Objective(Protocol):
    """Each method gives the weighted parts of a loss, from a float32 output."""

    def from_labels(self, output: Tensor, batch: Batch) -> dict[str, Tensor]: ...

    def from_teacher(self, output: Tensor, batch: Batch, *lesson: Tensor) -> dict[str, Tensor]:
        """A detector's lesson is scores and boxes for each row, and a segmenter's is log odds."""

    def unit(self, batch: Batch) -> float:
        """About the size of one part of this loss, for weighing other losses against it."""


# By the card's decoder.
_OBJECTIVES: dict[str, Callable[[Card, Settings], Objective]] = {
    "binned": lambda card, settings: BinnedLoss(Binned(card.strides), settings),
    "anchored": lambda card, settings: AnchoredLoss(Anchored(card.strides, card.anchors), settings),
    "mask": lambda card, settings: PixelLoss(),
}


def objective_of(card: Card, settings: Settings) -> Objective:
    return _OBJECTIVES[card.decoder](card, settings)
