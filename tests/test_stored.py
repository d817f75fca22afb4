"""What users have stored must keep opening. Change these values only together with a migration."""

import io
import json
import os
import shutil
import subprocess
import threading
import zipfile
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import rig
import torch
from conftest import RELEASED, needs, snapshot

import vedette
from vedette.core.card import Card
from vedette.nets.engine import TorchEngine
from vedette.nets.variants import build
from vedette.nets.weights import read_net, write_tensors
from vedette.runtime.model import Model

RECORDED = json.loads((RELEASED / "recorded.json").read_text())
FORMAT_1 = """{"format": 1, "network": "scout-n", "classes": ["ship", "buoy"], "size": [96, 64],
"layers": {"blocks": [[0, 1, 2, 5], [0, 1, 2]], "width": 64, "head_kernels": [1, 3, 3]},
"strides": [8, 16, 32], "task": "detect", "confidence": 0.4, "nms_iou": 0.6, "precision": "float",
"preprocessing": {"layout": "NHWC", "dtype": "uint8", "channels": "RGB", "fit": "top-left", "pad": 114},
"scores": {}, "trained_on": {}, "export": {}}"""


def made_up(name, shape):
    """Weights that follow from name and shape, so a renamed or reshaped layer changes the answer."""
    random = np.random.RandomState(int(sha256(name.encode()).hexdigest()[:8], 16))  # a frozen stream
    if len(shape) == 4:
        return random.normal(0, 1, shape) / np.sqrt(np.prod(shape[1:])) / (100 if shape[1] == 3 else 1)
    return (
        random.uniform(0.8, 1.2, shape) if name.endswith(("weight", "var")) else random.normal(0, 0.1, shape)
    )


def test_format_1_weights_still_give_the_same_boxes(tmp_path):
    card = Card.loads(FORMAT_1, "the stored card")
    layout = build(card).state_dict()
    weights = {
        name: torch.tensor(made_up(name, value.shape), dtype=value.dtype) for name, value in layout.items()
    }
    write_tensors(tmp_path / "model.safetensors", weights, card)
    picture = np.random.RandomState(0).randint(0, 256, (100, 180, 3)).astype(np.uint8)
    found = Model(TorchEngine(*read_net(tmp_path / "model.safetensors"))).predict(picture)
    assert [*found.xyxy[0], 100 * found.scores[0], found.class_ids[0]] == pytest.approx(
        [68.99, 1.17, 179.7, 96.92, 63.94, 0.0], abs=0.05
    )


@pytest.fixture
def samples(tmp_path):
    """A copy of what version 0.1.0 stored, as it would lie on the machine that made it."""
    folder = shutil.copytree(RELEASED, tmp_path / "samples")
    notes = folder / "run/run.json"
    notes.write_text(notes.read_text().replace("/samples", folder.as_posix()))
    written = json.loads((folder / "survey/survey.json").read_text())["job"]["raster"][2]
    os.utime(folder / "moon.tif", ns=(written, written))
    return folder


@pytest.fixture
def hook():
    """A webhook's address, and the events that it has received."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer((rig.HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://{rig.HOST}:{server.server_port}/", received
        server.shutdown()


def assert_finds_the_recorded_boxes(model, name, pixels, score):
    found, recorded = model.predict(RELEASED / "harbour/00.jpg"), RECORDED[name]
    assert sorted(found.labels) == sorted(recorded["labels"]) == ["buoy", "ship"]
    order = [list(found.labels).index(label) for label in recorded["labels"]]
    assert found.xyxy[order] == pytest.approx(np.array(recorded["xyxy"]), abs=pixels)
    assert found.scores[order] == pytest.approx(recorded["scores"], abs=score)


@pytest.mark.parametrize("engine", ["auto", "onnxruntime"])
@pytest.mark.parametrize("name", ["model.onnx", "model.float.onnx"])
def test_an_exported_model_gives_the_recorded_boxes(name, engine):
    assert_finds_the_recorded_boxes(vedette.load(RELEASED / "run" / name, engine=engine), name, 1, 0.04)


def test_weights_give_the_recorded_boxes():
    name = "model.safetensors"
    assert_finds_the_recorded_boxes(vedette.load(RELEASED / "run" / name), name, 0.05, 0.002)


def test_a_run_is_scored_on_the_images_that_it_held_out(samples):
    """Misplacing the boxes of all the others changes nothing."""
    for labels in (samples / "harbour").glob("[0-9]*.txt"):
        if f"{labels.stem}.jpg" not in RECORDED["validation"]:
            labels.write_text("0 0.05 0.5 0.1 0.1\n1 0.95 0.5 0.1 0.1\n")
    scores = vedette.eval(samples / "run", samples / "harbour")
    assert scores["images"] == len(RECORDED["validation"]) and scores["f1"] > 0.9


def test_a_run_fine_tunes(samples):
    before = snapshot(samples / "run")
    result = vedette.train(
        samples / "harbour", model=samples / "run", epochs=1, out=samples / "new", set={"precision": "float"}
    )
    assert result["classes"] == ["ship", "buoy"] and result["size"] == [128, 96]
    assert result["scores"]["f1"] > 0.9
    assert snapshot(samples / "run") == before


def test_a_stopped_run_resumes(samples, capfd):
    result = vedette.train(samples / "harbour", out=samples / "run", resume=True, set={"precision": "float"})
    assert "Resuming at 98%" in capfd.readouterr().err
    assert result["precision"] == "float" and result["scores"]["f1"] > 0.9
    assert_finds_the_recorded_boxes(vedette.load(samples / "run"), "model.float.onnx", 2, 0.1)


def test_a_run_remembers_where_its_data_was(samples):
    (samples / "harbour").rename(samples / "moved")
    with pytest.raises(vedette.VedetteError, match=r"is not at .*samples.harbour"):
        vedette.export(samples / "run")


def test_an_event_store_keeps_its_alarm_history_reviews_and_undelivered_events(samples, hook):
    (address, received), latched = hook, RECORDED["latched"]
    away = f"rtsp://{rig.HOST}:{rig.free_port()}/quay"
    with rig.Watch(samples / "site.yaml", SOURCE=away, HOOK=address) as run:
        assert latched in [alarm["id"] for alarm in run.get("api/state").json()["alarms"]]

        history = {event["id"]: event for event in run.get("api/events").json()}
        for event in RECORDED["history"]:
            kept = {key: value for key, value in event.items() if key != "clip"}
            assert kept.items() <= history[event["id"]].items()
        for file in (RELEASED / "storage/media").iterdir():
            assert run.get(f"api/media/{file.name}").content == file.read_bytes()

        ((name, boxes),) = RECORDED["reviews"].items()
        assert run.get(f"api/reviews/{name}").json() == boxes
        archive = zipfile.ZipFile(io.BytesIO(run.get("api/reviews.zip").content))
        assert {f"{name}.jpg", f"{name}.xml"} <= {Path(member).name for member in archive.namelist()}

        due = [one["id"] for one in reversed(RECORDED["history"]) if one["id"] not in RECORDED["delivered"]]
        rig.until(lambda: len(received) >= len(due))
        assert latched in due and [event["id"] for event in received[: len(due)]] == due

        assert run.http.post(f"{run.page}api/alarms/{latched}/acknowledge").ok
        rig.until(
            lambda: any(one["acknowledged"] for one in run.get("api/events").json() if one["id"] == latched)
        )


def test_a_drawn_zone_applies(samples, hook, monkeypatch):
    """The buoy is outside the site file's zone, and inside the drawn one."""
    monkeypatch.setenv("SOURCE", "buoy.mp4")
    monkeypatch.setenv("HOOK", hook[0])

    def berth_alarms():
        events = vedette.watch(samples / "site.yaml")
        return sum((event["rule"], event["type"]) == ("berth", "start") for event in events)

    assert berth_alarms() == 1
    shutil.rmtree(samples / "storage")
    assert berth_alarms() == 0


@needs("openssl")
def test_a_site_file_with_every_key_runs(samples):
    certificate, token = samples / "certificate.pem", "a-token-of-enough-length"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=quay -keyout key.pem"
    subprocess.run(
        ["openssl", *request.split(), "-addext", f"subjectAltName=IP:{rig.HOST}", "-out", certificate],
        cwd=samples,
        check=True,
        capture_output=True,
    )
    absent = {f"{part}_PORT": str(rig.free_port()) for part in ("CAMERA", "BROKER", "HOOK")}
    secrets = dict.fromkeys(("CAMERA_PASSWORD", "MQTT_PASSWORD", "HOOK_TOKEN", "PAGE_TOKEN"), token)
    with (
        rig.Plc([0] * 102) as plc,
        rig.Watch(samples / "every-key.yaml", PLC_PORT=str(plc.port), **absent, **secrets) as run,
    ):
        run.http.verify, run.http.headers["Authorization"] = str(certificate), f"Bearer {token}"
        state = run.get("api/state").json()
        rules = {camera["name"]: [rule["name"] for rule in camera["rules"]] for camera in state["cameras"]}
        assert state["name"] == "Every key"
        assert rules == {"quay": ["expected", "close", "traffic"], "face": []}
        rig.until(lambda: run.seen(rule="expected", reason="a buoy is adrift") and run.seen(rule="close"))
        rig.until(lambda: plc.coil(3) and (samples / "lit").exists())
    assert (samples / "elsewhere/events.sqlite").exists()


def test_a_finished_survey_returns_its_result_and_is_left_alone(samples):
    before = snapshot(samples / "survey")
    result = vedette.survey(samples / "craters.onnx", samples / "moon.tif", out=samples / "survey")
    assert (RECORDED["survey"] | {"out": str(samples / "survey")}).items() <= result.items()
    assert result["craters"] and before.items() <= snapshot(samples / "survey").items()


def test_a_comparison_is_tabulated_without_training_again(samples):
    names, out = ["ds-p16-unet", "ds-p32-unet"], samples / "compared"
    settings = {"size": "64x64", "batch": 4, "lr": 0.02, "tile": True}
    result = vedette.compare(samples / "craters", models=names, epochs=100, set=settings, out=out)
    for row, recorded in zip(result["rows"], RECORDED["rows"], strict=True):
        assert recorded.items() <= row.items()
    for name in names:
        assert name in (out / "report.html").read_text() and not (out / name).exists()
