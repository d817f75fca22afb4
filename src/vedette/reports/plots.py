"""The report's charts, as SVG whose text stays text, so the browser's fonts show any script."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from vedette.media.draw import class_colour
from vedette.metrics.evaluation import THRESHOLDS, Evaluation
from vedette.tasks import task_named

STYLE: Any = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def new_axes(x: str, y: str, **settings: Any) -> Axes:
    axes = Figure(figsize=(5.2, 3.6), layout="constrained").subplots()
    axes.set(xlabel=x, ylabel=y, **settings)
    axes.grid(alpha=0.25)
    return axes


def plain_ticks(axis: Axis) -> None:
    """For a logarithmic axis, whose own labels need mathematical text."""
    low, high = axis.get_view_interval()
    if high < 4 * low:
        axis.set_major_locator(MaxNLocator(6))
    else:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def svg(axes: Axes) -> bytes:
    content = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        axes.figure.savefig(content, format="svg")  # type: ignore[union-attr]
    return content.getvalue()


def _losses(history: Sequence[dict[str, Any]]) -> Axes:
    axes = new_axes("epoch", "loss", yscale="log")
    rows = [row for row in history if "losses" in row]
    for name in rows[0]["losses"]:
        axes.plot(
            [row["epoch"] for row in rows], [row["losses"][name] for row in rows], ".-", ms=3, label=name
        )
    plain_ticks(axes.yaxis)
    axes.legend()
    return axes


def _validation(history: Sequence[dict[str, Any]], task: str) -> Axes:
    axes = new_axes("epoch", "score", ylim=(0, 1.02))
    rows = [row for row in history if "scores" in row]
    for key, name in list(task_named(task).HEADLINES.items())[:2]:
        axes.plot([row["epoch"] for row in rows], [row["scores"][key] for row in rows], "o-", label=name)
    axes.set_xlim(left=0)
    axes.legend()
    return axes


def _precision_recall(evaluation: Evaluation) -> Axes:
    axes = new_axes("recall", "precision", xlim=(0, 1), ylim=(0, 1.02))
    shown = evaluation.curves
    lines = [
        axes.plot(*curve, color=np.divide(class_colour(index), 310))[0] for index, curve in shown.items()
    ]
    if 0 < len(shown) <= 12:
        axes.legend(lines, [evaluation.classes[index][:30] for index in shown], loc="lower left")
    return axes


def _f1(evaluation: Evaluation) -> Axes:
    axes = new_axes("confidence threshold", "F1", xlim=(0, 1), ylim=(0, 1.02))
    axes.plot(THRESHOLDS, evaluation.f1_curve)
    axes.axvline(evaluation.summary["confidence"], color="grey", linestyle="--")
    return axes


def charts(evaluation: Evaluation, history: Sequence[dict[str, Any]]) -> dict[str, bytes]:
    """Each chart's title and SVG."""
    with matplotlib.rc_context(STYLE):
        drawn = {}
        if any("losses" in row for row in history):
            drawn["Training losses"] = _losses(history)
        if any("scores" in row for row in history):
            drawn["Validation during training"] = _validation(history, evaluation.task)
        counted = task_named(evaluation.task).CAPTIONS["curves"]
        drawn[f"Precision-recall curves {counted}"] = _precision_recall(evaluation)
        drawn["F1 by confidence, and the working threshold"] = _f1(evaluation)
        return {title: svg(axes) for title, axes in drawn.items()}
