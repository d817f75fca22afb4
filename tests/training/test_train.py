import re
import shutil
import signal
import subprocess
import time
from unittest.mock import Mock

import harbour
import pytest
import sets
import torch
from conftest import QUICK, QUICK_OPTIONS, command, snapshot

import vedette
from vedette import VedetteError
from vedette.data.read import read_dataset
from vedette.nets.weights import read_tensors, write_tensors
from vedette.training.checkpoint import read_checkpoint
from vedette.training.settings import Settings
from vedette.training.start import new_run


def test_a_default_run_learns_and_leaves_its_files(trained):
    names = {path.name for path in trained.iterdir() if path.name != ".lock"}
    assert names == {
        "model.onnx",
        "model.float.onnx",
        "model.safetensors",
        "last.safetensors",
        "report.html",
        "run.json",
    }
    card = vedette.load(trained).card
    assert card.classes == harbour.CLASSES and card.size[0] / card.size[1] == pytest.approx(16 / 9, abs=0.06)
    assert card.scores["map50"] > 0.85 and card.scores["f1"] > 0.8
    assert card.confidence == card.scores["confidence"]
    scores = [row["map50_95"] for row in card.export["candidates"].values()]
    assert max(scores) - min(scores) < 0.05
    assert str(trained.parents[1]).encode() not in (trained / "model.onnx").read_bytes()


def test_the_report_is_whole_and_self_contained(trained):
    page = (trained / "report.html").read_text()
    for part in ("Training losses", "Precision-recall", "Confusion matrix", "Worst images", "sailboat"):
        assert part in page
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)"', page))


def start_until_under_way(data, run, epochs):
    """Starts a training, and returns once its checkpoint is past the first step."""
    process = subprocess.Popen(
        command("train", data, "--epochs", epochs, "--out", run, *QUICK_OPTIONS),
        stderr=subprocess.PIPE,
        text=True,
    )
    last = run / "last.safetensors"
    while not (last.exists() and read_checkpoint(last)[2].step):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.05)
    return process


def test_resuming_after_a_kill_matches_an_unbroken_run(tiny, tmp_path):
    process = start_until_under_way(tiny, tmp_path / "broken", 30)
    process.kill()
    process.communicate()
    assert 0 < read_checkpoint(tmp_path / "broken/last.safetensors")[2].done < 1
    assert vedette.load(tmp_path / "broken").engine.name == "torch"  # usable though never exported
    with pytest.raises(VedetteError, match="began with epochs=30"):
        vedette.train(tiny, epochs=31, out=tmp_path / "broken", resume=True)

    vedette.train(tiny, out=tmp_path / "broken", resume=True)
    vedette.train(tiny, epochs=30, out=tmp_path / "whole", set=QUICK)
    for file in ("last.safetensors", "model.safetensors"):
        broken, whole = (read_tensors(tmp_path / run / file)[0] for run in ("broken", "whole"))
        assert broken.keys() == whole.keys() and all(torch.equal(broken[name], whole[name]) for name in whole)


def test_ctrl_c_leaves_an_exported_model(tiny, tmp_path):
    process = start_until_under_way(tiny, tmp_path, 10_000)
    with pytest.raises(VedetteError, match="Another training"):
        vedette.train(tiny, out=tmp_path, resume=True)
    process.send_signal(signal.SIGINT)
    messages = process.communicate()[1]
    assert process.returncode == 130 and "--resume" in messages and "Traceback" not in messages
    assert vedette.load(tmp_path / "model.onnx").card.trained_on["epochs"] > 0


def test_a_timed_run_goes_through_its_whole_schedule(tiny, tmp_path):
    vedette.train(tiny, minutes=0.05, out=tmp_path, set=QUICK)
    run_state = read_checkpoint(tmp_path / "last.safetensors")[2]
    assert run_state.done == 1 and run_state.step > 1


def test_a_diverging_run_stops_and_keeps_finite_weights(tiny, tmp_path):
    with pytest.raises(VedetteError, match="not finite"):
        vedette.train(tiny, epochs=100, out=tmp_path, set=QUICK | {"lr": 1e30})
    for file in ("model.safetensors", "last.safetensors"):
        assert all(value.isfinite().all() for value in read_tensors(tmp_path / file)[0].values())


def test_fine_tuning_keeps_class_ids_and_what_was_learned(trained, drawn, tmp_path):
    vedette.convert(drawn, to="voc", out=tmp_path / "more")
    (tmp_path / "more/classes.txt").unlink()
    with (tmp_path / "more/ImageSets/Main/train.txt").open("a") as listed:
        listed.write("new")
    sets.put(tmp_path / "more/JPEGImages/new.jpg", sets.texture(0))
    sets.put(tmp_path / "more/Annotations/new.xml", sets.voc_xml([("anchor", 10, 10, 50, 50)]))
    before = snapshot(trained)
    result = vedette.train(
        tmp_path / "more", model=trained, epochs=1, out=tmp_path / "run", set={"precision": "float"}
    )
    assert result["classes"] == [*harbour.CLASSES, "anchor"]
    assert (
        result["scores"]["map50_95"]
        > vedette.load(trained / "model.float.onnx").card.scores["map50_95"] - 0.02
    )
    assert snapshot(trained) == before


def test_a_fine_tune_inherits_its_runs_augmentation_unless_told_otherwise(tiny, tmp_path):
    dataset, varied = read_dataset(tiny), {"flip": 0, "hue": 0.1, "rotate": 0.2, "normalise": True}
    parent = new_run(dataset, "scout-n", Settings(**QUICK, **varied)).trainer
    write_tensors(file := tmp_path / "model.safetensors", parent.net.state_dict(), parent.card)
    child = new_run(dataset, str(file), Settings(hue=0.3)).trainer
    assert child.settings.model_dump(include=set(varied)) == varied | {"hue": 0.3} and child.card.normalises


def test_an_existing_run_is_never_overwritten_or_resumed_on_other_data(trained, drawn, tiny):
    before = snapshot(trained)
    with pytest.raises(VedetteError, match="already holds a run"):
        vedette.train(drawn, epochs=1, out=trained)
    with pytest.raises(VedetteError, match="data is not what"):
        vedette.train(tiny, out=trained, resume=True)
    assert snapshot(trained) == before


def test_starting_weights_travel_in_a_folder_and_are_never_silently_random(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("vedette.nets.pretrained.TEACHERS", ())
    vedette.weights(out=tmp_path / "carried")
    monkeypatch.setattr("vedette.nets.pretrained.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("vedette.nets.pretrained.get_hf_file_metadata", Mock(side_effect=ConnectionError))
    options = {"epochs": 1, "out": tmp_path / "run", "set": QUICK | {"pretrained": True}}
    with pytest.raises(VedetteError, match="vedette weights --out"):
        vedette.train(tiny, **options)
    monkeypatch.setenv("VEDETTE_WEIGHTS", str(tmp_path / "carried"))
    vedette.train(tiny, **options)
    assert "mobilenetv4" in vedette.load(tmp_path / "run").card.trained_on["starting_weights"]


def test_exporting_as_float_replaces_both_files(trained, tmp_path):
    run = shutil.copytree(trained, tmp_path / "run")
    assert vedette.export(run, precision="float")["precision"] == "float"
    assert not (run / "model.float.onnx").exists()
    assert vedette.load(run).card.precision == "float"
