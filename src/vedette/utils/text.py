"""Scores, events and users' text, formatted for a terminal or a spreadsheet."""

import re
import time
from collections.abc import Mapping
from typing import Any
from unicodedata import normalize

type Table = list[list[str]]  # the first row is the header


def percent(value: float | None) -> str:
    """A score from 0 to 1 in points; a dash where there was nothing to score."""
    return "-" if value is None else f"{100 * value:.1f}"


def legible(text: object) -> str:
    """With escapes for what a terminal would obey, and for what XML or UTF-8 cannot hold. Lines are kept."""
    return re.sub(
        r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]",
        lambda found: ascii(found[0])[1:-1],
        str(text),
    )


def event_line(event: Mapping[str, Any]) -> str:
    """A file's events are timed from its start, and a live camera's by the clock."""
    live = event["time"] > 1e9
    moment = (
        time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(event["time"]))
        if live
        else f"{event['time']:8.2f} s"
    )
    return legible("{}  {type:5}  {camera}  {rule}: {reason}".format(moment, **event))


def as_cell(value: Any) -> Any:
    """For a CSV file. A spreadsheet would run text that begins like a formula."""
    return (
        f"'{value}"
        if isinstance(value, str) and normalize("NFKC", value).lstrip().startswith(tuple("=+-@"))
        else value
    )


def counted(counts: Mapping[str, int]) -> str:
    """Such as `3 person, 1 car`."""
    return ", ".join(f"{count} {name}" for name, count in counts.items())
