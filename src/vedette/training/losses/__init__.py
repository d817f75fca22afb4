"""What each kind of output is trained towards: the labels, and a teacher's answers."""

from typing import Protocol

from torch import Tensor

from vedette.core.card import Card
from vedette.core.coding import Anchored, coding_of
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


def objective_of(card: Card, settings: Settings) -> Objective:
    if card.task == "segment":
        return PixelLoss()
    coding = coding_of(card)
    return AnchoredLoss(coding, settings) if isinstance(coding, Anchored) else BinnedLoss(coding, settings)
