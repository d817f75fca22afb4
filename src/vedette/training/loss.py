"""The detection loss: class scores that aim at box quality, box overlap, and the bins of each side."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from vedette.core.boxes import iou
from vedette.core.decode import BINS, BOX_CHANNELS, decode_boxes, grid
from vedette.training.assign import assign, covers
from vedette.training.batches import Batch
from vedette.training.settings import Settings


def distance_iou_loss(found: Tensor, wanted: Tensor) -> Tensor:
    """1 - IoU, plus the squared distance between centres over the squared diagonal that spans both boxes."""
    span = torch.maximum(found[:, 2:], wanted[:, 2:]) - torch.minimum(found[:, :2], wanted[:, :2])
    apart = (found[:, :2] + found[:, 2:] - wanted[:, :2] - wanted[:, 2:]) / 2
    return 1 - iou(found, wanted, torch) + apart.square().sum(1) / (span.square().sum(1) + 1e-6)


def bins_loss(rows: Tensor, cells: Tensor, wanted: Tensor) -> Tensor:
    """Cross-entropy against the two bins round each true distance, weighted so that their mean is it."""
    bins = rows.new_tensor(BINS)
    distances = torch.cat([cells[:, :2] - wanted[:, :2], wanted[:, 2:] - cells[:, :2]], 1) / cells[:, 2:]
    distances = distances.clamp(bins[0], bins[-1])[..., None]
    upper = torch.bucketize(distances, bins).clamp(min=1)
    share = (distances - bins[upper - 1]) / (bins[upper] - bins[upper - 1])
    logs = rows[:, :BOX_CHANNELS].unflatten(1, (4, len(bins))).log_softmax(2)
    return -(logs.gather(2, upper) * share + logs.gather(2, upper - 1) * (1 - share)).mean((1, 2))


def detection_losses(
    output: Tensor, batch: Batch, strides: tuple[int, ...], settings: Settings
) -> dict[str, Tensor]:
    """The weighted parts of the loss, from a float32 (batch, cells, channels) output."""
    cells = output.new_tensor(grid((batch.images.shape[2], batch.images.shape[1]), strides))
    image_ids, xyxy, class_ids = (
        column[~batch.ignored] for column in (batch.image_ids, batch.xyxy, batch.class_ids)
    )
    matches = assign(output, cells, image_ids, xyxy, class_ids, settings.top_k)
    images, wanted = image_ids[matches.objects], xyxy[matches.objects]
    positives = images, matches.cells, class_ids[matches.objects]

    logits = output[..., BOX_CHANNELS:]
    targets, counted = torch.zeros_like(logits), torch.ones_like(logits)
    regions, inside = covers(batch.xyxy[batch.ignored], cells).nonzero().T
    counted[batch.image_ids[batch.ignored][regions], inside, batch.class_ids[batch.ignored][regions]] = 0
    targets[positives], counted[positives] = matches.quality, 1

    rows, places = output[images, matches.cells], cells[matches.cells]
    total = matches.quality.sum().clamp(min=1)
    weights = matches.quality / total
    return {
        "class": binary_cross_entropy_with_logits(logits, targets, counted, reduction="sum") / total,
        "box": settings.box_weight
        * (weights * distance_iou_loss(decode_boxes(rows, places, torch), wanted)).sum(),
        "bins": settings.bins_weight * (weights * bins_loss(rows, places, wanted)).sum(),
    }
