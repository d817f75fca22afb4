"""Exports for other tools give the float model's boxes in those tools' engines."""

import ast
import json
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import pytest
import torch
import yaml
from click.testing import CliRunner
from conftest import snapshot
from timm.layers import SqueezeExcite
from torch import nn

import vedette
from vedette.cli.main import commands
from vedette.core.box_coder import box_coder
from vedette.core.card import Card
from vedette.exporting import yolo
from vedette.exporting.engine import ExportEngine
from vedette.exporting.formats import FORMATS
from vedette.nets import attention
from vedette.nets.blocks import as_rows, conv, planes
from vedette.nets.engine import TorchEngine
from vedette.nets.parm import Parm
from vedette.nets.variants import build, new_card
from vedette.nets.weights import write_tensors
from vedette.runtime.model import Model


@pytest.fixture(autouse=True)
def _traced_once(monkeypatch, tmp_path):
    """Tracing is most of an export's time, so a test's exports share one. They must be of one network."""
    real, graphs = yolo.to_onnx, []

    def to_onnx(net, size):
        if not graphs:
            graphs.append(real(net, size))
        return type(graphs[0]).FromString(graphs[0].SerializeToString())

    monkeypatch.setattr(yolo, "to_onnx", to_onnx)
    monkeypatch.chdir(tmp_path)


def export(*arguments):
    done = CliRunner().invoke(commands, ["export", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


class EveryLayer(nn.Module):
    """All that the papers' detectors add to scout's layers, in a network that is quick to trace."""

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            conv(3, 16, 3, stride=8, act=nn.Hardswish),
            SqueezeExcite(16, gate_layer="hard_sigmoid"),
            attention.CbamChannels(16, 4),
            attention.CbamPixels(),
            attention.NamChannels(16),
            attention.NamPixels(4),
            Parm(16),
            nn.Conv2d(16, 21, 1),
        )

    def forward(self, images):
        return as_rows([self.layers(planes(images))], 3)


def test_each_format_gives_the_networks_boxes_and_scores():
    torch.manual_seed(0)
    card = Card(
        "every", {}, ("a", "b"), (96, 64), (8,), decoder="anchored", anchors=((16, 16), (32, 16), (16, 32))
    )
    net, pictures = EveryLayer(), torch.randint(256, (9, 64, 96, 3), dtype=torch.uint8)
    for layer in net.modules():
        layer.momentum = 1  # with untouched batch norms, the picture would hardly reach the output
    with torch.no_grad():
        net.train()(pictures[1:])
    rows, coder = TorchEngine(net, card).run(picture := pictures[0].numpy()), box_coder(card)
    near, far = np.split(coder.boxes(rows, coder.grid(card.size)), 2, axis=1)
    scaled = np.ascontiguousarray(picture.transpose(2, 0, 1) / np.float32(255))
    for format in FORMATS.values():
        output = format.converter.load(format.converter.convert(net, card, Path("out")))(scaled)
        np.testing.assert_allclose(output[:4].T, np.hstack([(near + far) / 2, far - near]), atol=0.3)
        np.testing.assert_allclose(output[4:].T, coder.scores(rows), atol=0.003)


def test_a_trained_run_is_scored_beside_its_float_model_and_left_as_it_was(trained):
    before = snapshot(trained)
    for name in FORMATS:
        result = json.loads(export(trained, "--format", name, "--json").stdout)
        assert Path(result["model"]).exists()
        assert result["confidence"] == vedette.load(trained).card.confidence
        assert result["float_scores"]["map50"] > 0.8
        # Twenty pictures give a noisy score. benchmarks/interop.py holds real ones to one point.
        assert result["scores"]["map50"] == pytest.approx(result["float_scores"]["map50"], abs=0.05)
    assert "This export, in ncnn: mAP50-95" in export(trained, "--format", "ncnn").stdout
    assert snapshot(trained) == before


def test_the_ready_model_exports_without_data_in_ultralytics_layout():
    assert "--data" in export("ships", "--format", "yolo", "--size", "96x64").stderr
    session = onnxruntime.InferenceSession("ships.onnx")
    ends = [(one.name, one.shape, one.type) for one in (*session.get_inputs(), *session.get_outputs())]
    assert ends == [("images", [1, 3, 64, 96], "tensor(float)"), ("output0", [1, 9, 126], "tensor(float)")]
    notes = session.get_modelmeta().custom_metadata_map
    names = dict(enumerate(vedette.load("ships").card.classes))
    assert (ast.literal_eval(notes["names"]), notes["imgsz"], notes["task"]) == (names, "[64, 96]", "detect")
    assert "CC BY" in notes["credit"]
    assert not cv2.dnn.readNetFromONNX("ships.onnx").empty()
    assert vedette.load("ships.onnx").card.confidence == vedette.load("ships").card.confidence

    assert vedette.export("ships", format="ncnn", size="96x64", out="board")["scores"] is None
    assert yaml.safe_load(Path("board/metadata.yaml").read_text())["names"] == names


def test_no_other_file_is_replaced(trained, tmp_path):
    shutil.copy(trained / "model.onnx", "model.onnx")
    Path("board").mkdir()
    Path("board/metadata.yaml").write_text("mine")
    before = snapshot(tmp_path)
    for format, out in (("yolo", "model.onnx"), ("yolo", "board"), ("ncnn", "board")):
        with pytest.raises(vedette.VedetteError, match="is kept"):
            vedette.export("ships", format=format, out=out)
    assert snapshot(tmp_path) == before


def test_an_export_is_scored_with_a_centred_letterbox_and_plain_nms():
    def forward(scaled):
        assert (scaled[:, 16:48] == 1).all() and scaled[:, :16] == pytest.approx(114 / 255)
        boxes = [[32, 32, 20, 10, 0.9, 0], [33, 32, 20, 10, 0.8, 0], [33, 32, 20, 10, 0, 0.7]]
        return np.array(boxes, np.float32).T

    model = Model(ExportEngine(forward, new_card("scout-n", ("a", "b"), (64, 64))))
    picture = np.full((64, 128, 3), 255, np.uint8)
    found = model.predict(picture, 0.5)
    assert found.xyxy.tolist() == [[44, 22, 84, 42], [46, 22, 86, 42]] and found.class_ids.tolist() == [0, 1]
    assert not len(model.predict(picture, 0.95).xyxy)


@pytest.mark.parametrize(
    ("network", "change", "words"),
    [
        ("p16-unet", lambda card: card, "segmenter"),
        ("scout-n", lambda card: replace(card, tiled=True), "tile by tile"),
        ("scout-n", lambda card: card.normalising(True), "contrast"),
    ],
)
def test_a_model_that_other_tools_would_misuse_is_refused(network, change, words):
    card = change(new_card(network, ("a",), (64, 64)))
    write_tensors(Path("run/model.safetensors"), build(card).state_dict(), card)
    with pytest.raises(vedette.VedetteError, match=words):
        vedette.export("run", format="yolo")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"format": "ncn"}, "Did you mean 'ncnn'"),
        ({"out": "ships.onnx"}, "need a --format"),
        ({"format": "yolo", "precision": "int8"}, "always float"),
        ({"format": "yolo", "size": 100}, "multiples of 32"),
        ({"format": "yolo", "data": "gone"}, "is not at gone"),
    ],
)
def test_a_mistake_gets_a_message(options, words):
    with pytest.raises(vedette.VedetteError, match=words):
        vedette.export("ships", **options)
