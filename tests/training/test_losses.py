"""Assignment, losses and distillation, on worked values."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from vedette.core.box_coder import AnchoredCoder, BinnedCoder, box_coder
from vedette.nets.variants import build, new_card
from vedette.nets.weights import write_tensors
from vedette.training.anchors import fit_anchors
from vedette.training.batches import Batch
from vedette.training.losses import objective_of
from vedette.training.losses.anchored import AnchoredLoss, match
from vedette.training.losses.assign import assign
from vedette.training.losses.binned import BinnedLoss, bins_loss
from vedette.training.losses.overlap import overlap_loss
from vedette.training.losses.pixels import PixelLoss
from vedette.training.settings import Settings
from vedette.training.teacher import Teacher

STRIDES = (8, 16, 32)
BINNED = BinnedCoder(STRIDES)
ANCHORED = AnchoredCoder(STRIDES, ((16, 16), (100, 16), (3, 3), *[(200, 200)] * 6))
LN2 = math.log(2)


def batch_of(boxes, ignored=False, images=1, masks=None):
    zeros = torch.zeros(len(boxes), dtype=torch.long)
    xyxy = torch.tensor(boxes, dtype=torch.float).reshape(-1, 4)
    return Batch(torch.zeros(images, 64, 64, 3), zeros, xyxy, zeros, torch.full([len(boxes)], ignored), masks)


def test_overlap_losses_on_worked_values():
    found, wanted = torch.tensor([[0, 0, 2, 2.0]]), torch.tensor([[1, 0, 5, 2.0]])
    iou, distance = 2 / 10, 4 / 29
    v = 4 / math.pi**2 * (math.atan(2) - math.atan(1)) ** 2
    shape = v * v / (1 - iou + v)
    for kind, expected in {
        "diou": 1 - iou + distance,
        "ciou": 1 - iou + distance + shape,
        "alpha-ciou": 1 - iou**3 + distance**3 + shape**3,
    }.items():
        assert overlap_loss(found, wanted, Settings(box_loss=kind)).item() == pytest.approx(
            expected, abs=1e-6
        )


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([0, 1e-4, 1, 30, 4000]), min_size=8, max_size=8),
    st.sampled_from(["ciou", "alpha-ciou"]),
)
def test_overlap_losses_stay_finite_on_empty_and_huge_boxes(numbers, kind):
    xywh = torch.tensor(numbers, dtype=torch.float).view(2, 4)
    xyxy = torch.cat([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]], 1).requires_grad_()
    loss = overlap_loss(xyxy[:1], xyxy[1:], Settings(box_loss=kind))
    assert 0 <= loss.item() < 3 and torch.autograd.grad(loss, xyxy)[0].isfinite().all()


def test_anchored_rows_decode_by_the_formula():
    row = (3 * 8 + 4) * 3 + 1  # the second anchor of the stride-8 cell in row 3 and column 4
    logits = np.array([[math.log(3), 0, 0, -math.log(3), 0, math.log(3)]], np.float32)
    x, y, width, height = (4 + 2 * 0.75 - 0.5) * 8, 3.5 * 8, 100, 0.5**2 * 16
    cell, expected = (
        ANCHORED.grid((64, 64))[[row]],
        [x - width / 2, y - height / 2, x + width / 2, y + height / 2],
    )
    assert ANCHORED.boxes(logits, cell)[0] == pytest.approx(expected)
    assert ANCHORED.boxes(torch.tensor(logits), torch.tensor(cell), torch)[0].tolist() == pytest.approx(
        expected
    )
    assert ANCHORED.scores(logits) == pytest.approx(0.5 * 0.75)


def test_an_anchor_within_four_times_takes_the_centre_cell_and_its_two_nearest():
    boxes = torch.tensor([[26, 23, 42, 39], [0, 0, 13, 5.0]])  # centres (34, 31), and (6.5, 2.5) at the top
    objects, rows = match(boxes, ANCHORED, (64, 64))
    cells = sorted(
        (int(box), *divmod(int(row) // 3, 8), int(row) % 3) for box, row in zip(objects, rows, strict=True)
    )
    assert cells == [(0, 3, 3, 0), (0, 3, 4, 0), (0, 4, 4, 0), (1, 0, 0, 0), (1, 0, 1, 0)]


@pytest.mark.parametrize("kind", ["ciou", "alpha-ciou"])
def test_the_anchored_loss_on_worked_values(kind):
    """A 16x16 box on a cell's centre, against outputs of zero, which give each anchor's own box."""
    output = torch.zeros(2, 252, 5 + 4, requires_grad=True)
    objective = AnchoredLoss(ANCHORED, Settings(box_loss=kind, box_weight=0.05))
    losses = objective.from_labels(output, batch_of([[28, 20, 44, 36]], images=2))
    power = 3 if kind == "alpha-ciou" else 1
    beside = 1 - (1 / 3) ** power + (64 / (24**2 + 16**2)) ** power  # a neighbour is 8 pixels off
    assert losses["box"].item() == pytest.approx(2 * 0.05 * 2 * beside / 3)
    assert losses["object"].item() == pytest.approx(2 * (64 / 640) ** 2 * (4 + 1 + 0.4) * LN2)
    assert losses["class"].item() == pytest.approx(2 * 0.5 * 4 / 80 * LN2)
    slopes = torch.autograd.grad(losses["object"], output)[0][0, [(3 * 8 + 4) * 3, (3 * 8 + 5) * 3, 0], 4]
    assert (0.5 - slopes / slopes[2] / 2).tolist() == pytest.approx([1, 1 / 3, 0], abs=1e-5)  # the plain IoU


def test_anchors_find_the_clusters_and_cover_a_single_box():
    sides = np.array([[10, 20], [60, 30], [200, 300.0]])
    assert np.array(fit_anchors(sides.repeat(50, axis=0), 3, zoom=0)) == pytest.approx(sides, rel=0.01)
    alone = np.array(fit_anchors(np.array([[40, 20.0]]), 9, zoom=0.3))
    assert len(np.unique(alone, axis=0)) == 9 and (np.abs(np.log(alone / [40, 20])) < 0.31).all()


def test_every_box_gets_cells_however_tiny_and_no_cell_two_boxes():
    cells = torch.tensor(BINNED.grid((64, 64)))
    xyxy = torch.tensor([[7, 7, 9, 9], [20, 20, 60, 60], [22, 20, 60, 60.0]])
    zeros = torch.zeros(3, dtype=torch.long)
    output = torch.randn(1, len(cells), BinnedCoder.lead + 1, generator=torch.Generator().manual_seed(0))
    matches = assign(output, BINNED, cells, zeros, xyxy, zeros, top_k=10)
    assert {0, 1} <= set(matches.objects.tolist())
    assert len(set(matches.cells.tolist())) == len(matches.cells)
    assert ((matches.quality >= 0) & (matches.quality <= 1)).all()


def test_the_bins_loss_is_least_where_the_decoder_gives_the_box():
    cell, box = torch.tensor([[36, 28, 8.0]]), torch.tensor([[37.5, 3, 70, 31.0]])
    rows = torch.zeros(1, BinnedCoder.lead, requires_grad=True)
    optimiser = torch.optim.Adam([rows], 0.5, betas=(0.9, 0.9))
    for _ in range(150):
        optimiser.zero_grad()
        bins_loss(rows, cell, box).sum().backward()
        optimiser.step()
    assert BINNED.boxes(rows, cell, torch).detach().numpy() == pytest.approx(box.numpy(), abs=0.5)


def test_a_crowd_is_neither_object_nor_background():
    batch = batch_of([[0, 0, 32, 64]], ignored=True)
    losses = BinnedLoss(BINNED, Settings()).from_labels(torch.zeros(1, 84, BinnedCoder.lead + 1), batch)
    assert (losses["class"].item(), losses["box"].item()) == pytest.approx((42 * LN2, 0))
    losses = AnchoredLoss(ANCHORED, Settings()).from_labels(torch.zeros(1, 252, 6), batch)
    assert (losses["object"].item(), losses["box"].item()) == pytest.approx((0.01 * 5.4 * LN2 / 2, 0))


def test_the_pixel_loss_is_cross_entropy_plus_dice_without_ignored_pixels():
    masks = torch.tensor([[[1, 1, 0, 255]]], dtype=torch.uint8)
    logits = torch.tensor([[[[math.log(3), 0, -math.log(3), 9]]]])
    losses = PixelLoss().from_labels(logits, batch_of([], masks=masks))
    plain = binary_cross_entropy_with_logits(logits[0, 0, 0, :3], torch.tensor([1, 1, 0.0]))
    assert losses["cross-entropy"].item() == pytest.approx(plain.item())
    assert losses["dice"].item() == pytest.approx(1 - (2 * 1.25 + 1) / (1.5 + 2 + 1))

    masks[0, 0, 0], logits = 3, torch.randn(1, 3, 1, 4, generator=torch.Generator().manual_seed(0))
    plain = cross_entropy(torch.cat([logits[:, :1] * 0, logits], 1), masks.long(), ignore_index=255)
    assert PixelLoss().from_labels(logits, batch_of([], masks=masks))["cross-entropy"] == pytest.approx(plain)


def teacher_of(card, folder):
    write_tensors(folder / "model.safetensors", build(card).state_dict(), card)
    return Teacher(folder / "model.safetensors")


@pytest.mark.parametrize("theirs", ["scout-n", "a-yolov5s"])
@pytest.mark.parametrize("own", ["scout-n", "a-yolov5s"])
def test_a_student_of_any_kind_learns_what_its_teacher_sees(own, theirs, tmp_path):
    teacher = teacher_of(new_card(theirs, ("a", "b", "c"), (64, 64)), tmp_path)
    student, batch = new_card(own, ("c", "a"), (64, 64)), batch_of([])
    taught, coder = box_coder(teacher.card), box_coder(student)
    answer, row = torch.full((1, 84 * taught.per_cell, taught.lead + 3), -9.0), 28 * taught.per_cell
    answer[0, row, : taught.lead], answer[0, row, -1] = 0, 9
    answer[0, row, [4] if taught.per_cell > 1 else [5, 22, 37, 53]] = 9
    box = taught.boxes(answer[0, [row]].numpy(), taught.grid((64, 64))[[row]])[0]

    soft_targets, objective = (
        teacher.soft_targets(answer, batch, student),
        objective_of(student, Settings(box_loss="ciou")),
    )
    output = torch.zeros(1, 84 * coder.per_cell, coder.lead + 2, requires_grad=True)
    optimiser = torch.optim.Adam([output], betas=(0.8, 0.9), eps=1e-12)
    for step in range(80):
        optimiser.param_groups[0]["lr"] = 0.3 * (1 - step / 80)
        optimiser.zero_grad()
        sum(objective.from_teacher(output, batch, *soft_targets).values()).backward()
        optimiser.step()
    rows = output[0].detach().numpy()
    sure, classes = np.nonzero(coder.scores(rows) > 0.5)
    assert set(sure // coder.per_cell) == {28} and set(classes) == {0}
    assert np.abs(coder.boxes(rows[sure], coder.grid((64, 64))[sure]) - box).max() < 1.5


def test_a_segmenter_that_agrees_with_its_teacher_has_nothing_to_learn(tmp_path):
    card = new_card("p16-unet", ("a", "b"), (64, 64))
    answer = torch.randn(1, 2, 4, 4, generator=torch.Generator().manual_seed(0))
    batch = batch_of([], masks=torch.zeros(1, 4, 4, dtype=torch.uint8))
    soft_targets = teacher_of(card, tmp_path).soft_targets(answer, batch, replace(card, classes=("b", "a")))
    for output, settled in ((answer.flip(1), True), (answer.clone(), False)):
        (loss,) = PixelLoss().from_teacher(output.requires_grad_(), batch, *soft_targets).values()
        assert (torch.autograd.grad(loss, output)[0].abs().max() < 1e-6) == settled
