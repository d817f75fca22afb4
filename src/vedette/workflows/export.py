"""`export`: the deployable file of a run, with its own measured accuracy and speed."""

import json
import os
from pathlib import Path
from typing import Any

from vedette.core import files
from vedette.core.card import Card
from vedette.core.errors import VedetteError, unknown
from vedette.core.files import PathLike
from vedette.core.progress import say
from vedette.core.run import Run, find_weights
from vedette.data.dataset import Dataset, spread
from vedette.metrics.scorer import Scorer
from vedette.workflows.extras import require_training
from vedette.workflows.reading import read_and_tell, require_shared_class


def validation(dataset: Dataset, card: Card) -> Scorer:
    """What training and export score on. A set too small to split can only be scored on itself."""
    samples = dataset.splits.get("val") or dataset.split("train")
    return Scorer(spread(samples, card.trained_on["settings"]["val_images"]), dataset.classes, keep=True)


def note_data(run: Run, data: PathLike) -> None:
    """Remembers where the data is. The card gets only its name, since models travel."""
    files.write(run.notes, json.dumps({"format": 1, "data": os.fspath(Path(data).absolute())}).encode())


def export_and_report(run: Run, dataset: Dataset, scorer: Scorer, precision: str) -> dict[str, Any]:
    from vedette.exporting.choose import export_run
    from vedette.metrics.report import write_report
    from vedette.training.checkpoint import read_checkpoint

    say("Exporting, then scoring and timing the result.")
    card, evaluation = export_run(run, dataset.splits.get("train") or scorer.samples, scorer, precision)
    history = read_checkpoint(run.checkpoint)[2].history if run.checkpoint.exists() else []
    split = "val" if "val" in dataset.splits else "train (there is no val)"
    subject = f"The exported {card.network} ({card.precision}) on the {split} split of {dataset.root.name}"
    write_report(run.report, run.folder.resolve().name, subject, evaluation, card, history)
    return {
        "run": str(run.folder),
        "model": str(run.onnx),
        "report": str(run.report),
        "network": card.network,
        "classes": list(card.classes),
        "size": list(card.size),
        "precision": card.precision,
        "confidence": card.confidence,
        "scores": card.scores,
        "export": card.export,
    }


def export(run: PathLike, *, precision: str = "auto", data: PathLike | None = None) -> dict[str, Any]:
    """Writes a run's model.onnx and report again. `data` is needed only if the data set has moved."""
    weights = find_weights(run)
    folder = Run(weights.parent)
    if weights != folder.weights:
        raise VedetteError(f"Give the run folder {folder.folder}: export takes its {folder.weights.name}.")
    require_training("Exporting")
    from vedette.exporting.choose import PRECISIONS
    from vedette.nets.store import read_tensors

    if precision not in PRECISIONS:
        raise unknown("precision", precision, PRECISIONS)
    if data is None and folder.notes.exists():
        data = json.loads(folder.notes.read_bytes())["data"]
    if data is None or not Path(data).exists():
        raise VedetteError(
            f"Export scores the model on its data, which is not at {data}. Give it with --data."
        )
    dataset = read_and_tell(data)
    card = read_tensors(weights)[1]
    require_shared_class(card, dataset)
    return export_and_report(folder, dataset, validation(dataset, card), precision)
