"""report.html: one page that needs nothing beside it."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from vedette.core import files
from vedette.core.card import Card
from vedette.core.detections import Detections
from vedette.core.masks import IGNORED
from vedette.core.tasks import HEADLINES
from vedette.core.text import percent
from vedette.data.dataset import Sample
from vedette.media.draw import draw_boxes, tint
from vedette.media.images import data_url, encode_image, read_preview
from vedette.metrics.evaluation import Evaluation
from vedette.metrics.plots import charts
from vedette.metrics.tables import Table

_WORST = 12
_PICTURE = (448, 448)
_LABELLED, _FOUND, _MISSED = (70, 230, 120), (255, 120, 210), (70, 160, 255)


def _draw_boxes(image: np.ndarray, sample: Sample, found: Detections) -> None:
    scale = image.shape[1] / sample.size[0]
    tags = len(found) + len(sample.xyxy) <= 16  # more would hide the objects
    labels = [found.classes[i] * tags for i in sample.class_ids]
    draw_boxes(image, sample.xyxy * scale, labels, [_LABELLED] * len(labels), below=True)
    texts = [f"{label} {score:.2f}" * tags for label, score in zip(found.labels, found.scores, strict=True)]
    draw_boxes(image, found.xyxy * scale, texts, [_FOUND] * len(texts))


def _draw_pixels(image: np.ndarray, truth: np.ndarray, found: np.ndarray) -> None:
    wrong = (found != truth) & (truth != IGNORED)
    verdicts = np.select([wrong & (found > 0), wrong, (found > 0) & ~wrong & (truth > 0)], [1, 2, 3])
    tint(image, verdicts.astype(np.uint8), [_FOUND, _MISSED, _LABELLED])


def _worst(evaluation: Evaluation) -> Iterator[dict[str, Any]]:
    totals = evaluation.mistakes.sum(axis=1)
    for index in np.argsort(-totals, kind="stable")[: min(_WORST, np.count_nonzero(totals))]:
        sample, found = evaluation.samples[index], evaluation.found(index)
        image = read_preview(sample.source, _PICTURE)
        if evaluation.task == "segment" and sample.mask:
            _draw_pixels(image, sample.mask.read(), found.mask)
        else:
            _draw_boxes(image, sample, found)
        missed, false = evaluation.mistakes[index]
        yield {
            "name": sample.path.name,
            "missed": missed,
            "false": false,
            "url": data_url("jpeg", encode_image(image)),
        }


def write_page(path: Path, template: str, **values: Any) -> None:
    pages = Environment(loader=PackageLoader("vedette.metrics"), autoescape=True, undefined=StrictUndefined)
    pages.filters["percent"] = percent
    files.write(path, pages.get_template(template).render(**values).encode(errors="replace"), files.PAGE)


def write_report(
    path: Path,
    title: str,
    subject: str,
    evaluation: Evaluation,
    card: Card | None = None,
    history: Sequence[dict[str, Any]] = (),
    beside: Mapping[str, Mapping[str, Mapping[str, Any]]] = {},
    craters: Mapping[str, Any] | None = None,
    tables: Mapping[str, Table] = {},
) -> None:
    """`subject` says what was scored on what. `beside` has further tables, each of named headline scores."""
    write_page(
        path,
        "report.html",
        title=title,
        subject=subject,
        card=card,
        masks=evaluation.task == "segment",
        headlines=HEADLINES[evaluation.task],
        beside=beside,
        craters=craters,
        tables=tables,
        scores=evaluation.summary,
        charts={name: data_url("svg+xml", svg) for name, svg in charts(evaluation, history).items()},
        classes=evaluation.classes,
        confusion=evaluation.confusion.tolist(),
        worst=list(_worst(evaluation)),
    )
