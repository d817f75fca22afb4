"""The Ultralytics side of interop.py. `common.peer` runs it offline, in an environment of its own.

Each command prints its result as JSON on the last line. `samples FOLDER DATA_YAML` is for checking by hand
that Vedette opens or refuses each kind of export.
"""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from ultralytics import YOLO
from ultralytics.nn.tasks import guess_model_task

# A file's name, then its network and export options.
SAMPLES = {
    "yolo11n": ("yolo11n", {}),
    "yolo26n-end2end": ("yolo26n", {"nms": False}),
    "yolo11n-dynamic": ("yolo11n", {"dynamic": True}),
    "yolo11n-half": ("yolo11n", {"quantize": 16}),
    "yolo11n-nms": ("yolo11n", {"nms": True}),
    "yolov5nu": ("yolov5n", {}),
    "yolo11n-pose": ("yolo11n-pose", {}),
    "yolo11n-seg": ("yolo11n-seg", {}),
    "yolo11n-obb": ("yolo11n-obb", {}),
    "yolo11n-cls": ("yolo11n-cls", {}),
    "yolo11n-int8": ("yolo11n", {"quantize": 8, "fraction": 0.03}),
}


def samples(folder, data):
    """Untrained files of each kind that Ultralytics exports, with three classes."""
    for name, (network, options) in SAMPLES.items():
        if (weights := Path(folder) / f"{name}.pt").with_suffix(".onnx").exists():
            continue
        model = YOLO(f"{network}.yaml")
        task = guess_model_task(model.model)
        model.model = type(model.model)(f"{network}.yaml", nc=3, verbose=False)
        model.model.args, model.model.task = {}, task
        model.model.names = dict(enumerate(["person", "fishing boat", "pilot's launch"]))
        model.ckpt = {"model": model.model}
        model.save(weights)
        calibration = {"data": data} if options.get("quantize") == 8 else {}
        Path(YOLO(weights).export(format="onnx", imgsz=320, **options, **calibration)).replace(
            weights.with_suffix(".onnx")
        )
    return list(SAMPLES)


def train(network, data, out, epochs):
    """From random weights. Tuned for a short run: no gradient accumulation, little warm-up, no mosaic."""
    with tempfile.TemporaryDirectory() as scratch:
        model = YOLO(f"{network}.yaml")
        model.train(
            data=data, epochs=int(epochs), imgsz=256, batch=8, nbs=8, optimizer="AdamW", lr0=0.002,
            warmup_epochs=0.3, warmup_bias_lr=0.0, mosaic=0.0, scale=0.2, cache="ram", val=False,
            plots=False, project=scratch,
        )  # fmt: skip
        weights = shutil.copy(model.trainer.last, Path(out).with_suffix(".pt"))
    end_to_end = {"nms": False} if network == "yolo26n" else {}
    return YOLO(weights).export(format="onnx", imgsz=256, **end_to_end)


def val(model, data):
    """mAP50-95 by Ultralytics' own validation, with its defaults."""
    with tempfile.TemporaryDirectory() as scratch:
        return YOLO(model).val(data=data, plots=False, project=scratch).box.map


def video(model, source):
    """Frames per second from opening the file to its last boxes, with the engine already warm."""
    network = YOLO(model)
    network.predict(np.zeros((1080, 1920, 3), np.uint8), verbose=False)
    start = time.perf_counter()
    frames = sum(1 for _ in network.predict(source, stream=True, verbose=False))
    return frames / (time.perf_counter() - start)


if __name__ == "__main__":
    torch.manual_seed(0)
    command = {"samples": samples, "train": train, "val": val, "video": video}[sys.argv[1]]
    print(f"\n{json.dumps(command(*sys.argv[2:]))}")
