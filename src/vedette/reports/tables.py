"""Tables of text that the terminal and the pages share. The first row is the header."""

from collections.abc import Mapping, Sequence
from typing import Any

from vedette.tasks import main_score, task_named
from vedette.utils.text import Table, percent

Rows = Sequence[Mapping[str, Any]]
# Other models whose scores a run's card may hold, on the run's own validation pictures.
AGREEMENT = "The pictures are model-labelled, so these scores are agreement with the teacher, not accuracy."
RIVALS = {"teacher": "Its teacher", "previous": "The model it started from"}


def scores_table(task: str, rows: Mapping[str, Mapping[str, Any]], corner: str = "") -> Table:
    """The headline scores of each named row."""
    titles = task_named(task).HEADLINES
    return [
        [corner, *titles.values()],
        *([name, *(percent(row[k]) for k in titles)] for name, row in rows.items()),
    ]


def export_table(task: str, export: Mapping[str, Any], kept: str) -> Table:
    key, title = next(iter(task_named(task).HEADLINES.items()))
    cells = (
        [name, percent(row[key]), str(row["milliseconds"]), str(row["megabytes"]), "kept" * (name == kept)]
        for name, row in export["candidates"].items()
    )
    return [["Precision", title, f"ms ({export['engine']})", "MB", ""], *cells]


def steps_table(task: str, steps: Rows) -> Table:
    """What each step of `shrink` did to the one before it, and the speed-up in all."""
    table = [
        [
            "Step",
            task_named(task).HEADLINES[main_score(task)],
            "Change",
            "ms",
            "Bought",
            "In all",
            "Parameters",
        ]
    ]
    for before, step in zip([steps[0], *steps], steps, strict=False):
        own = step is not before
        table.append(
            [
                "{step}, {precision}".format(**step),
                percent(step["score"]),
                f"{100 * (step['score'] - before['score']):+.1f}" * own,
                f"{step['milliseconds']:.2f}",
                f"{before['milliseconds'] / step['milliseconds']:.2f}x" * own,
                f"{step['speedup']:.2f}x",
                f"{step['parameters']:,}",
            ]
        )
    return table


def _spread(figure: Mapping[str, float | None]) -> str:
    return percent(figure["mean"]) + ("" if figure["spread"] is None else f" ± {percent(figure['spread'])}")


def _comparison(task: str, rows: Rows) -> Table:
    keys = task_named(task).COMPARED
    header = [
        "Row",
        "Start",
        "Epochs",
        *(task_named(task).HEADLINES[key] for key in keys),
        "Parameters",
        "GFLOPs",
        "MB",
        "ms",
    ]
    cells = (
        [
            row["name"],
            "pretrained" if row["pretrained"] else "random",
            f"{row['epochs']:.3g}",
            *(_spread(row["scores"][key]) for key in keys),
            f"{row['parameters']:,}",
            *(f"{row[key]:.2f}" for key in ("gflops", "megabytes", "milliseconds")),
        ]
        for row in rows
    )
    return [header, *cells]


def _robustness(task: str, rows: Rows) -> Table:
    keys = task_named(task).COMPARED_ALTERED
    cells = (
        [
            f"{row['name']}, {task_named(task).HEADLINES[key]}",
            *(_spread(one[key]) for one in row["robustness"].values()),
        ]
        for key in keys
        for row in rows
    )
    return [["Simulated", *rows[0]["robustness"]], *cells]


def comparison_tables(result: Mapping[str, Any]) -> dict[str, Table]:
    task, rows = result["task"], result["rows"]
    further = (
        {"Robustness under simulated conditions": _robustness(task, rows)} if rows[0]["robustness"] else {}
    )
    return {"Accuracy, size and speed": _comparison(task, rows), **further}


def comparison_terms(result: Mapping[str, Any]) -> str:
    """What a comparison's figures mean."""
    seeds, precisions = ({row[key] for row in result["rows"]} for key in ("seeds", "precision"))
    spread = (
        f"Each is a mean ± standard deviation over up to {max(seeds)} seeds."
        if max(seeds) > 1
        else "With one seed, a difference of several points may be chance; --seeds measures that."
    )
    return (
        "Scores are on {images} {split} images of {data}, at {size[0]}x{size[1]}. {} "
        "The exported models ({}) were timed on {cores} core(s)."
    ).format(spread, " or ".join(sorted(precisions)), **result)
