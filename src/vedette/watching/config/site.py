"""The site file's schema. The manual's tables follow this file."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    SecretStr,
    ValidationInfo,
    create_model,
    model_validator,
)

from vedette.utils.units import size_in_bytes
from vedette.watching.config.fields import (
    Address,
    File,
    Name,
    Names,
    Seconds,
    Section,
    Share,
    Topic,
    check,
    time_zone,
)
from vedette.watching.outputs import NAMED_OUTPUTS, OUTPUTS, output_named
from vedette.watching.rules import parse_rule
from vedette.watching.rules.base import AlarmRule, Rule
from vedette.web.access import Access

FORMAT = 1
FAULTS = ("offline", "blind")  # the alarms that every camera has
LIVE_FPS = 5.0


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


def _is_rtsp(address: SecretStr) -> bool:
    return address.get_secret_value().lower().startswith(("rtsp://", "rtsps://"))


class Camera(Section):
    source: SecretStr
    main_stream: Annotated[SecretStr, check(_is_rtsp, "it must begin with rtsp:// or rtsps://")] | None = None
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
    rules: Annotated[
        dict[Name, Annotated[Rule, PlainValidator(parse_rule)]], BeforeValidator(lambda rules: rules or {})
    ] = Field(default_factory=dict)

    @property
    def ffmpeg_options(self) -> dict[str, str]:
        return {key: value.get_secret_value() for key, value in self.options.items()}

    @property
    def moves(self) -> bool:
        return bool(self.position) if self.moving is None else self.moving

    def needs_fixed_view(self, rules: Mapping[str, Rule]) -> bool:
        """Whether a zone, a line or an ignored area ties these rules to one view."""
        return not self.moves and any(rule.shape or rule.ignore for rule in rules.values())

    @property
    def shortest_delay(self) -> float | None:
        """Of its rules that raise alarms; None if it has none."""
        return min((rule.after for rule in self.rules.values() if isinstance(rule, AlarmRule)), default=None)


class Light(Section):
    """An output that is on for as long as one of its alarms is."""

    rules: Names | None = None
    faults: bool = True


class Filtered(Section):
    """An output that is sent some of the events. An address alone stands for its `url`."""

    cameras: Names | None = None
    rules: Names | None = None
    kinds: Names | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_address(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else value

    def wants(self, event: Mapping[str, Any]) -> bool:
        chosen = {"camera": self.cameras, "rule": self.rules, "kind": self.kinds}
        return all(not names or event[key] in names for key, names in chosen.items())


def _parse_output(name: str, value: Any, info: ValidationInfo) -> Any:
    return output_named(name).Settings.model_validate(value, context=info.context)


_OUTPUT_FIELDS: dict[str, Any] = {
    name: (Annotated[Any, PlainValidator(partial(_parse_output, name))], Field(None, validate_default=False))
    for name in OUTPUTS
} | {
    name: (dict[Name, Annotated[Any, PlainValidator(partial(_parse_output, name))]], Field({}, max_length=20))
    for name in NAMED_OUTPUTS
}
Outputs: Any = create_model("Outputs", __base__=Section, **_OUTPUT_FIELDS)


class Storage(Section):
    path: File | None = None
    keep: Annotated[Seconds, Field(gt=0)] = 30 * 86400
    max_size: Annotated[int, BeforeValidator(size_in_bytes), Field(gt=0)] = 20 * 10**9
    before: Annotated[Seconds, Field(le=60)] = 5.0
    after: Annotated[Seconds, Field(le=60)] = 5.0


def _long_enough(token: SecretStr) -> SecretStr:
    Access(token=token.get_secret_value())
    return token


class Web(Section):
    enabled: bool = True
    host: Name = "127.0.0.1"
    port: Address | None = None
    token: Annotated[SecretStr, AfterValidator(_long_enough)] | None = None
    operators: dict[Name, Annotated[SecretStr, AfterValidator(_long_enough)]] = Field(
        default={}, max_length=200
    )
    certificate: File | None = None
    key: File | None = None

    @property
    def access(self) -> Access:
        token = self.token.get_secret_value() if self.token else None
        operators = {name: own.get_secret_value() for name, own in self.operators.items()}
        return Access(self.host, self.port, token, self.certificate, self.key, operators)

    @model_validator(mode="after")
    def _guarded(self) -> Web:
        _ = self.access  # refuses an open page with no token
        return self


class Site(Section):
    format: Annotated[
        int, check(lambda n: n <= FORMAT, "the file is for a newer Vedette; upgrade this one")
    ] = FORMAT
    name: Name = "Vedette"
    timezone: Annotated[ZoneInfo, PlainValidator(time_zone)] | None = None
    model: File | None = None
    cameras: dict[Name, Camera] = Field(min_length=1)
    outputs: Outputs = Outputs()
    storage: Storage = Storage()
    web: Web = Web()

    @property
    def used_outputs(self) -> dict[str, Any]:
        """The settings of each output that the file has. A named one's key is like `notify.phone`."""
        single = {name: settings for name, settings in self.outputs if settings and name in OUTPUTS}
        tables = ((kind, getattr(self.outputs, kind)) for kind in NAMED_OUTPUTS)
        return single | {f"{kind}.{name}": one for kind, table in tables for name, one in table.items()}
