"""Exporting a run to ONNX: score and time float and INT8, and choose between them."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from vedette.core.boxes import centres
from vedette.core.card import Card
from vedette.core.run import Run
from vedette.data.dataset import Sample, evenly_spaced
from vedette.exporting import graph
from vedette.media.picture import Picture
from vedette.metrics.evaluation import Evaluation
from vedette.nets.variants import cost
from vedette.nets.weights import read_net
from vedette.runtime.engines import Engine, open_engine
from vedette.runtime.model import Model
from vedette.runtime.preprocess import preprocess, preprocess_tile
from vedette.surveying.scores import reliable_diameter
from vedette.tasks import main_score
from vedette.tasks.scoring import Scorer
from vedette.utils.threads import cores
from vedette.utils.timing import time_interleaved

ALLOWED_LOSS = 0.01  # of mAP50-95, or of a segmenter's F1
_CALIBRATION_PIXELS, _CALIBRATION_GFLOPS = 16_000_000, 500  # these bound the time, whatever the network
_ATTEMPTS, _PATIENCE = 4, 20.0  # INT8 calibrations, and the seconds after which no further one begins


@dataclass(frozen=True)
class _Candidate:
    graph: onnx.ModelProto
    engine: Engine
    evaluation: Evaluation

    @property
    def score(self) -> float | None:
        return self.evaluation.headline[main_score(self.evaluation.task)]


def _as_good(score: float | None, reference: float | None, allowed: float) -> bool:
    return score is not None and reference is not None and reference - score < allowed


def fastest_as_good(rows: Mapping[str, Mapping[str, Any]], score: str, allowed: float = ALLOWED_LOSS) -> str:
    """The precision to deploy. Without a score to go by, that is float."""
    good = [
        name
        for name, row in rows.items()
        if name == "float" or _as_good(row[score], rows["float"][score], allowed)
    ]
    return min(good, key=lambda name: rows[name]["milliseconds"])


def network_input(sample: Sample, card: Card) -> np.ndarray:
    picture = Picture(sample.source)
    if not card.tiled:
        return preprocess(picture, card)[0]
    middle = centres(sample.xyxy[0]) if len(sample.xyxy) else np.zeros(2)
    left, top = (
        np.minimum(middle - np.divide(card.tile, 2), np.subtract(sample.size, card.tile))
        .clip(min=0)
        .astype(int)
    )
    pixels = picture.values() if card.normalises else picture.rgb()
    return preprocess_tile(pixels[top:, left:][: card.tile[1], : card.tile[0]], card)


def _calibration(train: Sequence[Sample], card: Card, gflops: float, attempt: int) -> list[np.ndarray]:
    affordable = min(
        _CALIBRATION_PIXELS / (card.size[0] * card.size[1]), _CALIBRATION_GFLOPS / max(gflops, 0.01)
    )
    count = min(128, max(4, int(affordable)))
    chosen = evenly_spaced([*train[attempt:], *train[:attempt]], count)
    return [network_input(sample, card) for sample in chosen]


def export_run(
    run: Run, train: Sequence[Sample], scorer: Scorer, precision: str, allowed: float = ALLOWED_LOSS
) -> tuple[Card, Evaluation]:
    """Writes the run's ONNX files, and returns the card and validation scores of the one to deploy."""
    started = time.monotonic()
    net, card = read_net(run.weights)
    size = cost(card)

    def measure(model: onnx.ModelProto, name: str) -> _Candidate:
        engine = graph.opened(model, card, name)
        return _Candidate(model, engine, scorer(Model(engine)))

    plain = measure(graph.to_onnx(net, card.size), "float")
    # Rounding moves a small set's score by chance too, so one poor calibration does not rule INT8 out.
    tries: list[_Candidate] = []
    for attempt in range(0 if precision == "float" else _ATTEMPTS):
        pictures = _calibration(train, card, size["gflops"], attempt)
        tries.append(measure(graph.to_int8(plain.graph, pictures, correct_bias=attempt % 2 == 0), "int8"))
        if (
            plain.score is None
            or _as_good(tries[-1].score, plain.score, allowed)
            or time.monotonic() - started > _PATIENCE
        ):
            break
    found = {"float": plain, **({"int8": max(tries, key=lambda one: one.score or 0)} if tries else {})}

    picture = network_input(train[0], card)
    times = time_interleaved(
        {name: partial(one.engine.run, picture) for name, one in found.items()}, rounds=3
    )
    rows = {
        name: {
            main_score(card.task): one.score,
            "milliseconds": round(times[name], 3),
            "megabytes": round(one.graph.ByteSize() / 1e6, 2),
        }
        for name, one in found.items()
    }
    measured = {
        **size,
        "engine": plain.engine.name,
        "cores": cores(),
        "calibrations": len(tries),
        "candidates": rows,
    }

    chosen = fastest_as_good(rows, main_score(card.task), allowed) if precision == "auto" else precision
    reliable = reliable_diameter(found[chosen].evaluation, card)

    def save(name: str, path: Path) -> Card:
        scores: dict[str, Any] = found[name].evaluation.headline | {"reliable_from_px": reliable}
        described = replace(
            card, precision=name, confidence=scores["confidence"], scores=scores, export=measured
        )
        graph.save(found[name].graph, described, path)
        return described

    if chosen == "float":
        run.float_onnx.unlink(missing_ok=True)
    else:
        save("float", run.float_onnx)
    deployed = save(chosen, run.onnx)
    open_engine(run.onnx).run(picture)  # proves the file, and leaves it compiled for the first `predict`
    return deployed, found[chosen].evaluation
