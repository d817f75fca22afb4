"""What a site file may say. The manual's tables follow this file."""

import ipaddress
import os
import re
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError

from vedette.core.errors import unknown
from vedette.core.text import seconds, size_in_bytes

FORMAT = 1
FAULTS = ("offline", "blind")  # the alarms that every camera has
LIVE_FPS = 5.0


def _check(test: Callable[[Any], object], message: str) -> AfterValidator:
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


Seconds = Annotated[float, BeforeValidator(seconds)]
File = Annotated[Path, AfterValidator(_beside_site)]
Share = Annotated[float, Field(ge=0, le=1)]
Port = Annotated[int, Field(ge=1, le=65535)]
Address = Annotated[int, Field(ge=0, le=65535)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Names = Annotated[list[Name], BeforeValidator(_listed), Field(min_length=1)]
Topic = Annotated[Name, _check(lambda topic: not re.search(r"[#+\0]", topic), "a topic cannot hold + or #")]
Coordinate = Annotated[
    float, _check(lambda x: 0 <= x <= 1, "points are fractions of the picture, from 0 to 1")
]
Point = tuple[Coordinate, Coordinate]
Zone = Annotated[list[Point], Field(min_length=3, max_length=200), _check(_encloses, "the zone has no area")]
Line = Annotated[
    list[Point],
    Field(min_length=2, max_length=2),
    _check(lambda ends: ends[0] != ends[1], "the line has no length"),
]


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, validate_default=True, hide_input_in_errors=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return {} if value == "" else value  # a heading with nothing under it
        folded: dict[str, Any] = {}
        for key, item in value.items():
            if (name := key.lower()) in folded or name not in cls.model_fields:
                text = (
                    "This key is given twice." if name in folded else unknown("key", name, cls.model_fields)
                )
                raise PydanticCustomError("unknown", "{text}", {"text": str(text), "key": key})
            is_word = get_origin(cls.model_fields[name].annotation) is Literal and isinstance(item, str)
            folded[name] = item.lower() if is_word else item
        return folded


class Rule(Section):
    normal: Annotated[list[Names], Field(min_length=1)] | None = None
    present: Names | None = None
    crossing: Line | None = None
    zone: Zone | None = None
    point: Literal["centre", "bottom"] = "centre"
    count: int = Field(1, ge=1)
    near: Names | None = None
    within: Share = 0.1
    labels: Names | None = None
    directions: tuple[Name, Name] = ("forward", "backward")
    reasons: dict[Name, Name] = Field(default_factory=dict)
    reason: Name | None = None
    after: Seconds = 0.5
    clear_after: Seconds = 3.0
    latch: bool = False

    @property
    def kind(self) -> str:
        return "normal" if self.normal else "present" if self.present else "crossing"

    @model_validator(mode="after")
    def _one_kind(self) -> Rule:
        alarm = {"zone", "point", "reasons", "reason", "after", "clear_after", "latch"}
        keys = {
            "normal": {"labels", *alarm},
            "present": {"count", "near", "within", *alarm},
            "crossing": {"labels", "directions", "point"},
        }
        if len(kinds := [kind for kind in keys if getattr(self, kind)]) != 1:
            raise ValueError("a rule needs exactly one of `normal`, `present` and `crossing`")
        if strays := self.model_fields_set - keys[kinds[0]] - {kinds[0]}:
            raise ValueError(f"`{min(strays)}` means nothing in a `{kinds[0]}` rule")
        if "within" in self.model_fields_set and not self.near:
            raise ValueError("`within` needs `near`")
        return self

    def needed(self, classes: Sequence[str]) -> Sequence[str]:
        """Those of a model's classes that the rule depends on. A `normal` rule's hazards go unnamed."""
        return [*self.present, *(self.near or ())] if self.present else self.labels or classes

    def named_labels(self) -> list[tuple[str, str]]:
        """Each label that the rule mentions, with the key that it stands under."""
        lists = {"normal": list(chain(*self.normal or [])), "present": self.present, "near": self.near}
        lists |= {"labels": self.labels, "reasons": list(self.reasons)}
        return [(key, label) for key, labels in lists.items() for label in labels or ()]


class Position(Section):
    mqtt: Topic | None = None
    modbus: Address | None = None
    type: Literal["uint16", "int16", "uint32", "int32", "float32"] = "uint16"
    scale: float = 1.0

    @model_validator(mode="after")
    def _one_source(self) -> Position:
        if (self.mqtt is None) == (self.modbus is None):
            raise ValueError("give either an `mqtt` topic or a `modbus` register")
        return self


class Camera(Section):
    source: SecretStr
    options: dict[str, SecretStr] = Field(default_factory=dict)
    model: File | None = None
    conf: Share | None = None
    fps: float | None = Field(None, gt=0)
    realtime: bool = False
    offline_after: Annotated[Seconds, Field(ge=0.5)] = 5.0
    blind_after: Seconds = 3.0
    frozen_after: Seconds = 15.0
    least_detail: float = Field(2.0, ge=0)
    moving: bool | None = None
    position: Position | None = None
    rules: Annotated[dict[Name, Rule], BeforeValidator(lambda rules: rules or {})] = Field(
        default_factory=dict
    )

    @property
    def moves(self) -> bool:
        return bool(self.position) if self.moving is None else self.moving

    @property
    def shortest_delay(self) -> float | None:
        """Of its rules that raise alarms; None if it has none."""
        return min((rule.after for rule in self.rules.values() if not rule.crossing), default=None)


class Light(Section):
    """An output that is on for as long as one of its alarms is."""

    rules: Names | None = None
    faults: bool = True


class Modbus(Light):
    host: Name
    port: Port = 502
    unit: int = Field(1, ge=0, le=255)
    coil: Address | None = None
    heartbeat_coil: Address | None = None

    @model_validator(mode="after")
    def _two_coils(self) -> Modbus:
        if self.coil is not None and self.coil == self.heartbeat_coil:
            raise ValueError("`coil` and `heartbeat_coil` must differ")
        return self


class Command(Light):
    on: Annotated[list[SecretStr], Field(min_length=1)]
    off: Annotated[list[SecretStr], Field(min_length=1)]
    repeat: Annotated[Seconds, Field(ge=1)] | None = None


class Mqtt(Section):
    host: Name
    port: Port | None = None
    topic: Topic = "vedette"
    username: str | None = None
    password: SecretStr | None = None
    tls: bool = False
    ca: File | None = None
    certificate: File | None = None
    key: File | None = None

    @model_validator(mode="after")
    def _whole(self) -> Mqtt:
        if (self.password and not self.username) or (self.key and not self.certificate):
            raise ValueError("a `password` needs a `username`, and a `key` a `certificate`")
        return self


def _is_web_address(url: SecretStr) -> bool:
    return bool(re.match(r"https?://[^/\s]", url.get_secret_value()))


class Webhook(Section):
    url: Annotated[SecretStr, _check(_is_web_address, "it must begin with http:// or https://")]
    headers: dict[str, SecretStr] = Field(default_factory=dict)
    ca: File | None = None


class Outputs(Section):
    mqtt: Mqtt | None = None
    webhook: Annotated[Webhook, BeforeValidator(lambda x: {"url": x} if isinstance(x, str) else x)] | None = (
        None
    )
    modbus: Modbus | None = None
    command: Command | None = None


class Storage(Section):
    path: File | None = None
    keep: Annotated[Seconds, Field(gt=0)] = 30 * 86400
    max_size: Annotated[int, BeforeValidator(size_in_bytes), Field(gt=0)] = 20 * 10**9
    before: Annotated[Seconds, Field(le=60)] = 5.0
    after: Annotated[Seconds, Field(le=60)] = 5.0


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Web(Section):
    enabled: bool = True
    host: Name = "127.0.0.1"
    port: Address | None = None
    token: (
        Annotated[SecretStr, _check(lambda t: len(t) >= 16, "a token needs 16 characters or more")] | None
    ) = None
    certificate: File | None = None
    key: File | None = None

    @model_validator(mode="after")
    def _guarded(self) -> Web:
        if not (self.token or is_loopback(self.host)):
            raise ValueError(f"listening on {self.host} needs a `token`, since others could reach the page")
        return self


class Site(Section):
    format: Annotated[
        int, _check(lambda n: n <= FORMAT, "the file is for a newer Vedette; upgrade this one")
    ] = FORMAT
    name: Name = "Vedette"
    model: File | None = None
    cameras: dict[Name, Camera] = Field(min_length=1)
    outputs: Outputs = Outputs()
    storage: Storage = Storage()
    web: Web = Web()
