"""`eval`: scores of a model, or of another tool's results, on a labelled split."""

from pathlib import Path
from typing import Any

from vedette.data.formats.coco import read_results
from vedette.data.load import load_dataset, load_dataset_for
from vedette.metrics.detection import evaluate
from vedette.reports.tables import scores_table
from vedette.runtime.load import load
from vedette.runtime.model import Model
from vedette.surveying.scores import crater_table, score_craters
from vedette.tasks.scoring import Scorer
from vedette.utils.errors import VedetteError
from vedette.utils.files import PAGE, PathLike, require_outside, require_replaceable
from vedette.utils.progress import say

_REPORT = "eval.html"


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
    dataset = load_dataset_for(loaded.card, data, split) if loaded else load_dataset(data, "detect", split)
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
    result["model_labelled"], tables = evaluation.model_labelled, {}
    if craters or (craters is None and any("crater" in name.casefold() for name in dataset.classes)):
        result["craters"] = score_craters(evaluation, data, split)
        tables["Craters one by one, at IoU 0.5, with median errors"] = crater_table(result["craters"])
    if robustness and loaded:
        rows = {"unaltered": evaluation.headline} | scorer.altered(loaded, max_detections)
        result["robustness"] = rows
        tables["Robustness under simulated conditions"] = scores_table(evaluation.task, rows)
    if out is not None:
        from vedette.reports.html import write_report  # matplotlib takes a while to load

        result["report"] = str(page := Path(out) / _REPORT)
        scored = (
            f"{loaded.card.network} ({loaded.card.precision})" if loaded else Path(predictions or "").name
        )
        card = loaded.card if loaded else None
        write_report(page, dataset.root.name, f"{scored} on {split}", evaluation, card, tables=tables)
    return result
