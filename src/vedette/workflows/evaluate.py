"""`eval`: scores of a model, or of another tool's results, on a labelled split."""

from pathlib import Path
from typing import Any

import numpy as np

from vedette.core.errors import VedetteError
from vedette.core.files import PAGE, PathLike, require_outside, require_replaceable
from vedette.core.progress import say
from vedette.core.threads import cores, overlap
from vedette.data.formats.coco import read_results
from vedette.data.read import read_dataset
from vedette.metrics.craters import CraterScores, crater_table
from vedette.metrics.detection import evaluate
from vedette.metrics.evaluation import Evaluation
from vedette.metrics.scorer import Scorer
from vedette.metrics.tables import scores_table
from vedette.runtime import circles
from vedette.runtime.model import Model
from vedette.tasks import task_named
from vedette.workflows.load import load
from vedette.workflows.reading import read_and_tell, read_for

_REPORT = "eval.html"


def _one_by_one(evaluation: Evaluation, data: PathLike, split: str) -> dict[str, Any]:
    """Craters that touch are one region in a mask, so a set's boxes are the truth wherever it has them."""
    boxed = (
        {one.path: one for one in read_dataset(data, "detect", only=split).samples}
        if task_named(evaluation.task).DENSE
        else {}
    )

    def boxes(index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sample = boxed.get(evaluation.samples[index].path, evaluation.samples[index])
        return sample.xyxy, sample.crowd, circles.craters(evaluation.found(index)).xyxy

    return CraterScores(overlap(boxes, range(len(evaluation.samples)), cores())).summary


def eval(
    model: PathLike | Model | None = None,
    data: PathLike | None = None,
    *,
    split: str = "val",
    predictions: PathLike | None = None,
    conf: float | None = None,
    max_detections: int = 100,
    robustness: bool = False,
    craters: bool | None = None,
    tile: bool | None = None,
    out: PathLike | None = None,
    engine: str = "auto",
) -> dict[str, Any]:
    """Scores `model`, or the COCO results in `predictions`. With `out`, also writes `eval.html` there.

    Precision, recall and F1 are at `conf`: by default the model's working threshold, or for `predictions`
    the threshold with the best F1. `robustness` scores the model again under simulated conditions.
    `craters` adds scores by diameter, which a class named like that gets anyway.
    """
    if predictions and data is None and not isinstance(model, Model):
        model, data = None, model
    if data is None or (model is None and not predictions):
        raise VedetteError("Give a model and a data set, or a data set and --predictions FILE.")
    if max_detections < 1 or not 0 <= (conf or 0) <= 1:
        raise VedetteError("--conf runs from 0 to 1, and --max-detections from 1 up.")
    if out is not None:
        require_replaceable(Path(out) / _REPORT, PAGE)
    loaded = None
    if model and predictions:
        say(f"Scoring {predictions}; the model is not used.")
    elif model:
        loaded = (model if isinstance(model, Model) else load(model, engine=engine)).tiling(tile)
    if robustness and not loaded:
        raise VedetteError(
            "--robustness runs a model on altered pictures, so it cannot go with --predictions."
        )
    dataset = read_for(loaded.card, data, split) if loaded else read_and_tell(data, "detect", split)
    samples = dataset.split(split)
    if out is not None:
        require_outside(Path(out), dataset.root)
    if split == "val" and not dataset.own_split:
        say(
            f"The set has no val split, so the {len(samples)} images that `train` holds out are "
            "scored. `--split all` scores every image."
        )

    if loaded:
        conf = loaded.card.confidence if conf is None else conf
        evaluation = (scorer := Scorer(samples, dataset.classes, conf))(loaded, max_detections)
    else:
        found = read_results(Path(predictions or ""), dataset, split)
        evaluation = evaluate(samples, found, dataset.classes, conf, max_detections)

    confusion = {"labels": [*evaluation.classes, "background"], "matrix": evaluation.confusion.tolist()}
    result = {"task": evaluation.task, "split": split, **evaluation.summary, "confusion": confusion}
    tables = {}
    if craters or (craters is None and any("crater" in name.casefold() for name in dataset.classes)):
        result["craters"] = _one_by_one(evaluation, data, split)
        tables["Craters one by one, at IoU 0.5, with median errors"] = crater_table(result["craters"])
    if robustness and loaded:
        rows = {"unaltered": evaluation.headline} | scorer.altered(loaded, max_detections)
        result["robustness"] = rows
        tables["Robustness under simulated conditions"] = scores_table(evaluation.task, rows)
    if out is not None:
        from vedette.metrics.report import write_report  # matplotlib takes a while to load

        result["report"] = str(page := Path(out) / _REPORT)
        scored = (
            f"{loaded.card.network} ({loaded.card.precision})" if loaded else Path(predictions or "").name
        )
        card = loaded.card if loaded else None
        write_report(page, dataset.root.name, f"{scored} on {split}", evaluation, card, tables=tables)
    return result
