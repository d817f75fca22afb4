"""`bench`: where the time goes on this machine, stage by stage and engine by engine."""

import statistics
import time
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from functools import partial
from itertools import islice, product
from typing import Any

import numpy as np

from vedette.core.errors import VedetteError
from vedette.core.files import PathLike
from vedette.core.letterbox import PAD
from vedette.core.run import Run, locate
from vedette.core.threads import cores
from vedette.runtime import engines
from vedette.runtime.decoders import decode
from vedette.runtime.model import Model
from vedette.runtime.preprocess import preprocess
from vedette.runtime.sources import Item, expand, pictures
from vedette.runtime.timing import race
from vedette.tasks import task_named
from vedette.workflows.load import load, model_file

_FRAMES = 400


def _stop(error: VedetteError) -> None:
    raise error


def _decoding(items: Iterator[Item]) -> float:
    """Mean milliseconds per frame, with nothing else running."""
    start = time.perf_counter()
    count = sum(1 for item in islice(items, _FRAMES) if item.picture.size)
    return (time.perf_counter() - start) * 1000 / count


def _later_stages(model: Model, items: Iterator[Item]) -> dict[str, float]:
    """Median milliseconds of each stage after decoding."""
    card, rows = model.card, []
    for item in islice(items, _FRAMES // 4):
        item.picture.size  # noqa: B018 (it decodes a still)
        marks = [time.perf_counter()]
        image, placement = preprocess(item.picture, card)
        marks.append(time.perf_counter())
        output = model.engine.run(image, shared=True)
        marks.append(time.perf_counter())
        decode(output, card, placement, card.confidence)
        rows.append(np.diff([*marks, time.perf_counter()]) * 1000)
    names = "resize", "network", task_named(card.task).OUTPUT
    return dict(zip(names, map(statistics.median, zip(*rows, strict=True)), strict=True))


def _pipeline(model: Model, source: PathLike) -> dict[str, Any]:
    feed = partial(pictures, expand([source]), model.card, _stop, threads=1)
    stages = {"decode": _decoding(feed()), **_later_stages(model, feed())}
    start = time.perf_counter()
    frames = sum(1 for _ in islice(model.stream(source), _FRAMES))
    return {
        "frames": frames,
        "frames_per_second": round(frames / (time.perf_counter() - start), 1),
        "stages": {name: round(float(milliseconds), 2) for name, milliseconds in stages.items()},
    }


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
    times = race({name: partial(engine.run, blank) for name, engine in runners.items()})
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
        **(_pipeline(default, video) if video else {}),
    }
