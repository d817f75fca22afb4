import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from vedette import VedetteError
from vedette.data.dataset import Sample
from vedette.data.read import read_dataset
from vedette.exporting.precision import fastest_as_good
from vedette.media.images import read_image
from vedette.nets.variants import build, new_card
from vedette.nets.weights import write_tensors
from vedette.training.augment import random_view
from vedette.training.batches import Batches
from vedette.training.checkpoint import RunState, read_checkpoint, write_checkpoint
from vedette.training.input_size import fit_to_data, input_size
from vedette.training.muon import orthogonalise
from vedette.training.schedule import Schedule
from vedette.training.settings import Settings, parse_settings
from vedette.training.teacher import Teacher
from vedette.training.trainer import Trainer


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


@pytest.mark.parametrize(("side", "size"), [(5, (1920, 1088)), (7, (1920, 1088)), (14, (1184, 672))])
def test_pictures_of_tiny_objects_are_enlarged_up_to_twice(side, size):
    assert input_size([sample((960, 540), [0, 0, side, side])]) == size


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.integers(0, 10**6), st.sampled_from([(320, 160), (96, 96)]))
def test_boxes_follow_the_picture_through_augmentation(seed, window):
    reduced = np.zeros((160, 320, 3), np.uint8)
    reduced[50:80, 100:140] = 255
    options = Settings(size=(320, 160), colour=0, contrast=0)
    labelled = sample((640, 320), [200, 100, 280, 160])
    view = random_view(labelled, reduced, None, window, np.ones(1), options, np.random.default_rng(seed))
    rows, columns = np.nonzero(view.image[..., 0] > 127)
    if len(view.xyxy):
        assert view.xyxy[0] == pytest.approx(
            [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], abs=0.75
        )
    else:
        assert len(rows) < 0.35 * 1200 * math.exp(0.6)


def test_batches_depend_on_the_step_alone_and_the_cache_keeps_to_its_budget(tiny):
    samples = read_dataset(tiny).samples
    options = fit_to_data(Settings(cache_gb=0.001), samples, "detect", 1e-5)
    card = new_card("scout-n", ("a", "b", "c"), options.size)
    used, fresh = Batches(samples, card, options), Batches(samples, card, options)
    earlier = [used(step) for step in range(6)]
    assert torch.equal(earlier[5].images, fresh(5).images) and not torch.equal(
        earlier[0].images, earlier[1].images
    )
    assert 0 < sum(image.nbytes for image, _ in used._cache.values()) <= 1e6


def test_in_a_vast_input_a_large_object_is_learned_only_from_crops_that_can_hold_it(tiny):
    whole = replace(
        read_dataset(tiny).samples[0],
        xyxy=np.array([[150.0, 80, 350, 200]]),
        class_ids=np.array([0]),
        crowd=np.array([False]),
        areas=np.ones(1),
    )
    options = Settings(size=(512, 288), window=(64, 64), batch=16, scale=0)
    batches = Batches([whole], new_card("scout-n", ("a",), options.size), options)
    assert [(batches(step).size[0], len(batches(step).objects[0])) for step in (0, 4, 9)] == [
        (64, 0),
        (128, 0),
        (256, 2),
    ]


def test_masks_follow_the_picture_through_mosaics_and_the_eight_alterations(blobs):
    dataset = read_dataset(blobs)
    card = new_card("unet", dataset.classes, (128, 96))
    for changes in (
        {"mosaic": 1, "vertical_flip": 0.5, "colour": 0, "contrast": 0},
        {"augment": "eightfold"},
    ):
        options = fit_to_data(Settings(size=card.size, batch=16, **changes), dataset.samples, "segment", 1e-5)
        batch = Batches(dataset.samples, card, options)(0)
        red, green = batch.images[..., 0].int(), batch.images[..., 1].int()
        assert ((red > 100) & (red > green) != (batch.masks == 1))[batch.masks != 255].float().mean() < 0.01
        padding = batch.images[batch.masks == 255].float()
        assert (padding.amax(1) > padding.amin(1) + 1).sum() <= 0.1 * len(padding)  # it is grey
        inside = [
            batch.masks[i, int((y1 + y2) / 2), int((x1 + x2) / 2)]
            for i, (x1, y1, x2, y2), _ in zip(*batch.objects, strict=True)
        ]
        assert (torch.stack(inside) == batch.objects[2] + 1).float().mean() > 0.85


def test_an_eightfold_epoch_shows_each_picture_in_each_way(blobs):
    samples = read_dataset(blobs).samples[:3]
    options = fit_to_data(
        Settings(size=(128, 96), batch=4, augment="eightfold", balance=0), samples, "segment", 1e-5
    )
    batches = Batches(samples, new_card("unet", ("disc", "bar"), options.size), options)
    seen = [image.numpy() for step in range(batches.per_epoch) for image in batches(step).images]
    assert len(seen) == 24
    for picture in (read_image(sample.path) for sample in samples):
        brightened = (np.minimum(picture * 1.3, 255), picture * 0.7)
        for way in (picture, picture[::-1], picture[:, ::-1], *brightened):
            assert sum(np.abs(image - way.astype(float)).max() < 1 for image in seen) == 1
        (noise,) = (
            image - picture.astype(int)
            for image in seen
            if (image - picture.astype(int)).mean() > 0 and 3 < (image - picture.astype(int)).std() < 5
        )
        assert (noise.mean(), noise.var()) == pytest.approx((10, 15), rel=0.05)


@pytest.mark.parametrize("shape", [(16, 64), (64, 16)])
def test_orthogonalising_evens_the_singular_values(shape):
    matrices = 100 * torch.randn(2, *shape, generator=torch.Generator().manual_seed(0))
    values = torch.linalg.svdvals(orthogonalise(matrices, torch.float32))
    assert values.min() > 0.6 and values.max() < 1.3


@pytest.mark.parametrize("poisoned", ["images", "xyxy"])
def test_a_non_finite_step_changes_nothing(poisoned, tiny, monkeypatch):
    dataset = read_dataset(tiny)
    options = fit_to_data(Settings(size=(128, 64), batch=2), dataset.samples, "detect", 1e-5)
    card = new_card("scout-n", dataset.classes, options.size)
    trainer, batch = Trainer(build(card), card, options), Batches(dataset.samples, card, options)(0)
    assert trainer.step(batch, 0, 0.01)
    before = {name: value.clone() for name, value in trainer.state().items() if value.is_floating_point()}
    if poisoned == "images":
        bad = replace(batch, images=batch.images * math.inf)
    else:
        bad = batch
        monkeypatch.setattr(
            "vedette.training.losses.binned.overlap_loss", lambda a, b, _: (a - b).sum(1) * math.nan
        )
    assert trainer.step(bad, 1, 0.01) is None
    assert all(torch.equal(value, trainer.state()[name]) for name, value in before.items())


@pytest.mark.parametrize("optimiser", ["muon", "adam", "sgd"])
def test_a_restored_learner_goes_on_bit_for_bit(optimiser, tiny, tmp_path):
    dataset = read_dataset(tiny)
    asked = Settings(size=(64, 64), batch=2, optimiser=optimiser, device="cpu")
    options = fit_to_data(asked, dataset.samples, "detect", 1e-5)
    card = new_card("scout-n", dataset.classes, options.size)
    unbroken, resumed = (Trainer(build(card), card, options) for _ in range(2))
    batches = Batches(dataset.samples, card, options)
    unbroken.step(batches(0), 0, 0.01)
    write_checkpoint(tmp_path / "last", unbroken, RunState())
    resumed.restore(read_checkpoint(tmp_path / "last")[0])
    for trainer in (unbroken, resumed):
        assert trainer.step(batches(1), 1, 0.01)
    torch.testing.assert_close(resumed.state(), unbroken.state(), rtol=0, atol=0)


def test_the_validation_at_ctrl_c_does_not_hasten_a_plateaus_fall():
    options = Settings(epochs=100, schedule="plateau", best_by="f1", warmup=0)

    def rate(epochs):
        history = [{"epoch": epoch, "scores": {"f1": 0.5}} for epoch in epochs]
        return Schedule(options, 10, RunState(step=200, done=0.2, history=history), 0.0).lr

    assert rate([*range(1, 21), 20.5]) == options.lr == pytest.approx(10 * rate(range(1, 22)))


def test_a_teacher_that_was_left_on_another_device_serves_a_second_student(tmp_path):
    card = new_card("scout-n", ("a",), (64, 64))
    write_tensors(tmp_path / "teacher", build(card).state_dict(), card)
    teacher = Teacher(tmp_path / "teacher")
    teacher.net.to("meta")
    devices = []
    teacher.net.backbone.register_forward_pre_hook(lambda _, inputs: devices.append(inputs[0].device.type))
    assert teacher.adapters(build(card)) and devices == ["meta"]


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
    assert fastest_as_good(rows, "map50_95") == kept
