"""The end of a training: export the run, score the result and write its report."""

from collections.abc import Mapping
from typing import Any

from vedette.core.card import Card
from vedette.core.run import Run
from vedette.data.dataset import Dataset
from vedette.exporting.precision import export_run
from vedette.metrics.evaluation import Evaluation
from vedette.reports.advice import advice
from vedette.reports.html import write_report
from vedette.reports.tables import RIVALS, scores_table
from vedette.runtime.load import load
from vedette.tasks.scoring import Scorer
from vedette.training.checkpoint import read_checkpoint
from vedette.utils.progress import say
from vedette.utils.text import Table


def export_and_report(run: Run, dataset: Dataset, scorer: Scorer, precision: str) -> dict[str, Any]:
    run.require_room_to_export()
    say("Exporting, then scoring and timing the result.")
    return report_run(
        run, dataset, *export_run(run, dataset.splits.get("train") or scorer.samples, scorer, precision)
    )


def report_run(
    run: Run, dataset: Dataset, card: Card, evaluation: Evaluation, tables: Mapping[str, Table] = {}
) -> dict[str, Any]:
    """Writes an exported run's page, and returns what `train` does."""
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
    tables = {**tables, **{heading: scores_table(card.task, rows) for heading, rows in beside.items()}}
    warnings = advice(card, dataset, run.folder)
    write_report(run.report, run.folder.resolve().name, subject, evaluation, card, history, tables, warnings)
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
        "model_labelled": evaluation.model_labelled,
        "advice": warnings,
        **further,
    }
