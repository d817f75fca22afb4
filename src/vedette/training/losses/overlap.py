"""How far found boxes are from wanted ones: distance-IoU, complete IoU and its power form."""

import math

import torch
from torch import Tensor

from vedette.core.boxes import iou
from vedette.training.settings import Settings

FAINTEST = 0.05  # the objectness below which a teacher's box is not worth learning


def _slant(xyxy: Tensor) -> Tensor:
    return torch.atan((xyxy[:, 2] - xyxy[:, 0]).clamp(min=0) / (xyxy[:, 3] - xyxy[:, 1]).clamp(min=1e-3))


def overlap_loss(found: Tensor, wanted: Tensor, settings: Settings) -> Tensor:
    """1 - IoU^a + (rho^2 / c^2)^a + (beta v)^a for each pair of (n, 4) boxes.

    rho parts the centres, c is the diagonal that spans both boxes, and v compares their aspects. `ciou` has
    a = 1, and `diou` also drops the last term.
    """
    span = torch.maximum(found[:, 2:], wanted[:, 2:]) - torch.minimum(found[:, :2], wanted[:, :2])
    apart = (found[:, :2] + found[:, 2:] - wanted[:, :2] - wanted[:, 2:]) / 2
    overlap, penalties = iou(found, wanted, torch), [apart.square().sum(1) / (span.square().sum(1) + 1e-6)]
    if settings.box_loss != "diou":
        v = 4 / math.pi**2 * (_slant(wanted) - _slant(found)) ** 2
        penalties.append((v / (1 - overlap + v + 1e-7)).detach() * v)
    power = settings.alpha if settings.box_loss == "alpha-ciou" else 1
    return sum((penalty**power for penalty in penalties), 1 - overlap**power)
