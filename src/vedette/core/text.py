"""Figures and events as they are shown, and quantities as they are written."""

import re
import time
from collections.abc import Mapping
from typing import Any
from unicodedata import normalize

_TIMES = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "": 1}
_SIZES = {
    f"{prefix}{i}b": base**power
    for power, prefix in enumerate("kmgt", 1)
    for i, base in (("", 1000), ("i", 1024))
}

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


def _quantity(written: object, units: Mapping[str, float], examples: str) -> float:
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) *([a-z]*)", str(written).strip().lower())
    if not match or match[2] not in units:
        raise ValueError(f"write it like {examples}")
    return float(match[1]) * units[match[2]]


def seconds(written: object) -> float:
    """A bare number is seconds."""
    return _quantity(written, _TIMES, "500ms, 2s, 5min, 1h or 30d")


def length(written: object, pixel: float, in_metres: bool) -> float:
    """In metres, which a bare number is too, or if the ground has no scale in pixels."""
    units = {"m": 1, "km": 1000} if in_metres else {}
    return _quantity(
        written,
        {"": 1, "px": pixel, **units},
        "500m, 2km or 20px" if in_metres else "20px, as there is no scale",
    )


def as_cell(value: Any) -> Any:
    """For a CSV file. A spreadsheet would run text that begins like a formula."""
    return (
        f"'{value}"
        if isinstance(value, str) and normalize("NFKC", value).lstrip().startswith(tuple("=+-@"))
        else value
    )


def size_in_bytes(written: object) -> int:
    return written if isinstance(written, int) else round(_quantity(written, _SIZES, "500MB or 20GB"))
