import json
import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from conftest import cli, dying, snapshot
from torch import nn
from torch.optim.swa_utils import update_bn

import vedette
from vedette import VedetteError
from vedette.cli import show
from vedette.data.read import read_dataset
from vedette.experiments import latency_pruning
from vedette.experiments import shrink as shrinking
from vedette.experiments.latency_pruning import by_layer
from vedette.exporting import graph
from vedette.exporting import precision as choose
from vedette.nets.variants import build, new_card
from vedette.nets.weights import read_net, write_tensors
from vedette.runtime import engines
from vedette.training.batches import Batches
from vedette.training.channels import channel_groups
from vedette.training.pruning import Pruner, _ranked, _steadied
from vedette.training.settings import Settings

SIZE = (64, 64)
SETTINGS = Settings(size=SIZE, window=SIZE, batch=2)


def untrained(name):
    torch.manual_seed(0)
    card = new_card(name, ("disc", "bar"), SIZE)
    return build(card).eval(), card


def test_channels_that_a_sum_ties_are_one_bundle_and_a_concatenation_shifts_them():
    found = {
        name: channel_group
        for channel_group in channel_groups(untrained("yolov5s")[0])
        for name, _ in channel_group.writers
    }
    assert found["backbone.c2.2.through.0.0"] is found["backbone.c2.2.through.1.convs.1.0"]
    (reader, places), *others = found["backbone.c2.2.round.0"].readers
    assert (reader, places.tolist(), others) == ("backbone.c2.2.join.0", list(range(32, 64)), [])
    assert sorted(places[0] for _, places in found["backbone.c5.1.narrow.0"].readers) == [0, 256, 512, 768]
    assert not any(name.startswith("outputs.") for name in found)


def test_a_channel_costs_its_worth_times_what_those_left_cannot_explain_of_it():
    random = np.random.default_rng(0)
    pixels, worth = random.normal(size=(24, 10)) @ random.normal(size=(10, 200)), random.random(24)
    pixels[3], pixels[5] = 0, pixels[6]
    left, steady = list(range(24)), _steadied(covariance := np.cov(pixels))
    for channel, cost in zip(*_ranked(worth, covariance), strict=True):
        among = steady[np.ix_(left, left)]
        costs = worth[left] / np.linalg.inv(among).diagonal() / among.diagonal()
        assert (channel, cost) == (left.pop(costs.argmin()), pytest.approx(costs.min()))


def test_only_layers_that_take_time_are_pruned_and_twins_stand_in_for_each_other(blobs, monkeypatch):
    net, card = untrained("p4-unet")
    samples, layer = read_dataset(blobs).samples[:4], net.downs[0][0][0]
    layer.weight.data[1::2] = layer.weight.data[::2]
    pictures = Batches(samples, card, SETTINGS)(0).images
    update_bn([pictures], net)
    pruner = Pruner(net, card, SETTINGS, samples)
    assert pruner.plan({"downs.0.0.0": 1.0}, 0.3)
    pruned, its = pruner.pruned()
    assert its.widths == {"downs.0.0.0": [None, 16], "downs.0.0.1": [None, 16], "downs.0.1.0": [16, None]}
    monkeypatch.setattr(Pruner, "_stand_in", lambda *_: None)
    with torch.no_grad():  # in training mode, so that all have the same statistics
        whole, mended, cut = (one.train()(pictures) for one in (net, pruned, pruner.pruned()[0]))
    assert (mended - whole).std() < 0.5 * (cut - whole).std()


@pytest.mark.parametrize("engine", engines.installed())
def test_each_engine_says_which_layers_take_the_time(engine, tmp_path):
    net, card = untrained("p16-unet")
    net.downs[0][0] = nn.Sequential(
        nn.Conv2d(4, 512, 1), nn.ReLU(), nn.Conv2d(512, 512, 3, padding=1), nn.ReLU(), nn.Conv2d(512, 8, 1)
    )
    graph.save(model := graph.to_onnx(net, SIZE), card, tmp_path / "m.onnx")
    steps = engines.open_engine(tmp_path / "m.onnx", engine).profile(np.zeros((64, 64, 3), np.uint8))
    shares = by_layer(steps, model, net)
    assert max(shares, key=shares.get) == "downs.0.0.2" and sum(shares.values()) == pytest.approx(1)


def test_widths_that_do_not_fit_the_weights_are_refused_by_name(tmp_path):
    net, card = untrained("p16-unet")
    for widths in ({"first.0.0": [None, 2]}, {"nowhere": [1, 1]}, {"first.0.0": [None, 10**12, 1]}):
        write_tensors(tmp_path / "m.safetensors", net.state_dict(), replace(card, widths=widths))
        with pytest.raises(VedetteError, match=r"m\.safetensors is damaged"):
            read_net(tmp_path / "m.safetensors")


@pytest.fixture
def clocked(monkeypatch):
    """Rounding and pruning each halve the time, so that no outcome hangs on how busy this machine is."""

    def time_interleaved(jobs, *_, **__):
        cards = {name: job.func.__self__.card for name, job in jobs.items()}
        return {name: 0.5 ** ((card.precision == "int8") + bool(card.widths)) for name, card in cards.items()}

    for module in (choose, latency_pruning, shrinking):
        monkeypatch.setattr(module, "time_interleaved", time_interleaved)
    monkeypatch.setattr(latency_pruning, "_ROUNDS", 2)
    monkeypatch.setattr(choose, "_PATIENCE", math.inf)


def test_a_shrunk_run_is_smaller_and_is_a_run_like_any_other(segmenter, blobs, tmp_path, clocked, capsys):
    before = snapshot(segmenter)
    result = vedette.shrink(
        segmenter, speedup=1.02, max_loss=20, minutes=600, set={"epochs": 3}, out=tmp_path / "small"
    )
    steps = {step["step"]: step for step in json.loads(json.dumps(result))["steps"]}
    assert list(steps) == ["original", "unrounded", "pruned", "distilled", "quantised"]
    assert result["reached"] and result["speedup"] >= 1.02 and snapshot(segmenter) == before
    assert steps["quantised"]["parameters"] < steps["original"]["parameters"]
    assert vedette.eval(tmp_path / "small", blobs)["f1"] == pytest.approx(
        steps["quantised"]["score"], abs=0.01
    )
    assert "cost and bought" in (tmp_path / "small/report.html").read_text()
    assert not any(path.is_dir() for path in (tmp_path / "small").iterdir())
    show.shrunk(result)
    assert "distilled, float" in capsys.readouterr().out

    further = vedette.train(
        blobs, model=tmp_path / "small", epochs=1, set={"precision": "float"}, out=tmp_path / "on"
    )
    assert further["export"]["parameters"] == steps["quantised"]["parameters"]
    assert further["scores"]["f1"] > steps["distilled"]["score"] - 0.02


def test_an_impossible_speed_up_is_said_and_the_best_found_is_kept(
    segmenter, tmp_path, clocked, capsys, monkeypatch
):
    def wrecked(pruner, real=Pruner.pruned):
        net, card = real(pruner)
        net.outputs[0].weight.data *= -1
        return net, card

    monkeypatch.setattr(Pruner, "pruned", wrecked)
    monkeypatch.setattr(choose, "_ATTEMPTS", 1)
    options = {"speedup": 50, "max_loss": 4, "minutes": 600, "set": {"lr": 1e-9, "epochs": 1}}
    result = vedette.shrink(segmenter, **options, out=tmp_path / "small")
    assert not result["reached"] and result["loss"] < 4 and not vedette.load(tmp_path / "small").card.widths
    assert len(result["other_attempts"]) == 2
    assert all(one["loss"] > 4 and vedette.load(one["run"]).card.widths for one in result["other_attempts"])
    show.shrunk(result)
    assert "50x could not be had for under 4 points" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"speedup": 0.5}, "above 1"),
        ({"set": {"size": 64}}, "cannot set size"),
        ({"data": "nowhere"}, "not at nowhere"),
    ],
)
def test_a_mistake_writes_nothing(segmenter, tmp_path, options, cause):
    with pytest.raises(VedetteError, match=cause):
        vedette.shrink(segmenter, **options, out=tmp_path / "small")
    assert not (tmp_path / "small").exists()


def test_a_run_is_never_shrunk_onto_itself(segmenter):
    assert "already holds" in cli("shrink", segmenter, "--out", segmenter, status=2).stderr


def test_a_killed_shrink_starts_again_and_keeps_what_it_did_not_write(
    segmenter, tmp_path, clocked, monkeypatch
):
    monkeypatch.setattr(choose, "_ATTEMPTS", 0)
    options = {"speedup": 1.5, "max_loss": 50, "out": tmp_path}
    source = shutil.copytree(
        segmenter, tmp_path.with_name("unexported"), ignore=shutil.ignore_patterns("*.onnx")
    )
    monkeypatch.setattr(shrinking.Shrinking, "_attempts", lambda self, *_: [self._quantised()])
    dying(monkeypatch, "model.onnx", vedette.shrink, source, **options)
    (tmp_path / "unpruned/notes.txt").write_text("mine")
    vedette.shrink(source, **options)
    assert vedette.load(tmp_path).card.scores and not list(tmp_path.rglob(".*"))
    assert snapshot(tmp_path / "unpruned") == {tmp_path / "unpruned/notes.txt": b"mine"}
