"""report.html: one page that needs nothing beside it."""

import base64
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from vedette.core import files
from vedette.core.card import Card
from vedette.core.text import percent
from vedette.media.draw import draw_boxes
from vedette.media.images import encode_image, read_preview
from vedette.metrics.detection import Evaluation
from vedette.metrics.plots import charts

_WORST = 12
_PICTURE = (448, 448)
_LABELLED, _FOUND = (70, 230, 120), (255, 120, 210)


def _data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _worst(evaluation: Evaluation) -> Iterator[dict[str, Any]]:
    totals = evaluation.mistakes.sum(axis=1)
    for index in np.argsort(-totals, kind="stable")[: min(_WORST, np.count_nonzero(totals))]:
        sample, found = evaluation.samples[index], evaluation.found[index]
        found = found[found.scores >= evaluation.summary["confidence"]]
        image = read_preview(sample.source, _PICTURE)
        scale = image.shape[1] / sample.size[0]
        tags = len(found) + len(sample.xyxy) <= 16  # more would hide the objects
        labels = [evaluation.classes[i] * tags for i in sample.class_ids]
        draw_boxes(image, sample.xyxy * scale, labels, [_LABELLED] * len(labels), below=True)
        texts = [
            f"{label} {score:.2f}" * tags for label, score in zip(found.labels, found.scores, strict=True)
        ]
        draw_boxes(image, found.xyxy * scale, texts, [_FOUND] * len(texts))
        missed, false = evaluation.mistakes[index]
        yield {
            "name": sample.path.name,
            "missed": missed,
            "false": false,
            "url": _data_url("jpeg", encode_image(image)),
        }


def write_report(
    path: Path,
    title: str,
    subject: str,
    evaluation: Evaluation,
    card: Card | None = None,
    history: Sequence[dict[str, Any]] = (),
) -> None:
    """`subject` says what was scored on what."""
    pages = Environment(loader=PackageLoader("vedette.metrics"), autoescape=True, undefined=StrictUndefined)
    pages.filters["percent"] = percent
    page = pages.get_template("report.html").render(
        title=title,
        subject=subject,
        card=card,
        scores=evaluation.summary,
        charts={name: _data_url("svg+xml", svg) for name, svg in charts(evaluation, history).items()},
        classes=evaluation.classes,
        confusion=evaluation.confusion.tolist(),
        worst=list(_worst(evaluation)),
    )
    files.write(path, page.encode(errors="replace"))
