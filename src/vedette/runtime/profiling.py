"""Timing each stage from a video to its predictions."""

import statistics
import time
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from vedette.runtime.decoders import decode
from vedette.runtime.model import Model
from vedette.runtime.preprocess import preprocess
from vedette.runtime.sources import Item, expand, pictures
from vedette.utils.errors import VedetteError
from vedette.utils.files import PathLike

_FRAMES = 400


def _stop(error: VedetteError) -> None:
    raise error


def _decoding(items: Iterator[Item]) -> float:
    """Mean milliseconds per frame, with nothing else running."""
    start = time.perf_counter()
    count = sum(1 for item in islice(items, _FRAMES) if item.picture.size)
    return (time.perf_counter() - start) * 1000 / count


def _later_stages(model: Model, items: Iterator[Item], output_name: str) -> dict[str, float]:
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
    names = "resize", "network", output_name
    return dict(zip(names, map(statistics.median, zip(*rows, strict=True)), strict=True))


def time_pipeline(model: Model, source: PathLike, output_name: str) -> dict[str, Any]:
    """`output_name` is what to call the last stage."""
    feed = partial(pictures, expand([source]), model.card, _stop, threads=1)
    stages = {"decode": _decoding(feed()), **_later_stages(model, feed(), output_name)}
    start = time.perf_counter()
    frames = sum(1 for _ in islice(model.stream(source), _FRAMES))
    return {
        "frames": frames,
        "frames_per_second": round(frames / (time.perf_counter() - start), 1),
        "stages": {name: round(float(milliseconds), 2) for name, milliseconds in stages.items()},
    }
