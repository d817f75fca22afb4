"""`watch` on files, and `frames`."""

import json
import os
import shutil
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import harbour
import numpy as np
import onnx
import pytest
import rig
import sets
from conftest import cli, cli_json, command, snapshot
from PIL import Image

import vedette
from vedette import VedetteError
from vedette.data.read import read_dataset
from vedette.media.video import read_video
from vedette.simulator.scenes import Incident, draw_clip, draw_set, verdict

RULES = {
    "moored": {"present": "buoy", "after": "1s"},
    "traffic": {"crossing": [[0.5, 0], [0.5, 1]], "labels": ["ship"]},
}


def outline(events):
    return [(event["type"], event["rule"], event["reason"], event["time"]) for event in events]


def test_a_file_gives_the_same_events_each_time_with_snapshots_and_clips(trained, passage, tmp_path):
    site = rig.write_site(
        tmp_path, trained, {"quay": {"source": passage, "rules": RULES}}, storage={"before": 2, "after": 1}
    )
    done = cli("watch", site, "--json", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert "| torch" not in done.stderr
    crossing = ("start", "traffic", "ship, forward", pytest.approx(6.5, abs=0.6))
    assert outline(events) == [("start", "moored", "buoy", 3), crossing, ("end", "moored", "cleared", 11)]
    assert events[2]["alarm"] == events[0]["id"] and len({event["id"] for event in events}) == 3
    assert outline(vedette.watch(site)) == outline(events)

    for event in events:
        assert Image.open(tmp_path / f"site-data/media/{event['id']}.jpg").size == (512, 288)
        frames = list(read_video(tmp_path / f"site-data/media/{event['id']}.mp4"))
        assert frames[-1].time == pytest.approx(3, abs=0.35)
    corners = [frame.picture.rgb()[-3, 2].argmax() for frame in (frames[0], frames[-1])]
    assert corners == [0, 1]  # a red "abnormal", and then a green "normal"


def test_a_damaged_file_is_offline_and_stops_no_other(trained, passage, tmp_path):
    (tmp_path / "bad.mp4").write_bytes(b"not a video")
    cameras = {
        "bad": {"source": "bad.mp4"},
        "quay": {"source": passage, "fps": 2, "rules": {"ship": {"present": "ship"}}},
    }
    done = cli("watch", rig.write_site(tmp_path, trained, cameras), status=2)
    assert "bad.mp4" in done.stderr and "start  bad  offline" in done.stdout
    assert "0.50 s  start  quay  ship: ship" in done.stdout and "quay  ship: file ended" in done.stdout


def test_a_segmenters_regions_raise_alarms_too(segmenter, blobs, tmp_path):
    clip = harbour.film(tmp_path / "clip.mp4", 1, lambda _: np.array(Image.open(blobs / "images/0.png")))
    site = rig.write_site(tmp_path, segmenter, {"a": {"source": clip, "rules": {"r": {"present": "disc"}}}})
    assert outline(vedette.watch(site))[0] == ("start", "r", "disc", 0.52)


def test_a_command_gets_its_arguments_as_they_are_and_a_webhook_every_event_in_order(
    trained, passage, tmp_path
):
    received, answers = [], [500, 302]

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received.append(
                (status := answers.pop(0) if answers else 204, event["id"], self.headers["X-Key"])
            )
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    note = [
        sys.executable,
        "-c",
        "import sys; print(sys.argv[1], file=open('light.log', 'a')); print('noise')",
    ]
    with HTTPServer((rig.HOST, 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        outputs = {
            "webhook": {
                "url": f"http://{rig.HOST}:{server.server_port}/?key=s3cret",
                "headers": {"X-Key": "k"},
            },
            "command": {"on": [*note, "on; $(touch x)"], "off": [*note, "off"], "rules": ["moored"]},
        }
        site = rig.write_site(
            tmp_path, trained, {"quay": {"source": passage, "rules": RULES}}, outputs=outputs
        )
        with rig.Watch(site, "--stay") as watch:
            rig.until(lambda: len(received) == 5)
        server.shutdown()
    first, *others = (event["id"] for event in watch.events)
    assert received == [
        (500, first, "k"),
        (302, first, "k"),
        *((204, name, "k") for name in (first, *others)),
    ]
    assert (tmp_path / "light.log").read_text().splitlines()[-2:] == ["on; $(touch x)", "off"]
    assert "status 500" in "".join(watch.log) and "s3cret" not in "".join(watch.log)


def test_two_watchers_cannot_share_storage_and_a_closed_pipe_ends_one(trained, passage, tmp_path):
    site = rig.write_site(tmp_path, trained, {"quay": {"source": passage, "rules": RULES}})
    with rig.Watch(site, "--stay"), pytest.raises(VedetteError, match="Another watcher"):
        vedette.watch(site)
    process = subprocess.Popen(
        command("watch", site, "--stay"), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    process.stdout.close()
    assert process.wait(30) == 1 and b"Traceback" not in process.stderr.read()


def test_a_replaced_model_is_taken_up_and_a_bad_one_is_not(trained, segmenter, tmp_path):
    model = shutil.copyfile(trained / "model.onnx", tmp_path / "model.onnx")
    clip = harbour.film(tmp_path / "clip.mp4", 60, lambda t: harbour.staged(t, buoy=100), rate=2)
    broken = onnx.load(trained / "model.float.onnx")
    for weight in (one for one in broken.graph.initializer if one.name.startswith("outputs.")):
        weight.raw_data = b"\xff" * len(weight.raw_data)
    with rig.Watch(
        rig.write_site(tmp_path, model, {"a": {"source": clip, "realtime": True, "rules": RULES}})
    ) as watch:
        for content, cause in [
            (model.read_bytes()[:5000], "is damaged."),
            ((segmenter / "model.onnx").read_bytes(), "Unknown label 'buoy'"),
            (broken.SerializeToString(), "not finite"),
        ]:
            model.write_bytes(content)
            rig.until(lambda cause=cause: cause in str(watch.get("health").json()["problems"]))
        shutil.copyfile(trained / "model.float.onnx", model)
        rig.until(lambda: "vedette_model_replacements_total 1.0" in watch.get("metrics").text)
        assert watch.get("health").json() == {"ok": True, "problems": [], "cameras": {"a": "abnormal"}}
    assert outline(watch.events) == [("start", "moored", "buoy", 1)]


def test_reviewed_frames_train_beside_the_data_and_both_models_are_scored_alike(
    trained, drawn, passage, tmp_path
):
    site = rig.write_site(tmp_path, trained, {"quay": {"source": passage, "rules": RULES}})
    with rig.Watch(site, "--stay") as watch:
        rig.until(
            lambda: (
                watch.states() == {"quay": "finished"}
                and all(e["snapshot"] for e in watch.get("api/events").json())
            )
        )
        for event, boxes in zip(
            watch.events, ([], [{"label": "ship", "box": [600, 160, 200, 120]}]), strict=False
        ):
            assert watch.http.put(f"{watch.page}api/reviews/{event['id']}", json={"boxes": boxes}).ok
        (tmp_path / "reviewed.zip").write_bytes(watch.get("api/reviews.zip").content)
    zipfile.ZipFile(tmp_path / "reviewed.zip").extractall(tmp_path)
    assert sorted(sets.boxes_of(read_dataset(tmp_path / "reviewed")).values()) == [
        [],
        [("ship", 200, 120, 512, 160)],
    ]

    options = "--model", trained, "--epochs", 1, "--set", "precision=float", "--out", tmp_path / "run"
    result = cli_json("train", drawn, tmp_path / "reviewed", *options)
    old, new = vedette.load(trained / "model.safetensors").card, vedette.load(tmp_path / "run").card
    assert result["previous"]["scores"] == old.scores and result["scores"]["boxes"] == old.scores["boxes"]
    assert (new.trained_on["images"], new.trained_on["epochs"]) == (old.trained_on["images"] + 2, 1)


def test_frames_drops_repeats_but_not_small_changes_and_never_replaces_labels(trained, tmp_path):
    def picture(t):
        return (harbour.staged(0, ship=200, buoy=400 if 3 <= t < 5 else None) * (1 - 0.01 * t)).astype(
            np.uint8
        )

    clip, out = harbour.film(tmp_path / "quay.mp4", 8, picture, rate=5), tmp_path / "out"
    result = cli_json("frames", clip, "--every", "1s", "--out", out, "--model", trained)
    assert (result["frames"], result["dropped"]) == (2, 6)
    labels = {stem: sorted(row[0] for row in rows) for stem, rows in sets.boxes_of(read_dataset(out)).items()}
    assert labels == {"quay-000000": ["ship"], "quay-000015": ["buoy", "ship"]}
    before = snapshot(out)
    assert b"model-labelled" in before[out / "quay-000000.xml"]
    vedette.frames(clip, out=out, every=3)
    assert before.items() < snapshot(out).items() and (out / "quay-2-000015.jpg").exists()
    with pytest.raises(VedetteError, match="like 500ms"):
        vedette.frames(clip, out=out, every="often")


def test_the_simulator_shows_all_nine_labels_and_knows_its_incidents(tmp_path):
    draw_set(tmp_path / "set", 40)
    dataset = read_dataset(tmp_path / "set")
    assert len(dataset.classes) == 9 and all(dataset.counts().values()) and not dataset.problems
    first, second = draw_clip(tmp_path / "clip.mp4", 24, seed=0)
    assert 2 < first.start < first.end < 12 < second.start and 2.5 < second.end - second.start < 4.5
    assert verdict([Incident(5, 8), Incident(20, 22)], [5.5, 7, 14]) == {
        "incidents": 2,
        "caught": 1,
        "false_alarms": 1,
    }
