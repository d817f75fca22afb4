"""`compare`: several networks trained alike, in one table."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vedette.core.letterbox import Size
from vedette.data.read import dataset_root
from vedette.experiments.results import Results
from vedette.utils.errors import VedetteError
from vedette.utils.extras import require_training
from vedette.utils.files import PathLike, numbered, require_outside

_MOST_SEEDS = 100


def compare(
    data: PathLike,
    *,
    models: str | Sequence[str] | None = None,
    recipe: str | None = None,
    seeds: int = 1,
    size: int | str | Size | None = None,
    minutes: float | None = None,
    epochs: int | None = None,
    set: Mapping[str, Any] | None = None,
    out: PathLike | None = None,
) -> dict[str, Any]:
    """Trains each of `models`, or each row of a paper's table, once per seed, and writes a table and a page.

    With both, `models` are trained by the recipe's protocol. `minutes` and `epochs` are those of each run.
    The same call goes on where it stopped, and one with further models or seeds adds them.
    """
    names = models.split(",") if isinstance(models, str) else models or ()
    names = list(dict.fromkeys(filter(None, map(str.strip, names))))
    if not (names or recipe):
        raise VedetteError("Give --models A,B,... or --recipe NAME. `vedette models` lists the networks.")
    if not 1 <= seeds <= _MOST_SEEDS:
        raise VedetteError(f"--seeds is how many seeds to train with, from 1 to {_MOST_SEEDS}.")
    require_training("Comparing")
    from vedette.experiments.compare import Comparison
    from vedette.training.settings import asked_for

    comparison = Comparison(data, names, recipe, asked_for(set, size=size, minutes=minutes, epochs=epochs))
    if out is None:
        folders = (Path("runs") / name for name in numbered(f"{dataset_root(Path(data)).name}-compared"))
        out = next(one for one in folders if not comparison.conflict(Results(one)))
    require_outside(Path(out), dataset_root(Path(data)))
    return comparison.run(Results(Path(out)), seeds)
