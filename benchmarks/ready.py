"""Trains a ready model, writes its credit, scores and limits into its card, and puts it in the package.

A RUN that already holds a model.onnx, such as a ready model's own folder, is only scored again.

python benchmarks/drawn_craters.py drawn-craters
python benchmarks/ready.py craters RUN craters-wac drawn-craters
python benchmarks/ready.py ships RUN ship-types shore-cams
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx

import vedette
from vedette.core.run import READY_FOLDER, Run
from vedette.data.read import read_dataset
from vedette.exporting import graph
from vedette.exporting.precision import export_run
from vedette.metrics.detection import evaluate
from vedette.nets.weights import read_net, read_tensors, write_tensors
from vedette.runtime.decoders import SCORING_CONFIDENCE
from vedette.tasks.scoring import Scorer
from vedette.training.pipeline import fit_run
from vedette.watching.rules.base import distinct

# The sun mostly stands east or west, and mosaics differ in contrast.
FROM_ABOVE = {
    "tile": True,
    "zoom": 4 / 3,
    "vertical_flip": 0.5,
    "transpose": 0.1,
    "contrast": 0.8,
    "scale": 0.4,
}
# Validating tile by tile is slow, so the fine-tune barely does, and its last weights are the ones kept.
NORMALISING = {"normalise": True, "degrade": 0.05, "colour": 0.5, "scale": 0.3, "lr": 0.002, "val_images": 8}
CREDITS = {
    "craters": "Trained on craters-wac, by Roboflow user sdsu-mechatronics, CC BY 4.0; images NASA/GSFC/ASU. "
    "Also on simulated terrain.",
    "ships": "Trained on ship-types, by Roboflow user convert-g59qi, CC BY 4.0.",
}


def vessel_ap50(model, data):
    """Every class of the model counts as a vessel."""
    dataset, samples, found = read_dataset(data), [], []
    for sample in dataset.split("val"):
        own = sample.class_ids == dataset.classes.index("vessel")
        samples.append(
            replace(
                sample,
                xyxy=sample.xyxy[own],
                class_ids=sample.class_ids[own] * 0,
                crowd=sample.crowd[own],
                areas=sample.areas[own],
            )
        )
        seen = distinct(model.predict(sample.path, SCORING_CONFIDENCE))
        found.append(replace(seen, class_ids=np.zeros_like(seen.class_ids)))
    return evaluate(samples, found, ("vessel",)).summary["map50"]


def findings(name, run, data, shore):
    """Further scores, and where the model should not be trusted."""
    if name == "craters":
        f1 = vedette.eval(run, data)["craters"]["f1"]
        return {"crater_f1": f1}, (
            "It learned from LROC WAC tiles at 100 m per pixel within 45° of the equator, where its "
            f"per-crater F1 is {100 * f1:.1f} from 10 pixels up. It misses worn craters, most smaller "
            "ones, and most flat-floored ones wider than those tiles' 42 km. Beyond those it has been "
            "measured only on two pictures of Mars, and not in polar lighting or on elevation models. Do not "
            "certify a landing site with it."
        )
    whole, tiled = (vessel_ap50(vedette.load(run, tile=tile), shore) for tile in (False, True))
    return {"shore_vessel_ap50": whole, "shore_vessel_ap50_tiled": tiled}, (
        "It learned from close-ups of five kinds of ship, with no empty water, so it takes other boats and "
        "buildings for those. It does not suit shore cameras: its AP50 on their vessels is "
        f"{100 * whole:.1f}, or {100 * tiled:.1f} with --tile. Fine-tune it on your own camera's pictures."
    )


def train_craters(run, data, drawn):
    first = {"model": "scout-s", "size": 512, "epochs": 26, "set": FROM_ABOVE}
    if not run.checkpoint.exists():
        vedette.train(data, **first, out=run.folder / "first", resume=True)
    start = None if run.checkpoint.exists() else str(run.folder / "first")
    dataset = fit_run(
        run, data, [drawn], start, None, NORMALISING | {"epochs": 12}, None, time.monotonic()
    ).dataset
    net, card = read_net(run.checkpoint)
    write_tensors(run.weights, net.state_dict(), card)
    export_run(run, dataset.split("train"), Scorer(dataset.split("val"), dataset.classes), "int8")


def main(name, run, data, other):
    source, target = Run(Path(run)), Run(READY_FOLDER / name)
    if not source.onnx.exists() and name == "craters":
        train_craters(source, data, other)
    elif not source.onnx.exists():
        vedette.train(data, model="scout-n", minutes=5, out=run, resume=True)
    dataset, card = read_dataset(data), (model := vedette.load(run)).card
    headline = Scorer(dataset.split("val"), dataset.classes, card.confidence)(model).headline
    scores, limits = findings(name, run, data, other)
    card = replace(
        card,
        scores=card.scores | headline | scores,
        trained_on=card.trained_on | {"credit": CREDITS[name], "limits": limits},
    )
    graph.save(onnx.load(source.onnx), card, target.onnx)
    # Only fine-tuning reads these, so half precision will do, and keeps the package small.
    weights = {
        name: value.half() if value.ndim == 4 and "stem" not in name else value
        for name, value in read_tensors(source.weights)[0].items()
    }
    write_tensors(target.weights, weights, replace(card, precision="float", export={}))
    print(card.scores, card.export, limits, sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 5 else sys.exit(__doc__)
