"""`bench`: where the time goes on this machine, stage by stage and engine by engine."""

from contextlib import nullcontext, suppress
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from vedette.core.letterbox import PAD
from vedette.core.run import Run, locate
from vedette.runtime import engines
from vedette.runtime.load import load, model_file
from vedette.runtime.profiling import time_pipeline
from vedette.tasks import task_named
from vedette.utils.errors import VedetteError
from vedette.utils.files import PathLike
from vedette.utils.threads import cores
from vedette.utils.timing import time_interleaved


def bench(model: PathLike, video: PathLike | None = None) -> dict[str, Any]:
    """Latency in each engine and precision and, on a video, each stage's time and the frames per second."""
    default = load(model)
    run = Run(locate(model))
    files = [file for file in (run.onnx, run.float_onnx) if file.is_file()] or [model_file(model)]
    runners = {}
    for file, name in product(files, engines.installed()):
        with suppress(VedetteError) if default.card.foreign else nullcontext():  # not all suit each engine
            engine = load(file, engine=name).engine
            runners[f"{engine.name} {engine.card.precision}"] = engine
    blank = np.full((*default.card.size[::-1], 3), PAD, np.uint8)
    times = time_interleaved({name: partial(engine.run, blank) for name, engine in runners.items()})
    rows = [
        {"engine": engine.name, "precision": engine.card.precision, "milliseconds": round(times[name], 2)}
        for name, engine in runners.items()
    ]
    return {
        "network": default.card.network,
        "size": list(default.card.size),
        "cores": cores(),
        "default": {"engine": default.engine.name, "precision": default.card.precision},
        "engines": rows,
        **(time_pipeline(default, video, task_named(default.card.task).OUTPUT) if video else {}),
    }
