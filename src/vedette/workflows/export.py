"""`export`: the deployable file of a run, or a model for other tools, with its measured accuracy."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from vedette.core import files
from vedette.core.card import Card
from vedette.core.errors import VedetteError, unknown
from vedette.core.files import PathLike
from vedette.core.letterbox import Size
from vedette.core.progress import say
from vedette.core.run import READY, Run, find_weights
from vedette.core.text import Table
from vedette.data.dataset import Dataset
from vedette.exporting.formats import FORMATS
from vedette.metrics.evaluation import Evaluation
from vedette.metrics.scorer import Scorer, validation
from vedette.metrics.tables import RIVALS, scores_table
from vedette.runtime.model import Model
from vedette.workflows.extras import require_extra, require_training
from vedette.workflows.load import load
from vedette.workflows.reading import read_for


def export_and_report(run: Run, dataset: Dataset, scorer: Scorer, precision: str) -> dict[str, Any]:
    from vedette.exporting.choose import export_run

    run.require_room_to_export()
    say("Exporting, then scoring and timing the result.")
    return report_run(
        run, dataset, *export_run(run, dataset.splits.get("train") or scorer.samples, scorer, precision)
    )


def report_run(
    run: Run, dataset: Dataset, card: Card, evaluation: Evaluation, tables: Mapping[str, Table] = {}
) -> dict[str, Any]:
    """Writes an exported run's page, and returns what `train` does."""
    from vedette.metrics.report import write_report
    from vedette.training.checkpoint import read_checkpoint

    history = read_checkpoint(run.checkpoint)[2].history if run.checkpoint.exists() else []
    split = "val" if "val" in dataset.splits else "train (there is no val)"
    subject = f"The exported {card.network} ({card.precision}) on the {split} split of {dataset.root.name}"
    if labeller := card.trained_on.get("model_labelled"):
        subject += f", which is model-labelled {labeller}, so scores show agreement and not accuracy"
    further = {key: card.trained_on[key] for key in RIVALS if key in card.trained_on}
    rows = {f"{RIVALS[key]}, {rival['network']}": rival["scores"] for key, rival in further.items()}
    beside = {"On the same pictures": rows | {"This model": card.scores}} if rows else {}
    if "recipe" in card.trained_on and "test" in dataset.splits:  # the papers report on it
        further["test"] = Scorer(dataset.split("test"), dataset.classes, card.confidence)(
            load(run.onnx)
        ).summary
        beside["On the test split"] = {f"{further['test']['images']} images": further["test"]}
    tables = {**tables, **{heading: scores_table(card.task, rows) for heading, rows in beside.items()}}
    write_report(run.report, run.folder.resolve().name, subject, evaluation, card, history, tables)
    return {
        "run": str(run.folder),
        "model": str(run.onnx),
        "report": str(run.report),
        "network": card.network,
        "task": card.task,
        "classes": list(card.classes),
        "size": list(card.size),
        "precision": card.precision,
        "confidence": card.confidence,
        "scores": card.scores,
        "export": card.export,
        "model_labelled": bool(labeller),
        **further,
    }


def run_named(run: PathLike) -> Run:
    folder = Run((weights := find_weights(run)).parent)
    if weights != folder.weights:
        raise VedetteError(
            f"Give the run folder {folder.folder}, whose {folder.weights.name} is the one used."
        )
    return folder


def data_of(run: Run, given: PathLike | None) -> PathLike:
    data = given or run.place("data")
    if data is None or not Path(data).exists():
        place = f"is not at {data}" if data else "it does not name"
        raise VedetteError(f"This needs the model's data set, which {place}. Give it with --data.")
    return data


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


def _export_as(
    format: str, run: Run, out: PathLike | None, size: str | int | Size | None, data: PathLike | None
) -> dict[str, Any]:
    chosen = FORMATS[format]
    require_training("Exporting")
    require_extra(chosen.extra, f"--format {format}")
    from vedette.exporting.engine import ExportEngine
    from vedette.nets.engine import TorchEngine
    from vedette.nets.store import read_net
    from vedette.training.settings import parse_settings

    net, trained = read_net(run.weights)
    _require_plain_detector(trained, format)
    confidence = (load(run.onnx).card if run.onnx.exists() else trained).confidence
    card = replace(trained, size=parse_settings({"size": size}).size or trained.size, confidence=confidence)
    remembered = run.place("data")
    at_hand = data or (remembered and Path(remembered).exists())
    dataset = read_for(card, data_of(run, data)) if at_hand else None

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


def export(
    run: PathLike,
    *,
    format: str | None = None,
    out: PathLike | None = None,
    size: str | int | Size | None = None,
    precision: str = "auto",
    data: PathLike | None = None,
) -> dict[str, Any]:
    """Writes a run's model.onnx and report again or, with a `format`, a model for other tools at `out`.

    `data` is needed only if the data set has moved.
    """
    if format is not None:
        if format not in FORMATS:
            raise unknown("format", format, FORMATS)
        if precision not in ("auto", "float"):
            raise VedetteError(f"--format {format} is always float, so leave out --precision.")
        return _export_as(format, run_named(run), out, size, data)
    if out is not None or size is not None:
        raise VedetteError(f"--out and --size need a --format: {' or '.join(FORMATS)}.")
    folder = run_named(Path(run).absolute() if os.fspath(run) in READY else run)  # never the package's own
    folder.require_room_to_export()
    require_training("Exporting")
    from vedette.nets.store import read_tensors
    from vedette.training.settings import Precision

    if precision not in get_args(Precision):
        raise unknown("precision", precision, get_args(Precision))
    card = read_tensors(folder.weights)[1]
    dataset = read_for(card, data_of(folder, data))
    return export_and_report(folder, dataset, validation(dataset, card.trained_on["settings"]), precision)
