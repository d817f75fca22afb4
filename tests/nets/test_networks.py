"""One suite that every variant passes."""

from dataclasses import replace

import numpy as np
import pytest
import sets
import torch
import without_vnni

from vedette.core.box_coder import box_coder
from vedette.data.read import read_dataset
from vedette.exporting import graph
from vedette.nets import pretrained
from vedette.nets.engine import TorchEngine
from vedette.nets.feature_maps import inner_maps
from vedette.nets.variants import VARIANTS, build, cost, new_card
from vedette.nets.weights import read_net, write_tensors
from vedette.runtime import engines
from vedette.runtime.model import Model
from vedette.tasks.scoring import Scorer
from vedette.training.batches import Batches
from vedette.training.pruning import Pruner
from vedette.training.settings import Settings, parse_settings
from vedette.training.start import inherit, new_run

SIZE = (96, 64)
PICTURE = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)
UNALTERED = {"flip": 0, "scale": 0, "stretch": 0, "shift": 0, "colour": 0, "contrast": 0, "balance": 0}
MOST_STEPS = 200


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    """Two pictures of two classes, to train and to score on."""
    dataset = read_dataset(sets.blobs(tmp_path_factory.mktemp("few"), 2, SIZE))
    return replace(dataset, splits={"train": dataset.samples})


@pytest.fixture(scope="module", params=VARIANTS)
def fitted(request, few):
    """A network that was trained until it knew the pictures, its card, and its score on them."""
    task = VARIANTS[request.param].task
    # On pictures this small, Muon's own work would be most of the time. The coarsest map has six cells, too
    # few for batch norm's running variance to match the batch's, unless the pictures are repeated.
    repeats = 3 if VARIANTS[request.param].anchors else 1
    settings = Settings(size=SIZE, window=SIZE, batch=2 * repeats, optimiser="adam", lr=0.002, **UNALTERED)
    trainer = new_run(replace(few, task=task), request.param, settings).trainer
    batch, scorer = Batches(few.samples, trainer.card, trainer.settings)(0), Scorer(few.samples, few.classes)
    for step in range(MOST_STEPS):
        assert trainer.step(batch, step, trainer.settings.lr * min(1, (step + 1) / 5, 60 / (step + 1)))
        if (
            step % 10 == 9
            and (f1 := scorer(Model(TorchEngine(trainer.average, trainer.card))).summary["f1"]) > 0.9
        ):
            break
    return trainer.average, trainer.card, f1


def test_it_overfits_a_few_pictures(fitted):
    assert fitted[2] > 0.9


def test_other_shapes_work_and_gradients_reach_every_parameter(fitted):
    card, size = fitted[1], (64, 128)
    net = build(card)
    output = net(torch.randint(256, (2, 128, 64, 3), dtype=torch.uint8))
    coder = box_coder(card)
    expected = (2, 128, 64) if card.task == "segment" else (len(coder.grid(size)), coder.lead + 2)
    assert output.shape == (2, *expected)
    output.square().sum().backward()
    unreached = [
        name for name, weight in net.named_parameters() if weight.grad is None or not weight.grad.any()
    ]
    assert all(name.startswith("backbone.stem.") for name in unreached)  # scout's, which is fixed by design


def test_saved_and_exported_copies_agree_with_torch(fitted, few, tmp_path):
    net, card, _ = fitted
    picture = np.array(sets.Image.open(few.samples[0].path))
    expected = TorchEngine(net, card).run(picture)
    write_tensors(tmp_path / "m.safetensors", net.state_dict(), card)
    assert TorchEngine(*read_net(tmp_path / "m.safetensors")).run(picture) == pytest.approx(
        expected, abs=1e-3
    )
    graph.save(plain := graph.to_onnx(net, card.size), card, tmp_path / "m.onnx")
    assert b".py" not in (tmp_path / "m.onnx").read_bytes()[:20_000]
    for name in engines.installed():
        engine = engines.open_engine(tmp_path / "m.onnx", name)
        assert engine.card.dumps() == card.dumps()
        # OpenVINO computes in bfloat16 where the CPU has it.
        error = np.abs(engine.run(picture) - expected)
        assert error.mean() < 0.03 * expected.std() if name == "openvino" else error.max() < 1e-2
    if card.network in (
        "mhsa-yolo",
        "a-yolov5s",
        "ds-p4-unet",
    ):  # between them, they have every kind of layer
        rounded = graph.to_int8(plain, [picture], correct_bias=False)
        graph.save(rounded, replace(card, precision="int8"), tmp_path / "int8.onnx")
        outputs = [
            engines.open_engine(tmp_path / "int8.onnx", name).run(picture) for name in engines.installed()
        ]
        if "openvino" in engines.installed():
            outputs.append(without_vnni.run(tmp_path / "int8.onnx", picture)[0])
        likeness = np.corrcoef([output.ravel() for output in (expected, *outputs)])
        assert likeness[0].min() > 0.9 and likeness[1:, 1:].min() > 0.95


def test_it_can_be_pruned_and_then_reloads_and_takes_a_further_class(fitted, few, tmp_path):
    net, card, _ = fitted
    pruner = Pruner(net, card, parse_settings(card.trained_on["settings"]), few.samples)
    assert pruner.plan({name: 1.0 for name, _ in net.named_modules()}, 10)
    pruned, its = pruner.pruned()
    assert cost(its)["parameters"] == sum(map(torch.numel, pruned.parameters())) < cost(card)["parameters"]
    assert all(count % 16 == 0 for _, count in its.widths.values() if count)
    write_tensors(tmp_path / "m.safetensors", pruned.state_dict(), its)
    expected = TorchEngine(pruned, its).run(PICTURE)
    assert TorchEngine(*read_net(tmp_path / "m.safetensors")).run(PICTURE) == pytest.approx(
        expected, abs=1e-2, rel=1e-3
    )
    wider = replace(its, classes=("new", *its.classes))
    inherit(child := build(wider), wider, pruned, its)
    assert TorchEngine(child, wider).run(PICTURE).size > expected.size


def test_fine_tuning_on_a_further_class_keeps_the_old_outputs(fitted):
    net, card, _ = fitted
    wider = replace(card, classes=("new", *card.classes))
    inherit(child := build(wider), wider, net, card)
    old, new = TorchEngine(net, card).run(PICTURE), TorchEngine(child, wider).run(PICTURE)
    kept = new[1:] if card.task == "segment" else np.delete(new, box_coder(card).lead, axis=1)
    assert np.allclose(kept, old, rtol=1e-3, atol=1e-2)


def test_its_features_and_attention_can_be_drawn(fitted):
    net, card, _ = fitted
    maps = inner_maps(net, PICTURE)
    attends = card.layers.get("parm") or card.layers.get("attention") in ("nam", "cbam")
    assert maps["N3"].shape == (8, 12) and maps["N3"].std() > 0
    assert ("attention 1" in maps) == bool(attends)


def test_the_weights_command_copies_those_of_every_network():
    assert {one.pretrained for one in VARIANTS.values()} == {None, *pretrained.ALL}


@pytest.mark.parametrize(
    ("name", "classes", "parameters"),
    [
        ("yolov5s", 80, 7_276_605),
        ("yolov5s", 79, 7_276_605 - 2_697),
        ("yolov5s", 6, 7_077_027),
        ("yolov5s-pyramid-conv", 6, 8_145_068),
        ("yolov5s-parm", 6, 6_760_099),
        ("mhsa-yolo-conv", 6, 7_828_140),
        ("a-yolov5s-se", 1, 3_548_374),
        ("a-yolov5s", 1, 3_154_140),
        ("unet", 1, 34_519_041),
        ("p1-unet", 1, 34_519_041),
        ("p4-unet", 1, 2_160_129),
        ("ds-p4-unet", 1, 260_625),
    ],
)
def test_parameter_counts_are_the_papers(name, classes, parameters):
    with torch.device("meta"):
        net = build(new_card(name, ("class",) * classes, SIZE))
    assert sum(weight.numel() for weight in net.parameters()) == parameters


@pytest.mark.parametrize("name", ["yolov5s", "a-yolov5s-se", "a-yolov5s"])
def test_the_backbones_of_a_table_start_from_random_weights_of_one_scale(name):
    for weight in build(new_card(name, ("a",), (64, 64))).backbone.parameters():
        assert weight.ndim < 4 or weight.abs().max() <= 1.001 * weight[0].numel() ** -0.5
