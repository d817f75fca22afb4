"""YOLOv5's loss: anchors matched by shape, then overlap, objectness and class."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot

from vedette.core.box_coder import AnchoredCoder
from vedette.core.boxes import iou
from vedette.core.letterbox import Size
from vedette.training.batches import Batch
from vedette.training.losses.assign import covers
from vedette.training.losses.overlap import FAINTEST, overlap_loss
from vedette.training.settings import Settings

_LEVEL_WEIGHTS = (4.0, 1.0, 0.4)
_MISFIT = 4.0  # how many times an anchor's side may differ from its box's


def _fits(xyxy: Tensor, anchors: Tensor) -> Tensor:
    ratios = (xyxy[..., 2:] - xyxy[..., :2]) / anchors
    return ((ratios < _MISFIT) & (ratios > 1 / _MISFIT)).all(-1)


def match(xyxy: Tensor, coder: AnchoredCoder, size: Size) -> tuple[Tensor, Tensor]:
    """Pairs of a box and a row: each anchor that fits, in the centre's cell and the two nearest to it."""
    anchors = xyxy.new_tensor(coder.anchors).view(len(coder.strides), coder.per_cell, 2)
    objects, rows, first = [], [], 0
    for stride, sides in zip(coder.strides, anchors, strict=True):
        across, down = size[0] // stride, size[1] // stride
        boxes, anchor = _fits(xyxy[:, None], sides).nonzero().T
        centres = (xyxy[boxes, :2] + xyxy[boxes, 2:]) / (2 * stride)
        (x, y), (dx, dy) = centres.long().T, torch.where(centres.frac() < 0.5, -1, 1).T
        for column, row in ((x, y), (x + dx, y), (x, y + dy)):
            inside = (column >= 0) & (column < across) & (row >= 0) & (row < down)
            objects.append(boxes[inside])
            rows.append((first + (row * across + column) * coder.per_cell + anchor)[inside])
        first += across * down * coder.per_cell
    return torch.cat(objects), torch.cat(rows)


class AnchoredLoss:
    def __init__(self, coder: AnchoredCoder, settings: Settings) -> None:
        self._coder, self._settings = coder, settings

    def unit(self, batch: Batch) -> float:
        return 0.03 * len(batch.images)

    def _losses(
        self,
        output: Tensor,
        batch: Batch,
        objectness: Tensor,  # (batch, rows) to aim at
        counted: Tensor,  # (batch, rows), 0 where a row is neither object nor background
        positives: tuple[Tensor, Tensor],  # n pictures and rows
        weights: Tensor,  # (n,)
        wanted: Tensor,  # (n, 4)
        classes: Tensor,  # (n, classes)
    ) -> dict[str, Tensor]:
        """Each part is a mean within each level, summed over the levels and multiplied by the batch size."""
        grid = self._coder.grid(batch.size)
        _, levels, counts = np.unique(grid[:, 2], return_inverse=True, return_counts=True)
        rows, level = output[positives], torch.as_tensor(levels, device=output.device)[positives[1]]
        weights = (
            len(output)
            * weights
            / weights.new_zeros(len(counts)).index_add(0, level, weights).clamp(min=1)[level]
        )
        boxes = self._coder.boxes(rows, output.new_tensor(grid)[positives[1]], torch)
        slips = binary_cross_entropy_with_logits(rows[:, self._coder.lead :], classes, reduction="none").mean(
            1
        )
        shares = output.new_tensor((_LEVEL_WEIGHTS / counts)[levels] * math.prod(batch.size) / 640**2)
        return {
            "box": self._settings.box_weight * (weights * overlap_loss(boxes, wanted, self._settings)).sum(),
            "object": binary_cross_entropy_with_logits(
                output[..., 4], objectness, counted * shares, reduction="sum"
            ),
            "class": 0.5 * classes.shape[1] / 80 * (weights * slips).sum(),
        }

    def from_labels(self, output: Tensor, batch: Batch) -> dict[str, Tensor]:
        cells = output.new_tensor(self._coder.grid(batch.size))
        image_ids, xyxy, class_ids = batch.objects
        objects, rows = match(xyxy, self._coder, batch.size)
        positives, wanted = (image_ids[objects], rows), xyxy[objects]

        # The target is the plain IoU whatever the box loss, or every confidence would shrink.
        overlaps = iou(self._coder.boxes(output.detach()[positives], cells[rows], torch), wanted, torch)
        objectness, counted = output.new_zeros(output.shape[:2]), output.new_ones(output.shape[:2])
        objectness.view(-1).scatter_reduce_(0, positives[0] * len(cells) + rows, overlaps, "amax")
        regions, inside = covers(batch.xyxy[batch.ignored], cells).nonzero().T
        counted[batch.image_ids[batch.ignored][regions], inside] = 0
        counted[positives] = 1
        classes = one_hot(class_ids[objects], output.shape[2] - self._coder.lead).float()
        return self._losses(
            output, batch, objectness, counted, positives, torch.ones_like(overlaps), wanted, classes
        )

    def from_teacher(self, output: Tensor, batch: Batch, *soft_targets: Tensor) -> dict[str, Tensor]:
        scores, xyxy = soft_targets
        cells = output.new_tensor(self._coder.grid(batch.size))
        # A teacher of another kind may give a row a box that its anchor cannot reach.
        near = (((xyxy[..., :2] + xyxy[..., 2:]) / 2 - cells[:, :2]).abs() <= cells[:, 2:3]).all(-1)
        objectness = scores.sum(-1).clamp(max=1) * (near & _fits(xyxy, cells[:, 3:]))
        images, rows = (objectness > FAINTEST).nonzero().T
        classes = scores[images, rows] / scores[images, rows].sum(1, keepdim=True)
        counted, weights = torch.ones_like(objectness), objectness[images, rows]
        return self._losses(
            output, batch, objectness, counted, (images, rows), weights, xyxy[images, rows], classes
        )
