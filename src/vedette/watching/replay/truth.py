"""The truth file: a CSV of the incidents and crossings that really happened."""

import csv
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from vedette.utils.documents import csv_rows, read_text
from vedette.utils.errors import VedetteError, unknown
from vedette.watching.config.site import FAULTS
from vedette.watching.rules.base import Rule
from vedette.watching.rules.crossing import Crossing

_LARGEST, _MOST_ROWS = 10**7, 20_000
_UNIX_TIME = 1e9  # seconds from which a time is a date
_COLUMNS = "Its first line names the columns: `start` or `time`, and any of camera, rule, end and direction."


@dataclass(frozen=True)
class Incident:
    camera: str
    rule: str
    start: float
    end: float
    direction: str | None = None
    label: str | None = None
    dated: bool = False  # it is from a live camera's history, which may cover more than the recording


def _seconds(text: str) -> float:
    """Such as 75.5, 75,5, 1:15.5 or 0:01:15."""
    if not re.fullmatch(r"(\d+:){0,2}\d+([.,]\d+)?", text):
        raise VedetteError(f"{text!r} is not a time. Write seconds, or minutes and seconds as in 1:15.")
    parts = reversed(text.replace(",", ".").split(":"))
    return math.fsum(float(part) * 60**power for power, part in enumerate(parts))


def _named(kind: str, cell: str | None, choices: Mapping[str, object]) -> str:
    """With one choice, the cell may be empty. The page's export quotes a name like a formula."""
    if not cell and len(choices) == 1:
        return next(iter(choices))
    if not cell:
        raise VedetteError(f"it needs a {kind}, as there are several: {', '.join(choices)}.")
    names = {name.casefold(): name for name in choices} | {name: name for name in choices}
    for spelling in (cell, cell.casefold(), cell.removeprefix("'")):
        if spelling in names:
            return names[spelling]
    raise unknown(kind, cell, choices)


def _incident(
    row: Mapping[str, str], rules: Mapping[str, Mapping[str, Rule]], began: float | None
) -> Incident | None:
    if row.get("type") == "end" or row.get("rule") in FAULTS:
        return None
    if row.get("false_alarm", "").casefold() in ("true", "yes", "1"):
        return None
    camera = _named("camera", row.get("camera"), rules)
    rule = rules[camera][name := _named("rule", row.get("rule"), rules[camera])]
    start = _seconds(row.get("start") or row.get("time", ""))
    end = _seconds(row["end"]) if row.get("end") else start + _seconds(row.get("lasted") or "0")
    if dated := start > _UNIX_TIME:
        if began is None:
            raise VedetteError(
                "its time is a live camera's date. Say when the recording began, with --began."
            )
        start, end = start - began, end - began
    if end < start:
        raise VedetteError("it ends before it starts.")
    if not isinstance(rule, Crossing):
        return Incident(camera, name, start, end, dated=dated)
    way = row.get("direction") and _named("direction", row["direction"], dict.fromkeys(rule.directions))
    return Incident(camera, name, start, end, way or None, row.get("label") or None, dated)


def read_truth(
    file: Path, rules: Mapping[str, Mapping[str, Rule]], began: float | None = None
) -> list[Incident]:
    """`rules` has each camera's. The page's export is read too, without its false alarms.

    `began` is the Unix time of the recordings' first frame, for rows that are in Unix time.
    """
    rows, incidents = csv_rows(read_text(file, _LARGEST)), []
    try:
        header = [name.strip().casefold() for name in next(rows, [])]
        if not {"start", "time"} & set(header):
            raise VedetteError(_COLUMNS)
        for cells in rows:
            if rows.line_num > _MOST_ROWS:
                raise VedetteError(f"the limit is {_MOST_ROWS:,} lines.")
            if any(map(str.strip, cells[len(header) :])):
                raise VedetteError("it has more cells than the first line. Write decimals with a point.")
            if any(row := dict(zip(header, map(str.strip, cells), strict=False))) and any(row.values()):
                incidents.append(_incident(row, rules, began))
    except (VedetteError, csv.Error) as error:
        raise VedetteError(f"{file}, line {max(rows.line_num, 1)}: {error}") from error
    return list(filter(None, incidents))
