"""The rows, charts, page and CSV file of a comparison."""

import csv
import io
import statistics
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes

from vedette.media.images import data_url
from vedette.reports.html import write_page
from vedette.reports.plots import STYLE, new_axes, plain_ticks, svg
from vedette.reports.tables import Rows, comparison_tables, comparison_terms
from vedette.tasks import main_score, task_named
from vedette.utils import files

REPORT, TABLE = "report.html", "table.csv"
_OF_A_NETWORK = ("network", "pretrained", "precision", "parameters", "gflops", "megabytes", "milliseconds")


def _over_seeds(task: str, scores: Rows) -> dict[str, dict[str, float | None]]:
    """The spread is the sample standard deviation, which one seed does not have."""
    columns = {key: [one[key] or 0.0 for one in scores] for key in task_named(task).HEADLINES}
    return {
        key: {
            "mean": round(statistics.fmean(values), 6),
            "spread": round(statistics.stdev(values), 6) if len(values) > 1 else None,
        }
        for key, values in columns.items()
    }


def summarise(name: str, task: str, runs: Rows) -> dict[str, Any]:
    """One row from the runs of its seeds."""
    return {
        "name": name,
        **{key: runs[0][key] for key in _OF_A_NETWORK},
        "seeds": len(runs),
        **{key: round(statistics.fmean(run[key] for run in runs), 2) for key in ("epochs", "minutes")},
        "scores": _over_seeds(task, [run["scores"] for run in runs]),
        "robustness": {
            condition: _over_seeds(task, [run["robustness"][condition] for run in runs])
            for condition in runs[0]["robustness"]
        },
    }


def _legend(axes: Axes) -> Axes:
    axes.figure.set_figheight(4.4)  # type: ignore[union-attr]
    axes.figure.legend(loc="outside lower center", ncols=2, fontsize=9)
    return axes


def _trade_off(task: str, rows: Rows) -> Axes:
    key = main_score(task)
    axes = new_axes("latency, ms", task_named(task).HEADLINES[key], xscale="log")
    for row in rows:
        mean, spread = row["scores"][key].values()
        axes.errorbar(
            row["milliseconds"], 100 * mean, spread and 100 * spread, fmt="o", capsize=3, label=row["name"]
        )
    plain_ticks(axes.xaxis)
    return _legend(axes)


def _curves(runs: Mapping[str, Rows], key: str, axes: Axes, factor: float = 1) -> Axes:
    for index, (name, seeds) in enumerate(runs.items()):
        for run in seeds:
            epochs, values = np.array(run[key], float).reshape(-1, 2).T
            label = name if run is seeds[0] else None
            axes.plot(epochs, factor * values, ".-", ms=2, lw=1.2, color=f"C{index}", label=label)
    return _legend(axes)


def _charts(task: str, rows: Rows, runs: Mapping[str, Rows]) -> Iterator[tuple[str, Axes]]:
    yield "Accuracy against latency", _trade_off(task, rows)
    losses = _curves(runs, "losses", new_axes("epoch", "loss", yscale="log"))
    plain_ticks(losses.yaxis)
    yield "Loss on the labels. Heights compare only between rows with the same loss.", losses
    scores = new_axes("epoch", task_named(task).HEADLINES[main_score(task)])
    yield "Validation during training", _curves(runs, "validation", scores, 100)


def _csv(rows: Sequence[Mapping[str, Any]]) -> bytes:
    flat = [
        {key: row[key] for key in ("name", *_OF_A_NETWORK, "seeds", "epochs", "minutes")}
        | {
            "_".join(filter(None, (condition, key, "spread" * (part == "spread")))): value
            for condition, scores in {"": row["scores"], **row["robustness"]}.items()
            for key, figure in scores.items()
            for part, value in figure.items()
        }
        | {"weights": row["precision"]}  # the score of that name has taken its column
        for row in rows
    ]
    writer = csv.DictWriter(text := io.StringIO(), flat[0])
    writer.writeheader()
    writer.writerows(flat)
    return text.getvalue().encode("utf-8-sig")


def has_our_columns(table: Path) -> bool:
    with table.open("rb") as file:
        return file.readline(4096).startswith(",".join(("name", *_OF_A_NETWORK)).encode("utf-8-sig"))


def write_comparison(folder: Path, result: Mapping[str, Any], runs: Mapping[str, Rows]) -> dict[str, str]:
    """Returns the paths of the page and the table."""
    with matplotlib.rc_context(STYLE):
        drawn = _charts(result["task"], result["rows"], runs)
        charts = {title: data_url("svg+xml", svg(axes)) for title, axes in drawn}
    write_page(
        page := folder / REPORT,
        "comparison.html",
        title=f"Networks compared on {result['data']}",
        terms=comparison_terms(result),
        tables=comparison_tables(result),
        charts=charts,
    )
    files.write(table := folder / TABLE, _csv(result["rows"]))
    return {"report": str(page), "table": str(table)}
