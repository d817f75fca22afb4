"""Task-aligned assignment: each object goes to the few cells that already see it best."""

from dataclasses import dataclass

import torch
from torch import Tensor

from vedette.core.box_coder import BinnedCoder
from vedette.core.boxes import iou

_REACH = 8.0  # pixels from an object's centre within which a cell may take it, however tiny the object
# An object longer than this many strides goes to a coarser level. A fine level can fit a box round a large
# object early on and so win it, but sees too little of it to tell its class.
_LONGEST = 8
_SCORE_POWER, _IOU_POWER = 0.5, 6.0


@dataclass(frozen=True)
class Matches:
    """Pairs of an object and a cell of its picture. No cell is in two."""

    objects: Tensor  # (n,) indices of boxes
    cells: Tensor  # (n,)
    quality: Tensor  # (n,) the score to aim at: for an object's best cell, the best IoU reached on it


def covers(xyxy: Tensor, cells: Tensor, reach: Tensor | float = 0.0) -> Tensor:
    """(boxes, cells) bool: whether the cell's centre is in the box, or within `reach` of the box's centre."""
    centre, half = (xyxy[:, :2] + xyxy[:, 2:]) / 2, (xyxy[:, 2:] - xyxy[:, :2]) / 2
    apart = ((cells[:, axis] - centre[:, axis, None]).abs() for axis in (0, 1))
    across, down = ((gap < half[:, axis, None]) | (gap < reach) for axis, gap in enumerate(apart))
    return across & down


def _largest(values: Tensor, groups: Tensor, count: int) -> Tensor:
    """For each value, the largest in its group."""
    return values.new_zeros(count).scatter_reduce(0, groups, values, "amax")[groups]


@torch.no_grad()
def assign(
    output: Tensor,
    coder: BinnedCoder,
    cells: Tensor,
    image_ids: Tensor,
    xyxy: Tensor,
    class_ids: Tensor,
    top_k: int,
) -> Matches:
    """`output` is (batch, cells, channels); the other tensors but `cells` have a row per box.

    Only pairs in which the box covers the cell are scored, which is a small share of all pairs.
    """
    longest, strides = (xyxy[:, 2:] - xyxy[:, :2]).amax(1, keepdim=True), cells[:, 2]
    suits = (longest <= _LONGEST * strides) | (strides == strides[-1])
    reach = (strides / 2 + 0.01).clamp(min=_REACH)  # so that a thin box between two rows of cells has some
    objects, places = (covers(xyxy, cells, reach) & suits).nonzero().T
    rows = output[image_ids[objects], places]
    overlap = iou(coder.boxes(rows, cells[places], torch), xyxy[objects], torch).nan_to_num(0)
    score = rows.gather(1, coder.lead + class_ids[objects, None])[:, 0].sigmoid()
    fit = score**_SCORE_POWER * overlap**_IOU_POWER + 1e-30

    table = fit.new_zeros(len(xyxy), len(cells)).index_put_((objects, places), fit)
    among_best = fit >= table.topk(min(top_k, len(cells))).values[objects, -1]
    objects, places, overlap, fit = (column[among_best] for column in (objects, places, overlap, fit))

    # A cell that several objects want goes to the one it overlaps most, and on a tie to the last.
    slots, total = image_ids[objects] * len(cells) + places, output.shape[0] * len(cells)
    claims = (objects + 1) * (overlap == _largest(overlap, slots, total))
    wins = claims == _largest(claims, slots, total)
    objects, places, overlap, fit = (column[wins] for column in (objects, places, overlap, fit))

    quality = fit / _largest(fit, objects, len(xyxy)) * _largest(overlap, objects, len(xyxy))
    return Matches(objects, places, quality)
