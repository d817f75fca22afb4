"""`export`: the deployable file of a run, or a model for other tools, with its measured accuracy."""

import os
from pathlib import Path
from typing import Any, get_args

from vedette.core.letterbox import Size
from vedette.core.run import READY, data_of, run_named
from vedette.data.load import load_dataset_for
from vedette.exporting.convert import export_as
from vedette.exporting.formats import FORMATS
from vedette.tasks.scoring import validation
from vedette.utils.errors import VedetteError, unknown
from vedette.utils.extras import require_training
from vedette.utils.files import PathLike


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
        return export_as(format, run_named(run), out, size, data)
    if out is not None or size is not None:
        raise VedetteError(f"--out and --size need a --format: {' or '.join(FORMATS)}.")
    folder = run_named(Path(run).absolute() if os.fspath(run) in READY else run)  # never the package's own
    folder.require_room_to_export()
    require_training("Exporting")
    from vedette.exporting.finish import export_and_report
    from vedette.nets.weights import read_tensors
    from vedette.training.settings import Precision

    if precision not in get_args(Precision):
        raise unknown("precision", precision, get_args(Precision))
    card = read_tensors(folder.weights)[1]
    dataset = load_dataset_for(card, data_of(folder, data))
    return export_and_report(folder, dataset, validation(dataset, card.trained_on["settings"]), precision)
