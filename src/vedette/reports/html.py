"""report.html: one page that needs nothing beside it."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from vedette.core.card import Card
from vedette.media.images import data_url, encode_image, read_preview
from vedette.metrics.evaluation import Evaluation
from vedette.reports.plots import charts
from vedette.reports.tables import AGREEMENT, export_table
from vedette.tasks import task_named
from vedette.utils import files
from vedette.utils.text import Table, percent

_WORST = 12
_PICTURE = (448, 448)


def _worst(evaluation: Evaluation) -> Iterator[dict[str, Any]]:
    totals = evaluation.mistakes.sum(axis=1)
    for index in np.argsort(-totals, kind="stable")[: min(_WORST, np.count_nonzero(totals))]:
        sample, found = evaluation.samples[index], evaluation.found(index)
        image = read_preview(sample.source, _PICTURE)
        task_named(evaluation.task).draw_errors(image, sample, found)
        missed, false = evaluation.mistakes[index]
        yield {
            "name": sample.path.name,
            "missed": missed,
            "false": false,
            "url": data_url("jpeg", encode_image(image)),
        }


def write_page(path: Path, template: str, package: str = "vedette.reports", **values: Any) -> None:
    """`package` is the one whose `templates` folder holds the template."""
    pages = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("vedette.reports")]),
        autoescape=True,
        undefined=StrictUndefined,
    )
    pages.filters["percent"] = percent
    files.write(path, pages.get_template(template).render(**values).encode(errors="replace"), files.PAGE)


def write_report(
    path: Path,
    title: str,
    subject: str,
    evaluation: Evaluation,
    card: Card | None = None,
    history: Sequence[dict[str, Any]] = (),
    tables: Mapping[str, Table] = {},
    advice: Sequence[str] = (),
) -> None:
    """`subject` says what was scored on what. `tables` are shown first, by heading."""
    task = task_named(evaluation.task)
    write_page(
        path,
        "report.html",
        title=title,
        subject=subject,
        advice=[AGREEMENT] * evaluation.model_labelled + list(advice),
        card=card,
        task=task,
        class_table=task.class_table(evaluation.summary),
        export_table=card and card.export and export_table(card.task, card.export, card.precision),
        tables=tables,
        scores=evaluation.summary,
        charts={name: data_url("svg+xml", svg) for name, svg in charts(evaluation, history).items()},
        classes=evaluation.classes,
        confusion=evaluation.confusion.tolist(),
        worst=list(_worst(evaluation)),
    )
