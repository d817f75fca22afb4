"""The site file's schema. The manual's tables follow this file."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Literal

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
from vedette.watching.config.fields import Address, File, Name, Names, Seconds, Section, Share, Topic, check
from vedette.watching.outputs import OUTPUTS, output_named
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
    rules: Annotated[
        dict[Name, Annotated[Rule, PlainValidator(parse_rule)]], BeforeValidator(lambda rules: rules or {})
    ] = Field(default_factory=dict)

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


def _parse_output(name: str, value: Any, info: ValidationInfo) -> Any:
    return output_named(name).Settings.model_validate(value, context=info.context)


_OUTPUT_FIELDS: dict[str, Any] = {
    name: (Annotated[Any, PlainValidator(partial(_parse_output, name))], Field(None, validate_default=False))
    for name in OUTPUTS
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
    certificate: File | None = None
    key: File | None = None

    @property
    def access(self) -> Access:
        token = self.token.get_secret_value() if self.token else None
        return Access(self.host, self.port, token, self.certificate, self.key)

    @model_validator(mode="after")
    def _guarded(self) -> Web:
        _ = self.access  # refuses an open page with no token
        return self


class Site(Section):
    format: Annotated[
        int, check(lambda n: n <= FORMAT, "the file is for a newer Vedette; upgrade this one")
    ] = FORMAT
    name: Name = "Vedette"
    model: File | None = None
    cameras: dict[Name, Camera] = Field(min_length=1)
    outputs: Outputs = Outputs()
    storage: Storage = Storage()
    web: Web = Web()

    @property
    def used_outputs(self) -> dict[str, Any]:
        """The settings of each output that the file has, by name."""
        return {name: settings for name, settings in self.outputs if settings}
