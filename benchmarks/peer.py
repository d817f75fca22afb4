"""The Ultralytics side of the benchmarks. `common.peer` runs it offline, in an environment of its own."""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np
import torch
from ultralytics import YOLO
from ultralytics.nn.tasks import DetectionModel

NETWORKS = ("yolo26n", "yolo11n")


def export(folder, width, height, classes, images):
    """Untrained networks: weights do not change a network's speed, and these give NMS nothing to do."""
    os.chdir(folder)
    names = [str(index) for index in range(int(classes))]
    Path("data.yaml").write_text(json.dumps({"train": images, "val": images, "names": names}))
    for name in NETWORKS:
        model = YOLO(f"{name}.yaml")
        model.model = DetectionModel(f"{name}.yaml", nc=len(names), verbose=False)
        model.model.args, model.model.task = {}, "detect"
        model.ckpt = {"model": model.model}
        model.save(f"{name}.pt")
        size = {"imgsz": (int(height), int(width))}
        YOLO(f"{name}.pt").export(format="onnx", **size)
        YOLO(f"{name}.pt").export(format="openvino", **size)
        YOLO(f"{name}.pt").export(format="openvino", quantize=8, data="data.yaml", **size)


def video(model, source, width, height):
    """Prints frames per second from opening the file to its last boxes, with the engine already warm."""
    network = YOLO(model, task="detect")
    settings = {"verbose": False, "imgsz": (int(height), int(width))}
    network.predict(np.zeros((1080, 1920, 3), np.uint8), **settings)
    start = time.perf_counter()
    frames = sum(1 for _ in network.predict(source, stream=True, **settings))
    print(frames / (time.perf_counter() - start))


def image(model, source, width, height):
    YOLO(model, task="detect").predict(source, verbose=False, imgsz=(int(height), int(width)))


def train(folder, start, coco, minutes):
    """Trains on the YOLO copy in `folder`, and writes results for the images of the COCO file."""
    os.chdir(folder)
    network = YOLO(start)
    # Tuned for a short run: no gradient accumulation, little warm-up, no mosaic, and both cores.
    network.add_callback("on_train_start", lambda _: torch.set_num_threads(len(os.sched_getaffinity(0))))
    network.train(
        data=str(Path("data.yaml").resolve()), time=float(minutes) / 60, imgsz=416, batch=8, nbs=8,
        warmup_epochs=0.3, mosaic=0.0, cache="ram", plots=False, project=str(Path.cwd()),
    )  # fmt: skip
    results = []
    for record in json.loads(Path(coco).read_text())["images"]:
        (found,) = network.predict(Path(coco).parent / record["file_name"], conf=0.001, verbose=False)
        results += [
            {
                "image_id": record["id"],
                "category_id": int(index) + 1,
                "bbox": [x1, y1, x2 - x1, y2 - y1],
                "score": score,
            }
            for x1, y1, x2, y2, score, index in found.boxes.data.tolist()
        ]
    Path("results.json").write_text(json.dumps(results))


if __name__ == "__main__":
    {"export": export, "video": video, "image": image, "train": train}[sys.argv[1]](*sys.argv[2:])
