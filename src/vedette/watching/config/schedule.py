"""When a rule is armed: periods by weekday and time of day."""

import re
from dataclasses import dataclass
from datetime import datetime

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY = 24 * 60  # minutes
_FORM = "write a period like `mon-fri 18:00-07:00`, `sat sun` or `22:00-06:00`"


def _day(word: str) -> int:
    if (
        len(word) < 3
        or (day := next((n for n, name in enumerate(_DAYS) if name.startswith(word)), None)) is None
    ):
        raise ValueError(_FORM)
    return day


@dataclass(frozen=True)
class Period:
    """In local time, so it follows daylight saving. One that passes midnight belongs to its first day."""

    days: frozenset[int]  # Monday is 0
    start: int  # minutes after midnight
    minutes: int

    @classmethod
    def parse(cls, written: object) -> Period:
        text = re.sub(r"\s*[-\u2013]\s*", "-", str(written).strip().lower().replace("\uff1a", ":"))
        clock = r"([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)"
        if not text or not (match := re.fullmatch(rf"([a-z, -]*?) *(?:{clock}-{clock})?", text)):
            raise ValueError(_FORM)
        days: set[int] = set()
        for span in re.findall(r"[^, ]+", match[1]):
            first, *_, last = map(_day, [*span.split("-", 1), span.rpartition("-")[2]])
            days |= {(first + step) % 7 for step in range((last - first) % 7 + 1)}
        start, end = (60 * int(match[group] or 0) + int(match[group + 1] or 0) for group in (2, 4))
        return cls(frozenset(days or range(7)), start, (end - start) % _DAY or _DAY)

    def holds(self, local: datetime) -> bool:
        now = (local.weekday() * 24 + local.hour) * 60 + local.minute
        return any((now - day * _DAY - self.start) % (7 * _DAY) < self.minutes for day in self.days)
