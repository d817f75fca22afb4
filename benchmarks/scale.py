"""Time and memory at a usual size and at ten times it, on simulated data.

python benchmarks/scale.py images|events FOLDER
"""

import json
import shutil
import sqlite3
import subprocess
import sys
import time
import uuid
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import requests

from vedette.watching.storage.events import Store

VEDETTE = [sys.executable, "-m", "vedette"]


def draw(root, count):
    """320x240 frames in YOLO's format, a hundred to a clip, with the same names in each clip."""
    random = np.random.default_rng(0)
    for index in range(count):
        (clip := root / f"clip-{index // 100}").mkdir(parents=True, exist_ok=True)
        picture = cv2.resize(random.integers(0, 200, (9, 12, 3), np.uint8), (320, 240))
        x, y = random.integers(0, 180, 2).tolist()
        picture[y : y + 48, x : x + 64] = 255
        cv2.imwrite(str(clip / f"{index % 100}.jpg"), picture)
        (clip / f"{index % 100}.txt").write_text(f"0 {(x + 32) / 320} {(y + 24) / 240} 0.2 0.2\n")
    (root / "classes.txt").write_text("cargo\n")


def timed(*arguments):
    command = ["/usr/bin/time", "-f", "%e s, %M KB", *VEDETTE, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stderr.splitlines()[-1]


def until_training(data, run):
    """From the command's start to its first checkpoint."""
    shutil.rmtree(run, ignore_errors=True)
    start = time.monotonic()
    with subprocess.Popen([*VEDETTE, "train", data, "--out", run], stderr=subprocess.DEVNULL) as process:
        while not (run / "last.safetensors").exists() and process.poll() is None:
            time.sleep(0.05)
        peak = Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
        process.kill()
    return f"{time.monotonic() - start:.2f} s, {peak} KB"


def images(folder):
    for count in (5_000, 50_000):
        if not (data := folder / str(count)).exists():
            draw(data, count)
        print(count, "check:", timed("check", data, "--out", folder / "sheet"), flush=True)
        print(count, "start of train:", until_training(data, folder / "run"), flush=True)
        print(count, "eval:", timed("eval", "ships", data), flush=True)


def fill(file, count):
    """A month of crossings on eight cameras, and one alarm on a ninth at its very start."""
    file.parent.mkdir(parents=True)
    Store(file).close()

    def row(seq):
        camera, reason = f"quay-{seq % 8}" if seq > 1 else "rare", f"class {seq % 5}"
        recorded = time.time() - 29 * 86400 * (1 - seq / count)
        event = {"id": str(uuid.uuid4()), "type": "start", "camera": camera, "rule": "traffic"}
        event |= {"reason": reason, "recorded": recorded}
        return seq, *event.values(), json.dumps(event | {"kind": "crossing", "time": recorded})

    with closing(sqlite3.connect(file)) as db, db:
        columns = "seq, id, type, camera, rule, reason, recorded, body, open"
        query = f"INSERT INTO events ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)"
        db.executemany(query, map(row, range(1, count + 1)))


def events(folder):
    week = time.time() - 7 * 86400
    queries = ["events", "events?camera=rare", f"events?until={week}", "counts", f"counts?since={week}"]
    for count in (100_000, 1_000_000):
        if not (store := folder / f"events-{count}/events.sqlite").exists():
            fill(store, count)
        cv2.imwrite(str(folder / "still.png"), np.zeros((64, 64, 3), np.uint8))
        site = {"model": "ships", "cameras": {"a": {"source": "still.png"}}, "web": {"port": 8377}}
        (folder / "site.yaml").write_text(json.dumps(site | {"storage": {"path": store.parent.name}}))
        command = [*VEDETTE, "watch", folder / "site.yaml", "--stay"]
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as watcher:
            next(line for line in watcher.stderr if "http://" in line)
            time.sleep(2)
            for query in [*queries, "events.csv"]:
                start = time.perf_counter()
                requests.get(f"http://127.0.0.1:8377/api/{query}").raise_for_status()
                print(count, query, f"{1000 * (time.perf_counter() - start):.0f} ms", flush=True)
            print(count, Path(f"/proc/{watcher.pid}/status").read_text().split("VmHWM:")[1].split()[0], "KB")
            watcher.terminate()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    {"images": images, "events": events}[sys.argv[1]](Path(sys.argv[2]))
