"""`shrink`: a faster copy of a run, within an allowed loss of accuracy."""

import math
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vedette.core.run import Run, data_of, run_named
from vedette.utils.errors import VedetteError
from vedette.utils.extras import require_training
from vedette.utils.files import PathLike, require_empty, require_outside, unused


def shrink(
    run: PathLike,
    *,
    speedup: float = 2.0,
    max_loss: float = 2.0,
    minutes: float = 10.0,
    data: PathLike | None = None,
    set: Mapping[str, Any] | None = None,
    out: PathLike | None = None,
) -> dict[str, Any]:
    """Prunes, distils and quantises until the model is `speedup` times as fast as the run's own export.

    It may lose less than `max_loss` points of mAP50-95 or F1. If both cannot be had, the result's `reached`
    is false, and `out` holds the fastest model found within that loss. `set` holds training settings.
    """
    started = time.monotonic()
    if not (1 < speedup < math.inf and 0 < max_loss <= 100 and 0 < minutes < math.inf):
        raise VedetteError("--speedup is above 1, --max-loss from above 0 to 100, and --minutes above 0.")
    source = run_named(run)
    data = data_of(source, data)
    target = Run(Path(out) if out else unused(Path("runs") / f"{source.folder.resolve().name}-shrunk"))
    require_empty(target.folder, "shrink")
    require_outside(target.folder, Path(data))
    require_training("Shrinking")
    from vedette.experiments.shrink import Shrinking

    return Shrinking(source, data, target, max_loss / 100, {**(set or {}), "minutes": minutes}).reach(
        speedup, minutes, started
    )
