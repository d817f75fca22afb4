"""Makes the samples in a new folder. It runs on version 0.1.0's code and test helpers: see README.md."""

import json
import math
import os
import shutil
import signal
import sys
import tempfile
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from unittest.mock import patch

import cv2
import moon
import numpy as np
import rig
from affine import Affine
from PIL import Image
from vedette.nets.store import read_net, write_tensors
from vedette.training.learner import Learner
from vedette.workflows.reading import read_and_tell

import vedette
from vedette.data.read import read_dataset
from vedette.training.pruning import Pruner
from vedette.training.settings import parse_settings

HERE = Path(__file__).resolve().parent
WIDTH, HEIGHT = 128, 96
DETECTOR = {"size": "128x96", "batch": 8}
SEGMENTER = {"size": "64x64", "batch": 4, "lr": 0.02, "tile": True}
DRAWN_ZONE = [[0.5, 0.0], [1.0, 0.0], [1.0, 1.0], [0.5, 1.0]]
record = {}


def sea(random, ship=None, buoy=None):
    """A picture with a ship and a buoy at these centres, and its YOLO labels."""
    waves = cv2.resize(random.normal(0, 14, (HEIGHT // 3, WIDTH // 4)), (WIDTH, HEIGHT))
    picture, rows = (waves[..., None] + (50, 100, 140)).clip(0, 255).astype(np.uint8), []
    if ship:
        cv2.rectangle(picture, (ship[0] - 18, ship[1] - 9), (ship[0] + 18, ship[1] + 9), (235, 235, 225), -1)
        rows.append(f"0 {ship[0] / WIDTH} {ship[1] / HEIGHT} {37 / WIDTH} {19 / HEIGHT}\n")
    if buoy:
        cv2.circle(picture, buoy, 11, (220, 50, 40), -1)
        rows.append(f"1 {buoy[0] / WIDTH} {buoy[1] / HEIGHT} {23 / WIDTH} {23 / HEIGHT}\n")
    return picture, "".join(rows)


def draw_data():
    random = np.random.default_rng(0)
    for folder in ("harbour", "craters/images", "craters/masks"):
        Path(folder).mkdir(parents=True)
    for index in range(20):
        x, other, y = (int(random.integers(*ends)) for ends in ((20, 108), (14, 114), (14, 34)))
        places = [(x, y), (other, y + 48)][:: 1 if index % 2 else -1]
        picture, rows = sea(random, *places)
        Image.fromarray(picture).save(f"harbour/{index:02d}.jpg")
        Path(f"harbour/{index:02d}.txt").write_text(rows)
    Path("harbour/classes.txt").write_text("ship\nbuoy\n")
    for index in range(10):
        circle = (*random.integers(16, 48, 2).tolist(), int(random.integers(14, 28)))
        Image.fromarray(moon.shaded((64, 64), [circle], index)).save(f"craters/images/{index}.png")
        mask = cv2.circle(np.zeros((64, 64), np.uint8), circle[:2], circle[2] // 2, 255, -1)
        Image.fromarray(mask).save(f"craters/masks/{index}.png")
    ground = moon.shaded((192, 128), [(40, 40, 24), (100, 90, 20), (150, 36, 26)])
    moon.write(Path("moon.tif"), ground, f"+proj=eqc {moon.MOON}", Affine.scale(100, -100))
    rig.encode("calm.mp4", (sea(random, (40, 24))[0] for _ in range(10)), 10, crf="30")
    rig.encode("buoy.mp4", (sea(random, (40, 24), (96, 70))[0] for _ in range(20)), 10, crf="30")


def train_detector(scratch):
    """The narrowest `scout-n`, stopped by Ctrl-C a few steps before its end."""
    vedette.train("harbour", epochs=10, out=scratch / "wide", set=DETECTOR | {"precision": "float"})
    net, card = read_net(scratch / "wide/model.safetensors")
    pruner = Pruner(
        net, card, parse_settings(card.trained_on["settings"]), read_dataset(Path("harbour")).samples
    )
    pruner.plan({name: 1.0 for name, _ in net.named_modules()}, math.inf)
    net, card = pruner.pruned()
    write_tensors(scratch / "narrow.safetensors", net.state_dict(), card)
    step = Learner.step

    def interrupted(learner, batch, number, *rest):
        if number == 390:
            signal.raise_signal(signal.SIGINT)
        return step(learner, batch, number, *rest)

    settings = DETECTOR | {"precision": "int8", "lr": 0.006, "backbone_lr_ratio": 1}
    with patch.object(Learner, "step", interrupted), suppress(KeyboardInterrupt):
        vedette.train("harbour", model=scratch / "narrow.safetensors", epochs=200, out="run", set=settings)
    record["validation"] = [sample.path.name for sample in read_and_tell("harbour", "detect").split("val")]
    for name in ("model.onnx", "model.float.onnx", "model.safetensors"):
        found = vedette.load(f"run/{name}").predict("harbour/00.jpg")
        record[name] = {
            "labels": list(found.labels),
            "xyxy": found.xyxy.tolist(),
            "scores": found.scores.tolist(),
        }


def compare_and_survey():
    result = vedette.compare(
        "craters", models="ds-p16-unet,ds-p32-unet", epochs=100, set=SEGMENTER, out="compared"
    )
    record["rows"] = [{key: value for key, value in row.items() if key != "runs"} for row in result["rows"]]
    shutil.copy("compared/ds-p16-unet/seed-0/model.onnx", "craters.onnx")
    for row in ("ds-p16-unet", "ds-p32-unet"):
        shutil.rmtree(f"compared/{row}")
    record["survey"] = vedette.survey("craters.onnx", "moon.tif", out="survey")


class Hook(BaseHTTPRequestHandler):
    status = 204

    def do_POST(self):
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if Hook.status == 204:
            record.setdefault("delivered", []).append(event["id"])
        self.send_response(Hook.status)
        self.end_headers()


def watch(scratch):
    """One incident is acknowledged, reviewed and delivered. The webhook then fails, and a second latches."""
    hook = HTTPServer((rig.HOST, 0), Hook)
    threading.Thread(target=hook.serve_forever, daemon=True).start()
    with (
        rig.rtsp_server(scratch) as server,
        rig.Camera(server.port, "quay", "calm.mp4", "buoy.mp4") as camera,
        rig.Watch("site.yaml", SOURCE=camera.address, HOOK=f"http://{rig.HOST}:{hook.server_port}/") as run,
    ):

        def incident():
            camera.showing = 1
            rig.until(lambda: len(run.get("api/state").json()["alarms"]) == 2)
            camera.showing = 0
            alarms = rig.until(lambda: len(now := run.get("api/state").json()["alarms"]) == 1 and now)
            rig.until(lambda: run.get("api/state").json()["alarms"][0]["cleared"])
            rig.until(lambda: all(one["clip"] for one in run.get("api/events", type="start").json()))
            return alarms[0]["id"]

        rig.until(lambda: run.states() == {"quay": "normal"})
        drawing = {"camera": "quay", "rule": "berth", "points": DRAWN_ZONE}
        run.http.put(f"{run.page}api/shapes", json=drawing).raise_for_status()
        first = incident()
        run.http.post(f"{run.page}api/alarms/{first}/acknowledge").raise_for_status()
        boxes = [{"label": "ship", "box": [22, 15, 59, 34]}, {"label": "buoy", "box": [85, 59, 108, 82]}]
        run.http.put(f"{run.page}api/reviews/{first}", json={"boxes": boxes}).raise_for_status()
        rig.until(lambda: len(record.get("delivered", ())) == 4)
        Hook.status = 503
        record["latched"] = incident()
        record["reviews"] = {first: run.get(f"api/reviews/{first}").json()}
        record["history"] = run.get("api/events").json()


def main(out):
    out.mkdir()
    os.chdir(out)
    shutil.copy(HERE / "site.yaml", out)
    draw_data()
    with tempfile.TemporaryDirectory() as scratch:
        train_detector(Path(scratch))
        compare_and_survey()
        watch(Path(scratch))
    notes = Path("run/run.json")
    notes.write_text(notes.read_text().replace(str(out), "/samples"))
    for file in [*out.rglob("report.html"), *out.rglob("*.lock"), Path("calm.mp4")]:
        file.unlink()
    Path("recorded.json").write_text(json.dumps(record, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
