"""Tables of text that the terminal and the pages share. The first row is the header."""

from collections.abc import Mapping, Sequence
from typing import Any

from vedette.core.tasks import HEADLINES, main_score
from vedette.core.text import percent

Table = list[list[str]]
Rows = Sequence[Mapping[str, Any]]


def steps_table(task: str, steps: Rows) -> Table:
    """What each step of `shrink` did to the one before it, and the speed-up in all."""
    table = [["Step", HEADLINES[task][main_score(task)], "Change", "ms", "Bought", "In all", "Parameters"]]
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
    keys = ("map50_95", "map50", "f1") if task == "detect" else ("f1", "iou", "accuracy")
    header = [
        "Row",
        "Start",
        "Epochs",
        *(HEADLINES[task][key] for key in keys),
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
    """The main score under each simulated condition; for a segmenter also accuracy, as in the paper."""
    keys = ("f1", "accuracy") if task == "segment" else (main_score(task),)
    cells = (
        [f"{row['name']}, {HEADLINES[task][key]}", *(_spread(one[key]) for one in row["robustness"].values())]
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
