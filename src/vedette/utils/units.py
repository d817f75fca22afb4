"""Times, lengths and sizes as users write them, such as `500ms`, `2km` and `20GB`."""

import re
from collections.abc import Mapping

_TIMES = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "": 1}
_SIZES = {
    f"{prefix}{i}b": base**power
    for power, prefix in enumerate("kmgt", 1)
    for i, base in (("", 1000), ("i", 1024))
}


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


def size_in_bytes(written: object) -> int:
    return written if isinstance(written, int) else round(_quantity(written, _SIZES, "500MB or 20GB"))
