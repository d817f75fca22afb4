"""Recipes, distillation and feature maps, end to end."""

import shutil

import numpy as np
import pytest
import torch
from conftest import QUICK, cli
from PIL import Image

import vedette
from vedette import VedetteError
from vedette.data.read import read_dataset
from vedette.nets.variants import build
from vedette.nets.weights import read_tensors
from vedette.training import loop
from vedette.training.checkpoint import RunState, read_checkpoint
from vedette.training.recipes import RECIPES
from vedette.training.schedule import Schedule
from vedette.training.settings import parse_settings

SMALL = {"size": "128x64", "epochs": 2, "set": {"precision": "float", "batch": 8}}


def rate(recipe, done=0.0, accuracies=()):
    settings = parse_settings(RECIPES[recipe].with_changes({}))
    history = [{"epoch": n, "scores": {"accuracy": value}} for n, value in enumerate(accuracies, 1)]
    return Schedule(settings, 10, RunState(done=done, history=history), 0).lr


def test_the_yolo_rate_warms_up_and_falls_along_a_cosine_to_a_fifth():
    assert rate("ships") < 0.0005
    expected = [0.01 * (0.2 + 0.8 * (1 + np.cos(np.pi * done)) / 2) for done in (0.03, 0.25, 1)]
    assert [rate("ships", done) for done in (0.03, 0.25, 1)] == pytest.approx(expected)


def test_the_crater_rate_falls_tenfold_after_twenty_epochs_without_a_better_accuracy():
    histories = [0.9] * 20, [0.9] * 21, [0.9] * 20 + [0.91] * 20, [0.9] * 41
    assert [rate("craters", 0.5, scores) for scores in histories] == pytest.approx([1e-3, 1e-4, 1e-3, 1e-5])


def test_the_ship_recipe_holds_out_and_scores_a_test_split(drawn, tmp_path):
    result = vedette.train(drawn, recipe="ships", out=tmp_path / "run", **SMALL)
    card = vedette.load(tmp_path / "run").card
    assert (
        card.network == "mhsa-yolo"
        and card.anchors[-1][0] < 64
        and card.trained_on["settings"]["optimiser"] == "sgd"
    )
    sizes = card.trained_on["images"], result["test"]["images"], result["scores"]["images"]
    assert sum(sizes) == 100 and sizes == pytest.approx((64, 21, 14), abs=4)
    assert vedette.eval(tmp_path / "run", drawn, split="test")["boxes"] == result["test"]["boxes"]

    cli("predict", tmp_path / "run", drawn / "0000.jpg", "--features", "--out", tmp_path / "seen")
    assert Image.open(tmp_path / "seen/features/0000.jpg").size == (4 * 388, 3 * 220)  # with four heads


def test_the_crater_recipe_shows_each_picture_eight_times_and_keeps_the_best_accuracy(blobs, tmp_path):
    result = vedette.train(blobs, recipe="craters", out=tmp_path, **SMALL | {"size": 64})
    _, card, run_state = read_checkpoint(tmp_path / "last.safetensors")
    accuracies = [row["scores"]["accuracy"] for row in run_state.history if "scores" in row]
    assert (card.network, card.layers["grey"], result["confidence"]) == ("ds-p4-unet", False, 0.5)
    assert (
        run_state.step == 2 * card.trained_on["images"]
        and len(accuracies) == 2
        and run_state.best == max(accuracies)
    )


def interrupted(monkeypatch, at_step, **options):
    """Trains until a run comes to this step, and stops as if killed."""
    write = loop.write_checkpoint

    def write_and_stop(path, trainer, run_state):
        write(path, trainer, run_state)
        if run_state.step == at_step:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "write_checkpoint", write_and_stop)
        vedette.train(**options)


def test_the_guard_plate_recipe_trains_a_teacher_and_distils_across_interruptions(
    tiny, tmp_path, monkeypatch
):
    options = {"data": tiny, "recipe": "guard-plates", "out": tmp_path, **SMALL}
    interrupted(monkeypatch, 2, **options)
    assert not (tmp_path / "last.safetensors").exists()
    with pytest.raises(VedetteError, match="already holds a run"):
        vedette.train(**options)
    with pytest.raises(VedetteError, match="with its --recipe"):
        vedette.train(tiny, out=tmp_path, resume=True)
    result = vedette.train(**options, resume=True)
    (weights, student, _), teacher = (
        read_tensors(tmp_path / "model.safetensors"),
        vedette.load(tmp_path / "teacher").card,
    )
    assert (teacher.network, student.network) == (
        "yolov5s",
        "a-yolov5s",
    ) and student.anchors == teacher.anchors
    assert [card.trained_on["settings"]["box_loss"] for card in (teacher, student)] == ["ciou", "alpha-ciou"]
    assert weights.keys() == build(student).state_dict().keys()  # the adapters are gone
    assert (
        result["teacher"]["scores"] == teacher.scores
        and "Its teacher, yolov5s" in (tmp_path / "report.html").read_text()
    )


def test_a_distilled_segmenter_resumes_bit_for_bit_with_its_own_teacher_only(
    segmenter, blobs, tmp_path, monkeypatch
):
    teacher = shutil.copytree(segmenter, tmp_path / "teacher")
    options = {"data": blobs, "model": "p16-unet", "teacher": teacher, "epochs": 4, "set": QUICK}
    whole = vedette.train(**options, out=tmp_path / "whole")
    history = [
        row["losses"]
        for row in read_checkpoint(tmp_path / "whole/last.safetensors")[2].history
        if "losses" in row
    ]
    assert all(history[-1][part] < history[0][part] for part in ("teacher", "imitation"))
    assert whole["teacher"]["scores"]["f1"] > 0.9

    interrupted(
        monkeypatch, -(-len(read_dataset(blobs).split("train")) // 4), **options, out=tmp_path / "broken"
    )
    with pytest.raises(VedetteError, match="teacher is not the one"):
        vedette.train(blobs, teacher=tmp_path / "whole", out=tmp_path / "broken", resume=True)
    vedette.train(blobs, out=tmp_path / "broken", resume=True)
    first, second = (read_tensors(tmp_path / run / "last.safetensors")[0] for run in ("whole", "broken"))
    assert all(torch.equal(first[name], second[name]) for name in first)


def test_a_teacher_or_recipe_that_does_not_suit_is_refused(segmenter, trained, blobs, tmp_path):
    for options, cause in [
        ({"model": "scout-n", "teacher": segmenter}, "trained to segment"),
        ({"teacher": trained}, "does not know disc, bar"),
        ({"recipe": "craters", "model": "yolov5s"}, "networks like ds-p4-unet"),
        ({"recipe": "ship"}, "Did you mean 'ships'"),
        ({"set": {"best_by": "map50"}}, "Choose from: f1"),
    ]:
        with pytest.raises(VedetteError, match=cause):
            vedette.train(blobs, out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_a_detectors_robustness_covers_the_weather(trained, drawn):
    rows = vedette.eval(trained, drawn, robustness=True)["robustness"]
    assert list(rows) == ["unaltered", "rotation", "brighter", "dimmer", "noise", "darkness", "fog", "dust"]
    assert rows["rotation"]["map50"] > 0.6 and rows["darkness"]["map50_95"] < rows["unaltered"]["map50_95"]
