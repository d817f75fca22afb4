"""`export`: the deployable file of a run, with its own measured accuracy and speed."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from vedette.core.card import Card
from vedette.core.errors import VedetteError, unknown
from vedette.core.files import PathLike
from vedette.core.progress import say
from vedette.core.run import READY, Run, find_weights
from vedette.core.tasks import RIVALS
from vedette.data.dataset import Dataset
from vedette.metrics.evaluation import Evaluation
from vedette.metrics.scorer import Scorer, validation
from vedette.metrics.tables import Table
from vedette.workflows.extras import require_training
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
    further = {key: card.trained_on[key] for key in RIVALS if key in card.trained_on}
    rows = {f"{RIVALS[key]}, {rival['network']}": rival["scores"] for key, rival in further.items()}
    beside = {"On the same pictures": rows | {"This model": card.scores}} if rows else {}
    if "recipe" in card.trained_on and "test" in dataset.splits:  # the papers report on it
        further["test"] = Scorer(dataset.split("test"), dataset.classes, card.confidence)(
            load(run.onnx)
        ).summary
        beside["On the test split"] = {f"{further['test']['images']} images": further["test"]}
    write_report(
        run.report, run.folder.resolve().name, subject, evaluation, card, history, beside, tables=tables
    )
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


def export(run: PathLike, *, precision: str = "auto", data: PathLike | None = None) -> dict[str, Any]:
    """Writes a run's model.onnx and report again. `data` is needed only if the data set has moved."""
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
