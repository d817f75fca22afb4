"""Exporting a detector in another tool's format, and scoring the result."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from vedette.core.card import Card
from vedette.core.letterbox import Size
from vedette.core.run import Run, data_of
from vedette.data.load import load_dataset_for
from vedette.exporting.formats import FORMATS
from vedette.runtime.load import load
from vedette.runtime.model import Model
from vedette.tasks.scoring import validation
from vedette.utils import files
from vedette.utils.errors import VedetteError
from vedette.utils.extras import require_extra, require_training
from vedette.utils.files import PathLike
from vedette.utils.progress import say


def _require_plain_detector(card: Card, format: str) -> None:
    """Other tools fit a whole picture to the input, and expect boxes."""
    if card.task != "detect":
        fault = "is a segmenter, and the format holds only boxes"
    elif card.normalises:
        fault = "needs each picture's local contrast normalised first, which other tools do not do"
    elif card.tiled:
        fault = "sees a picture tile by tile, whereas other tools would shrink it to one tile"
    else:
        return
    raise VedetteError(
        f"This model cannot be exported as {format}: it {fault}. Run it with `vedette predict`."
    )


def export_as(
    format: str, run: Run, out: PathLike | None, size: str | int | Size | None, data: PathLike | None
) -> dict[str, Any]:
    chosen = FORMATS[format]
    require_training("Exporting")
    require_extra(chosen.extra, f"--format {format}")
    from vedette.exporting.engine import ExportEngine
    from vedette.nets.engine import TorchEngine
    from vedette.nets.weights import read_net
    from vedette.training.settings import parse_settings

    net, trained = read_net(run.weights)
    _require_plain_detector(trained, format)
    confidence = (load(run.onnx).card if run.onnx.exists() else trained).confidence
    card = replace(trained, size=parse_settings({"size": size}).size or trained.size, confidence=confidence)
    remembered = run.place("data")
    at_hand = data or (remembered and Path(remembered).exists())
    dataset = load_dataset_for(card, data_of(run, data)) if at_hand else None

    path = Path(out or f"{run.folder.resolve().name}{chosen.ending}")
    contents = chosen.converter.convert(net, card, path)
    for file, content in contents.items():
        if os.path.lexists(file) and not files.holds(file, content):  # even a run's own model.onnx
            raise VedetteError(
                f"{file} already exists, so it is kept. Move it away, or choose another --out."
            )
    exported = Model(ExportEngine(chosen.converter.load(contents), card))
    scores = float_scores = None
    if dataset:
        settings = card.trained_on["settings"] | {"confidence": confidence}
        # A scorer each, as it keeps the pictures the way its first model resized them.
        float_scores = validation(dataset, settings)(Model(TorchEngine(net, trained))).headline
        scores = validation(dataset, settings)(exported).headline
    else:
        exported.predict(np.zeros((64, 64, 3), np.uint8))  # proves that it runs
        say("The export was not scored, as the model's data set is not at hand. Give one with --data.")
    for file, content in contents.items():
        files.write(file, content)
    if not path.name.endswith(chosen.ending):
        say(f"Ultralytics recognises this format only by a name that ends with {chosen.ending}.")
    return {
        "model": str(path),
        "format": format,
        "engine": chosen.engine,
        "network": card.network,
        "task": card.task,
        "classes": list(card.classes),
        "size": list(card.size),
        "confidence": confidence,
        "scores": scores,
        "float_scores": float_scores,
    }
