"""The kinds of value in a site file, and what all its sections share."""

import os
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError

from vedette.utils.errors import unknown
from vedette.utils.units import seconds
from vedette.watching.config.schedule import Period


def check(test: Callable[[Any], object], message: str) -> AfterValidator:
    def validate(value: Any) -> Any:
        if not test(value):
            raise ValueError(message)
        return value

    return AfterValidator(validate)


def beside(folder: Path, written: object) -> Path:
    """A path from a site file, which may have been written on Windows."""
    return folder / os.path.expanduser(str(written).replace("\\", "/"))  # noqa: PTH111 (never raises)


def _beside_site(path: Path, info: ValidationInfo) -> Path:
    return beside((info.context or {}).get("folder", Path()), path)


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _encloses(points: list[tuple[float, float]]) -> bool:
    (x, y), (u, v) = points[0], next((point for point in points if point != points[0]), points[0])
    return any(abs((u - x) * (b - y) - (v - y) * (a - x)) > 1e-9 for a, b in points)


def time_zone(name: object) -> ZoneInfo:
    try:
        return ZoneInfo(str(name))
    except (ValueError, OSError, ZoneInfoNotFoundError) as error:
        raise ValueError("it must be a time zone's name, such as Asia/Shanghai") from error


Schedule = Annotated[
    list[Annotated[Period, PlainValidator(Period.parse)]],
    BeforeValidator(_listed),
    Field(min_length=1, max_length=100),
]
Seconds = Annotated[float, BeforeValidator(seconds)]
File = Annotated[Path, AfterValidator(_beside_site)]
Share = Annotated[float, Field(ge=0, le=1)]
Port = Annotated[int, Field(ge=1, le=65535)]
Address = Annotated[int, Field(ge=0, le=65535)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Names = Annotated[list[Name], BeforeValidator(_listed), Field(min_length=1)]
Topic = Annotated[Name, check(lambda topic: not re.search(r"[#+\0]", topic), "a topic cannot hold + or #")]
Coordinate = Annotated[
    float, check(lambda x: 0 <= x <= 1, "points are fractions of the picture, from 0 to 1")
]
Point = tuple[Coordinate, Coordinate]
Zone = Annotated[list[Point], Field(min_length=3, max_length=200), check(_encloses, "the zone has no area")]
Line = Annotated[
    list[Point],
    Field(min_length=2, max_length=2),
    check(lambda ends: ends[0] != ends[1], "the line has no length"),
]


def known_keys(table: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    """The table with its keys in lower case. One that is unknown or repeated is refused."""
    folded: dict[str, Any] = {}
    for key, item in table.items():
        if (name := key.lower()) in folded or name not in names:
            text = "This key is given twice." if name in folded else unknown("key", name, names)
            raise PydanticCustomError("unknown", "{text}", {"text": str(text), "key": key})
        folded[name] = item
    return folded


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, validate_default=True, hide_input_in_errors=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return {} if value == "" else value  # a heading with nothing under it
        words = {name for name, field in cls.model_fields.items() if get_origin(field.annotation) is Literal}
        items = known_keys(value, cls.model_fields).items()
        return {
            name: item.lower() if name in words and isinstance(item, str) else item for name, item in items
        }
