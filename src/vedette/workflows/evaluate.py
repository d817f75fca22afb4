"""`eval`: scores of a model, or of another tool's results, on a labelled split."""

from pathlib import Path
from typing import Any

from vedette.core.errors import VedetteError
from vedette.core.files import PathLike, require_outside
from vedette.core.progress import say
from vedette.data.formats.coco import read_results
from vedette.metrics.detection import evaluate
from vedette.metrics.scorer import Scorer
from vedette.runtime.model import Model
from vedette.workflows.load import load
from vedette.workflows.reading import read_and_tell, require_shared_class


def eval(
    model: PathLike | Model | None = None,
    data: PathLike | None = None,
    *,
    split: str = "val",
    predictions: PathLike | None = None,
    conf: float | None = None,
    max_detections: int = 100,
    out: PathLike | None = None,
    engine: str = "auto",
) -> dict[str, Any]:
    """Scores `model`, or the COCO results in `predictions`. With `out`, also writes `eval.html` there.

    Precision, recall and F1 are at `conf`: by default the model's working threshold, or for `predictions`
    the threshold with the best F1.
    """
    if predictions and data is None and not isinstance(model, Model):
        model, data = None, model
    if data is None or (model is None and not predictions):
        raise VedetteError("Give a model and a data set, or a data set and --predictions FILE.")
    if max_detections < 1 or not 0 <= (conf or 0) <= 1:
        raise VedetteError("--conf runs from 0 to 1, and --max-detections from 1 up.")
    loaded = None
    if model and predictions:
        say(f"Scoring {predictions}; the model is not used.")
    elif model:
        loaded = model if isinstance(model, Model) else load(model, engine=engine)
    dataset = read_and_tell(data)
    samples = dataset.split(split)
    if out is not None:
        require_outside(Path(out), dataset.root)
    if split == "val" and not dataset.own_split:
        say(
            f"The set has no val split, so the {len(samples)} images that `train` holds out are "
            "scored. `--split all` scores every image."
        )

    if loaded:
        require_shared_class(loaded.card, dataset)
        conf = loaded.card.confidence if conf is None else conf
        evaluation = Scorer(samples, dataset.classes)(loaded, conf, max_detections)
    else:
        found = read_results(Path(predictions or ""), dataset, split)
        evaluation = evaluate(samples, found, dataset.classes, conf, max_detections)

    confusion = {"labels": [*evaluation.classes, "background"], "matrix": evaluation.confusion.tolist()}
    result = {"split": split, **evaluation.summary, "confusion": confusion}
    if out is not None:
        from vedette.metrics.report import write_report  # matplotlib takes a while to load

        result["report"] = str(page := Path(out) / "eval.html")
        scored = (
            f"{loaded.card.network} ({loaded.card.precision})" if loaded else Path(predictions or "").name
        )
        write_report(
            page, dataset.root.name, f"{scored} on {split}", evaluation, loaded.card if loaded else None
        )
    return result
