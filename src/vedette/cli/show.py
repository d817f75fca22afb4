"""Results as a person reads them."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vedette.core.progress import progress, say
from vedette.core.text import percent

if TYPE_CHECKING:
    from vedette.runtime.model import Result


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = (
        Column(name, justify="right" if index else "left", overflow="fold")
        for index, name in enumerate(header)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)
    for row in rows:
        table.add_row(*map(str, row))
    Console(markup=False, emoji=False, highlight=False).print(table)


def _splits(result: dict[str, Any]) -> str:
    return ", ".join(f"{count} {split}" for split, count in result["splits"].items())


def _headline(result: dict[str, Any]) -> str:
    names = {
        "map50_95": "mAP50-95",
        "map50": "mAP50",
        "precision": "precision",
        "recall": "recall",
        "f1": "F1",
    }
    figures = ", ".join(f"{name} {percent(result[key])}" for key, name in names.items())
    return f"{figures} (confidence {result['confidence']}, {result['images']} images)"


def check(result: dict[str, Any]) -> None:
    origin = "" if result["own_split"] or "val" not in result["splits"] else " (val held out by Vedette)"
    print(f"{result['images']} images with {result['format']} labels: {_splits(result)}{origin}")
    _table(("Class", "Boxes"), result["classes"].items())
    for problem in result["problems"]:
        print(f"{problem['file']}: {problem['message']}")
    print(f"{len(result['problems']) or 'No'} problem(s). Contact sheet: {result['contact_sheet']}")


def convert(result: dict[str, Any]) -> None:
    print(f"Wrote {_splits(result)} images with {result['format']} labels to {result['out']}")


def exported(result: dict[str, Any]) -> None:
    _table(
        ("Precision", "mAP50-95", f"ms ({result['export']['engine']})", "MB", ""),
        (
            (
                name,
                percent(row["map50_95"]),
                row["milliseconds"],
                row["megabytes"],
                "kept" * (name == result["precision"]),
            )
            for name, row in result["export"]["candidates"].items()
        ),
    )
    print(f"{_headline(result['scores'])}\nModel:  {result['model']}\nReport: {result['report']}")


def demo(result: dict[str, Any]) -> None:
    exported(result)
    print(f"Video:  {result['video']}")
    print("The pictures are simulated, so these scores say nothing about real cameras.")


def scores(result: dict[str, Any]) -> None:
    def row(name: str, values: dict[str, Any]) -> list[object]:
        sizes = (size["ap50_95"] for size in values["sizes"].values())
        figures = (values[key] for key in ("ap50", "ap50_95", "precision", "recall", "f1"))
        return [name, values["boxes"], *map(percent, (*figures, *sizes))]

    overall = result | {"ap50": result["map50"], "ap50_95": result["map50_95"]}
    header = ("Class", "Boxes", "AP50", "AP50-95", "P", "R", "F1", "Small", "Medium", "Large")
    _table(header, [*(row(name, values) for name, values in result["classes"].items()), row("all", overall)])
    print(_headline(result))
    print(
        f"Report: {result['report']}" if "report" in result else "--out DIR adds curves and the worst images."
    )


def predictions(results: Iterator["Result"], as_json: bool, out: str | None) -> None:
    """JSON is a line per picture; text is a line per image or video."""
    for source, group in groupby(results, lambda result: result.source):
        first = next(group)
        seen: Counter[str] = Counter()
        with progress(Path(source).name, shown=first.frames > 1 and not as_json) as update:
            for result in chain([first], group):
                if as_json:
                    print(json.dumps(result.to_json()), flush=True)
                seen.update(result.detections.labels)
                update(result.frame / max(result.frames, 1))
        if not as_json:
            found = ", ".join(f"{count} {label}" for label, count in seen.most_common()) or "nothing"
            print(f"{source}: {found}{f' over {result.frame + 1} frames' if result.rate else ''}")
    if out:
        say(f"Annotated copies are in {out}")


def bench(result: dict[str, Any]) -> None:
    print(f"{result['network']} at {result['size'][0]}x{result['size'][1]} on {result['cores']} cores")
    _table(
        ("Engine", "Precision", "ms", ""),
        (
            (*row.values(), "default" * (result["default"].items() <= row.items()))
            for row in result["engines"]
        ),
    )
    if "stages" in result:
        _table(("Stage, on one core", "ms per frame"), result["stages"].items())
        print(f"{result['frames_per_second']} frames/s over {result['frames']} frames, stages overlapped")


def models(rows: list[dict[str, Any]]) -> None:
    cells = ((row["name"], row["task"], f"{row['parameters']:,}", row["gflops"]) for row in rows)
    _table(("Network", "Task", "Parameters", "GFLOPs"), cells)


def weights(files: list[str]) -> None:
    print("\n".join(files))
    print("Carry the folder over, and set VEDETTE_WEIGHTS to its path there.")
