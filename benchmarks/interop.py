"""Ultralytics' models in Vedette, and Vedette's in Ultralytics, OpenCV and ncnn.

python benchmarks/interop.py in WORK DATA            mAP50-95 of a YOLO11n and a YOLO26n, here and there
python benchmarks/interop.py speed WORK DATA VIDEO   frames per second with the same two files
python benchmarks/interop.py out WORK DATA [RUN]     mAP50-95 of the exports of RUN, by default `ships`
python benchmarks/interop.py networks                each detector's exports against torch, untrained

DATA is a YOLO set with a data.yaml. Ultralytics trains the two models on it, unless WORK already holds them.
"""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from common import peer

import vedette

NETWORKS, EPOCHS, ROUNDS = ("yolo11n", "yolo26n"), 5, 3


def ultralytics(*arguments):
    return json.loads(peer(*arguments, script="peer_interop.py").output.splitlines()[-1])


def copied(work, data):
    """The data.yaml of a copy, since Ultralytics writes caches beside the labels."""
    if not (copy := Path(work, Path(data).resolve().name).absolute()).exists():
        shutil.copytree(data, copy)
    return copy / "data.yaml"


def trained(work, data):
    for network in NETWORKS:
        if not (file := Path(work, f"trained-{network}.onnx").absolute()).exists():
            ultralytics("train", network, copied(work, data), file, EPOCHS)
        yield file


def models_in(work, data):
    for file in trained(work, data):
        theirs = 100 * ultralytics("val", file, copied(work, data))
        ours = 100 * vedette.eval(file, data)["map50_95"]
        print(f"{file.name}: Vedette {ours:.2f}, Ultralytics {theirs:.2f}, difference {ours - theirs:+.2f}")


def frames_per_second(file, video):
    """As the peer's: from opening the video to its last boxes, with the engine already warm."""
    model = vedette.load(file)
    vedette.predict(model, *[np.zeros((1080, 1920, 3), np.uint8)] * 2)
    start = time.perf_counter()
    return len(vedette.predict(model, video)) / (time.perf_counter() - start)


def speed(work, data, video):
    for file in trained(work, data):
        rounds = [(frames_per_second(file, video), ultralytics("video", file, video)) for _ in range(ROUNDS)]
        ours, theirs = map(median, zip(*rounds, strict=True))
        ratios = [one / other for one, other in rounds]
        print(
            f"{file.name}: Vedette {ours:.1f} frames/s, Ultralytics {theirs:.1f}: {median(ratios):.2f}x "
            f"({min(ratios):.2f} to {max(ratios):.2f} in {ROUNDS} rounds)"
        )


def models_out(work, data, run="ships"):
    """Ultralytics scores with its own NMS threshold and its own mAP code."""
    description = copied(work, data)
    with tempfile.TemporaryDirectory() as scratch:  # made afresh, as an old export would hide a change
        onnx, ncnn = Path(scratch, "model.onnx"), Path(scratch, "model_ncnn_model")
        as_yolo = vedette.export(run, format="yolo", out=onnx, data=data)
        as_ncnn = vedette.export(run, format="ncnn", out=ncnn, data=data)
        reference = as_yolo["float_scores"]["map50_95"]
        scores = {
            "float model in Vedette": reference,
            "yolo in OpenCV": as_yolo["scores"]["map50_95"],
            "yolo in Ultralytics": ultralytics("val", onnx, description),
            "ncnn in ncnn": as_ncnn["scores"]["map50_95"],
            "ncnn in Ultralytics": ultralytics("val", ncnn, description),
        }
    for name, score in scores.items():
        print(f"{name:24} {100 * score:6.2f} {100 * (score - reference):+6.2f}")


def networks():
    import torch

    from vedette.exporting.formats import FORMATS
    from vedette.exporting.yolo import WithDecoding
    from vedette.nets.variants import VARIANTS, build, new_card

    for name in (name for name, variant in VARIANTS.items() if variant.task == "detect"):
        torch.manual_seed(0)
        net = build(card := new_card(name, ("a", "b"), (96, 64)))
        pictures = torch.randint(256, (9, 64, 96, 3), dtype=torch.uint8)
        for layer in net.modules():
            layer.momentum = 1  # with untouched batch norms, the picture would hardly reach the output
        with torch.no_grad():
            net.train()(pictures[1:])
            expected = WithDecoding(net.eval(), card)(pictures[:1])[0].numpy()
        planes = (pictures[0].permute(2, 0, 1) / 255).contiguous().numpy()
        for format, row in FORMATS.items():
            error = abs(row.converter.load(row.converter.convert(net, card, Path("out")))(planes) - expected)
            print(f"{name:22} {format}: boxes within {error[:4].max():.3f} px, scores {error[4:].max():.5f}")


if __name__ == "__main__":
    {"in": models_in, "speed": speed, "out": models_out, "networks": networks}[sys.argv[1]](*sys.argv[2:])
