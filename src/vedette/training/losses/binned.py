"""scout's loss: class scores that aim at box quality, box overlap, and the bins of each side."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from vedette.core.box_coder import BINS, BinnedCoder
from vedette.training.batches import Batch
from vedette.training.losses.assign import assign, covers
from vedette.training.losses.overlap import FAINTEST, overlap_loss
from vedette.training.settings import Settings


def bins_loss(rows: Tensor, cells: Tensor, wanted: Tensor) -> Tensor:
    """Cross-entropy against the two bins round each true distance, weighted so that their mean is it."""
    bins = rows.new_tensor(BINS)
    distances = torch.cat([cells[:, :2] - wanted[:, :2], wanted[:, 2:] - cells[:, :2]], 1) / cells[:, 2:]
    distances = distances.clamp(bins[0], bins[-1])[..., None]
    upper = torch.bucketize(distances, bins).clamp(min=1)
    share = (distances - bins[upper - 1]) / (bins[upper] - bins[upper - 1])
    logs = rows[:, : BinnedCoder.lead].unflatten(1, (4, len(bins))).log_softmax(2)
    return -(logs.gather(2, upper) * share + logs.gather(2, upper - 1) * (1 - share)).mean((1, 2))


class BinnedLoss:
    def __init__(self, coder: BinnedCoder, settings: Settings) -> None:
        self._coder, self._settings = coder, settings

    def unit(self, batch: Batch) -> float:
        return 1.0

    def _losses(
        self,
        output: Tensor,
        cells: Tensor,
        scores: Tensor,  # (batch, rows, classes) to aim at
        counted: Tensor | None,  # likewise, 0 where a cell is neither object nor background
        positives: tuple[Tensor, Tensor],  # n pictures and rows
        weights: Tensor,  # (n,)
        wanted: Tensor,  # (n, 4)
    ) -> dict[str, Tensor]:
        rows, places, logits = output[positives], cells[positives[1]], output[..., BinnedCoder.lead :]
        total = weights.sum().clamp(min=1)
        overlaps = overlap_loss(self._coder.boxes(rows, places, torch), wanted, self._settings)
        return {
            "class": binary_cross_entropy_with_logits(logits, scores, counted, reduction="sum") / total,
            "box": self._settings.box_weight * (weights * overlaps).sum() / total,
            "bins": self._settings.bins_weight * (weights * bins_loss(rows, places, wanted)).sum() / total,
        }

    def from_labels(self, output: Tensor, batch: Batch) -> dict[str, Tensor]:
        cells = output.new_tensor(self._coder.grid(batch.size))
        image_ids, xyxy, class_ids = batch.objects
        matches = assign(output, self._coder, cells, image_ids, xyxy, class_ids, self._settings.top_k)
        positives = image_ids[matches.objects], matches.cells
        own = *positives, class_ids[matches.objects]

        scores = torch.zeros_like(output[..., BinnedCoder.lead :])
        counted = torch.ones_like(scores)
        regions, inside = covers(batch.xyxy[batch.ignored], cells).nonzero().T
        counted[batch.image_ids[batch.ignored][regions], inside, batch.class_ids[batch.ignored][regions]] = 0
        scores[own], counted[own] = matches.quality, 1
        return self._losses(output, cells, scores, counted, positives, matches.quality, xyxy[matches.objects])

    def from_teacher(self, output: Tensor, batch: Batch, *soft_targets: Tensor) -> dict[str, Tensor]:
        scores, xyxy = soft_targets
        cells, objectness = output.new_tensor(self._coder.grid(batch.size)), scores.sum(-1).clamp(max=1)
        images, rows = (objectness > FAINTEST).nonzero().T
        return self._losses(
            output, cells, scores, None, (images, rows), objectness[images, rows], xyxy[images, rows]
        )
