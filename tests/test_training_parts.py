import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from vedette import VedetteError
from vedette.core.decode import BOX_CHANNELS, decode_boxes, grid
from vedette.data.dataset import Sample
from vedette.data.read import read_dataset
from vedette.exporting.choose import fastest_as_good
from vedette.nets.variants import build, new_card
from vedette.training.assign import assign
from vedette.training.augment import random_view
from vedette.training.batches import Batch, Batches
from vedette.training.learner import Learner
from vedette.training.loss import bins_loss, detection_losses, distance_iou_loss
from vedette.training.muon import orthogonalise
from vedette.training.settings import Settings, parse_settings
from vedette.training.shape import fit_to_data, input_size


def sample(size, box):
    return Sample(
        Path("x.jpg"), size, np.array([box], float), np.array([0]), np.array([False]), np.ones(1), np.ones(1)
    )


@pytest.mark.parametrize("picture", [(1920, 1080), (1080, 1920), (1280, 960), (800, 800)])
@pytest.mark.parametrize("side", [20, 45, 400])
def test_the_input_has_the_pictures_aspect_and_keeps_small_objects(picture, side):
    width, height = input_size([sample(picture, [0, 0, side, side])])
    scale = min(width / picture[0], height / picture[1])
    assert math.prod(picture) * scale**2 / (width * height) > 0.96
    assert side * scale > 12
    assert side < 400 or width * height < 416 * 288


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.integers(0, 10**6), st.sampled_from([(320, 160), (96, 96)]))
def test_boxes_follow_the_picture_through_augmentation(seed, window):
    reduced = np.zeros((160, 320, 3), np.uint8)
    reduced[50:80, 100:140] = 255
    options = Settings(size=(320, 160), colour=0)
    labelled = sample((640, 320), [200, 100, 280, 160])
    view = random_view(labelled, reduced, window, np.ones(1), options, np.random.default_rng(seed))
    rows, columns = np.nonzero(view.image[..., 0] > 127)
    if len(view.xyxy):
        assert view.xyxy[0] == pytest.approx(
            [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], abs=0.75
        )
    else:
        assert len(rows) < 0.35 * 1200 * math.exp(0.6)


def test_batches_depend_on_the_step_alone_and_the_cache_keeps_to_its_budget(tiny):
    samples = read_dataset(tiny).samples
    options = fit_to_data(Settings(cache_gb=0.001), samples)
    used, fresh = Batches(samples, 3, options), Batches(samples, 3, options)
    earlier = [used(step) for step in range(6)]
    assert torch.equal(earlier[5].images, fresh(5).images) and not torch.equal(
        earlier[0].images, earlier[1].images
    )
    assert 0 < sum(image.nbytes for image in used._cache.values()) <= 1e6


def test_every_box_gets_cells_however_tiny_and_no_cell_two_boxes():
    cells = torch.tensor(grid((64, 64), (8, 16, 32)))
    xyxy = torch.tensor([[7, 7, 9, 9], [20, 20, 60, 60], [22, 20, 60, 60.0]])
    zeros = torch.zeros(3, dtype=torch.long)
    output = torch.randn(1, len(cells), BOX_CHANNELS + 1, generator=torch.Generator().manual_seed(0))
    matches = assign(output, cells, zeros, xyxy, zeros, top_k=10)
    assert {0, 1} <= set(matches.objects.tolist())
    assert len(set(matches.cells.tolist())) == len(matches.cells)
    assert ((matches.quality >= 0) & (matches.quality <= 1)).all()


def test_distance_iou_on_worked_values():
    loss = distance_iou_loss(torch.tensor([[0, 0, 2, 2.0]]), torch.tensor([[1, 0, 3, 2.0]]))
    assert loss.item() == pytest.approx(1 - 1 / 3 + 1 / 13, abs=1e-5)


def test_the_bins_loss_is_least_where_the_decoder_gives_the_box():
    cell, box = torch.tensor([[36, 28, 8.0]]), torch.tensor([[37.5, 3, 70, 31.0]])
    rows = torch.zeros(1, BOX_CHANNELS, requires_grad=True)
    optimiser = torch.optim.Adam([rows], 0.5, betas=(0.9, 0.9))
    for _ in range(150):
        optimiser.zero_grad()
        bins_loss(rows, cell, box).sum().backward()
        optimiser.step()
    assert decode_boxes(rows, cell, torch).detach().numpy() == pytest.approx(box.numpy(), abs=0.5)


def test_a_crowd_is_neither_object_nor_background():
    output = torch.zeros(1, 84, BOX_CHANNELS + 1)
    images, zero = torch.zeros(1, 64, 64, 3), torch.tensor([0])
    batch = Batch(images, zero, torch.tensor([[0, 0, 32, 64.0]]), zero, torch.tensor([True]))
    losses = detection_losses(output, batch, (8, 16, 32), Settings())
    assert (losses["class"].item(), losses["box"].item()) == pytest.approx((42 * math.log(2), 0))


@pytest.mark.parametrize("shape", [(16, 64), (64, 16)])
def test_orthogonalising_evens_the_singular_values(shape):
    matrices = 100 * torch.randn(2, *shape, generator=torch.Generator().manual_seed(0))
    values = torch.linalg.svdvals(orthogonalise(matrices, torch.float32))
    assert values.min() > 0.6 and values.max() < 1.3


@pytest.mark.parametrize("poisoned", ["images", "xyxy"])
def test_a_non_finite_step_changes_nothing(poisoned, tiny, monkeypatch):
    dataset = read_dataset(tiny)
    options = fit_to_data(Settings(size=(128, 64), batch=2), dataset.samples)
    card = new_card("scout-n", dataset.classes, options.size)
    learner, batch = Learner(build(card), card, options), Batches(dataset.samples, 3, options)(0)
    assert learner.step(batch, 0, 0.01)
    before = {name: value.clone() for name, value in learner.state().items() if value.is_floating_point()}
    if poisoned == "images":
        bad = replace(batch, images=batch.images * math.inf)
    else:
        bad = batch
        monkeypatch.setattr("vedette.training.loss.distance_iou_loss", lambda a, b: (a - b).sum(1) * math.nan)
    assert learner.step(bad, 1, 0.01) is None
    assert all(torch.equal(value, learner.state()[name]) for name, value in before.items())


@pytest.mark.parametrize(
    ("values", "hint"),
    [
        ({"learning": 1}, "Choose from"),
        ({"flipp": 0}, "'flip'"),
        ({"size": "420x250"}, "416x256"),
        ({"lr": "nan"}, "finite"),
    ],
)
def test_bad_settings_name_what_would_work(values, hint):
    with pytest.raises(VedetteError, match=hint):
        parse_settings(values)


@pytest.mark.parametrize(
    ("score", "milliseconds", "kept"),
    [(0.495, 1, "int8"), (0.6, 1, "int8"), (0.489, 1, "float"), (0.5, 3, "float")],
)
def test_int8_is_kept_only_if_faster_and_within_a_point(score, milliseconds, kept):
    rows = {
        "float": {"map50_95": 0.5, "milliseconds": 2},
        "int8": {"map50_95": score, "milliseconds": milliseconds},
    }
    assert fastest_as_good(rows) == kept
