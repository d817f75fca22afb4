"""The segmentation loss: cross-entropy plus Dice.

The background's logit is fixed at zero, so with one class the softmax is a sigmoid and the cross-entropy is
the binary one.
"""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from vedette.core.masks import IGNORED
from vedette.training.batches import Batch


def _log_total(logits: Tensor) -> Tensor:
    """(batch, 1, h, w): the log of the softmax's denominator."""
    return softplus(logits if logits.shape[1] == 1 else logits.logsumexp(1, keepdim=True))


def _cross_entropy(logits: Tensor, log_total: Tensor, wanted: Tensor, weights: Tensor) -> Tensor:
    """`wanted` has the classes' probabilities; the rest is the background's."""
    return ((log_total - (wanted * logits).sum(1, keepdim=True)) * weights).sum() / weights.sum().clamp(min=1)


class PixelLoss:
    def unit(self, batch: Batch) -> float:
        return 0.3

    def from_labels(self, output: Tensor, batch: Batch) -> dict[str, Tensor]:
        assert batch.masks is not None
        masks, values = batch.masks[:, None], torch.arange(1, output.shape[1] + 1, dtype=torch.uint8)
        counted, wanted = (
            (masks != IGNORED).float(),
            (masks == values.to(masks.device)[:, None, None]).float(),
        )
        log_total = _log_total(output)
        found = (output - log_total).exp() * counted
        # Over the whole batch, because a crop may hold none of a class.
        dice = (2 * (found * wanted).sum((0, 2, 3)) + 1) / (found.sum((0, 2, 3)) + wanted.sum((0, 2, 3)) + 1)
        return {"cross-entropy": _cross_entropy(output, log_total, wanted, counted), "dice": 1 - dice.mean()}

    def from_teacher(self, output: Tensor, batch: Batch, *soft_targets: Tensor) -> dict[str, Tensor]:
        """A pixel counts up to double as the teacher sees an object in it."""
        assert batch.masks is not None
        wanted = (soft_targets[0] - _log_total(soft_targets[0])).exp()
        weights = (1 + wanted.sum(1, keepdim=True)) * (batch.masks[:, None] != IGNORED)
        return {"cross-entropy": _cross_entropy(output, _log_total(output), wanted, weights)}
