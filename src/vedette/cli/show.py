"""Printing results as text and tables."""

import json
import shlex
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vedette.reports.tables import (
    AGREEMENT,
    RIVALS,
    comparison_tables,
    comparison_terms,
    export_table,
    scores_table,
    steps_table,
)
from vedette.tasks import task_named
from vedette.utils.progress import progress, say
from vedette.utils.text import Table, counted, event_line, legible, percent

if TYPE_CHECKING:
    from vedette.runtime.model import Result


def _table(header: Sequence[str], rows: Iterable[Sequence[object]], width: int | None = None) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = (
        Column(name, justify="right" if index else "left", overflow="fold")
        for index, name in enumerate(header)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)
    for row in rows:
        table.add_row(*map(legible, row))
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)


def _splits(result: dict[str, Any]) -> str:
    return ", ".join(f"{count} {split}" for split, count in result["splits"].items())


def _headline(task: str, scores: dict[str, Any]) -> str:
    figures = ", ".join(f"{name} {percent(scores[key])}" for key, name in task_named(task).HEADLINES.items())
    return f"{figures} (confidence {scores['confidence']}, {scores['images']} images)"


def _print(table: Table, width: int | None = None) -> None:
    _table(table[0], table[1:], width)


def _caveats(result: dict[str, Any]) -> None:
    for line in [AGREEMENT] * result["model_labelled"] + result.get("advice", []):
        print(legible(line))


def check(result: dict[str, Any]) -> None:
    origin = "" if result["own_split"] or "val" not in result["splits"] else " (val held out by Vedette)"
    print(f"{result['images']} images, labelled as {result['format']}: {_splits(result)}{origin}")
    rows = (
        (name, count, "not in val" * (name in result["unvalidated"]))
        for name, count in result["classes"].items()
    )
    _table(("Class", task_named(result["task"]).UNIT.title(), ""), rows)
    if result["model_labelled"]:
        print(f"{result['model_labelled']} of the images are model-labelled.")
    for problem in result["problems"]:
        print(legible(f"{problem['file']}: {problem['message']}"))
    print(f"{len(result['problems']) or 'No'} problem(s). Contact sheet: {result['contact_sheet']}")


def convert(result: dict[str, Any]) -> None:
    print(f"Wrote {_splits(result)} images to {result['out']}, labelled as {result['format']}")


def exported(result: dict[str, Any]) -> None:
    task = result["task"]
    if "test" in result:
        _print(task_named(task).class_table(result["test"]))
        print(f"On the test split: {_headline(task, result['test'])}")
    _print(export_table(task, result["export"], result["precision"]))
    print(
        "{network}: {parameters:,} parameters, {gflops} GFLOPs".format(
            network=result["network"], **result["export"]
        )
    )
    for key, title in RIVALS.items():
        if rival := result.get(key):
            print(f"{title}, {rival['network']}: {_headline(task, rival['scores'])}")
    print(f"This model: {_headline(task, result['scores'])}")
    _caveats(result)
    print(f"Model:  {result['model']}\nReport: {result['report']}")


def exported_as(result: dict[str, Any]) -> None:
    if result["scores"]:
        print(f"Float model: {_headline(result['task'], result['float_scores'])}")
        print(f"This export, in {result['engine']}: {_headline(result['task'], result['scores'])}")
    print("Input: {}x{}. Confidence threshold: {confidence}".format(*result["size"], **result))
    print(legible(f"Classes: {', '.join(result['classes'])}"))
    print(f"Model: {result['model']}")


def shrunk(result: dict[str, Any]) -> None:
    header, *rows = steps_table(result["task"], result["steps"])
    _table(header, rows)

    def outcome(attempt: dict[str, Any]) -> str:
        change = f"{abs(attempt['loss']):.1f} points {'less' if attempt['loss'] > 0 else 'more'}"
        return f"{attempt['speedup']:.2f}x as fast, with {change} {header[1]}"

    if not result["reached"]:
        print("{speedup:g}x could not be had for under {max_loss:g} points.".format(**result["asked"]))
    print(f"{'This model' if result['reached'] else 'The best found'} is {outcome(result)}.")
    for other in result["other_attempts"]:
        print(f"{other['run']} is {outcome(other)}.")
    print(f"Model:  {result['model']}\nReport: {result['report']}")


def comparison(result: dict[str, Any]) -> None:
    for table in comparison_tables(result).values():
        _print(table, width=160)  # folded into 80 columns, its figures would be cut in two
    print(textwrap.fill(comparison_terms(result), 100))
    print(f"Table:  {result['table']}\nReport: {result['report']}")


def demo(result: dict[str, Any]) -> None:
    exported(result)
    print(
        "Caught {caught} of the clip's {incidents} incidents, with {false_alarms} false alarm(s).".format(
            **result
        )
    )
    print("The pictures are simulated, so these figures say nothing about real cameras.")
    print(f"To see it again: vedette watch {shlex.quote(result['site'])} --stay")


def frames(result: dict[str, Any]) -> None:
    if "teachers" in result:
        print(f"Wrote {_splits(result)} frames to {result['out']}. Contact sheet: {result['contact_sheet']}")
        for line in (f"The teacher found {counted(result['classes'])}.", *result["advice"]):
            print(legible(line))
    else:
        print("Wrote {frames} frames to {out}, and dropped {dropped} near-duplicate(s).".format(**result))
    if result["model_labelled"]:
        print(f"They are model-labelled. Correct them with: vedette label {shlex.quote(result['out'])}")


def labelled(result: dict[str, Any]) -> None:
    print(f"{result['out']} has {counted({kind: n for kind, n in result['frames'].items() if n})} frame(s).")
    print(
        f"Model: {result['run']}"
        if result["run"]
        else f"To train: vedette train {shlex.quote(result['out'])}"
    )


def event(event: dict[str, Any], as_json: bool) -> None:
    print(json.dumps(event) if as_json else event_line(event), flush=True)


def checked(rows: list[dict[str, Any]]) -> None:
    print("ok      the site file and its models")
    for row in rows:
        print(legible("{:7} {part} {name}: {detail}".format("ok" if row["ok"] else "FAILED", **row)))


def replay(result: dict[str, Any]) -> None:
    from vedette.watching.replay.site import rules_table

    if "report" not in result:
        for name, camera in result["cameras"].items():
            raised = (one for row in camera["rules"].values() for one in row["events"])
            for one in sorted(raised, key=lambda one: one["time"]):
                print(event_line(one | {"camera": name, "type": "start"}))
    _print(rules_table(result["cameras"]))
    for line in result["advice"]:
        print(legible(line))
    print(
        f"Report: {result['report']}"
        if "report" in result
        else "--truth FILE scores the rules, and tunes them."
    )


def scores(result: dict[str, Any]) -> None:
    _print(task_named(task := result["task"]).class_table(result))
    if "craters" in result:
        from vedette.surveying.scores import crater_table

        _print(crater_table(result["craters"]))
    if "robustness" in result:
        _print(scores_table(task, result["robustness"], "Simulated"))
    print(_headline(task, result))
    _caveats(result)
    print(
        f"Report: {result['report']}" if "report" in result else "--out DIR adds curves and the worst images."
    )


def predictions(results: Iterator[Result], as_json: bool, out: str | None) -> None:
    """JSON is a line per picture; text is a line per image or video."""
    for source, group in groupby(results, lambda result: result.source):
        first = next(group)
        seen: Counter[str] = Counter()
        with progress(Path(source).name, shown=first.frames > 1 and not as_json) as update:
            for result in chain([first], group):
                if as_json:
                    print(json.dumps(result.to_json()), flush=True)
                else:
                    seen.update(result.detections.labels)
                update(result.frame / max(result.frames, 1))
        if not as_json:
            found = counted(dict(seen.most_common())) or "nothing"
            print(legible(f"{source}: {found}{f' over {result.frame + 1} frames' if result.rate else ''}"))
    if out:
        say(f"The results are in {out}")


def survey(result: dict[str, Any]) -> None:
    on_body = "area_km2" in result
    area = f"{round(result['area_km2'], 3):,} km2" if on_body else f"{result['area_px']:,.0f} pixels"
    print(f"{result['craters']:,} crater(s) in {area}. {result['note']}")
    print(
        "{} landing circle(s) of radius {landing_radius:,.0f} {unit}.".format(
            len(result["landing_sites"]), **result
        )
    )
    print(f"Report: {Path(result['out']) / 'report.html'}")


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
    for row in (row for row in rows if row.get("ready")):
        print(f"{row['name']} is ready-trained, and finds: {', '.join(row['classes'])}.")
        print(
            textwrap.fill(
                f"{row['limits']} {row['credit']}", 100, initial_indent="  ", subsequent_indent="  "
            )
        )


def weights(files: list[str]) -> None:
    print("\n".join(files))
    print("Carry the folder over, and set VEDETTE_WEIGHTS to its path there.")
