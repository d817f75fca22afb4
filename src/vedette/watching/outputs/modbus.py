"""A PLC over Modbus TCP: the alarm coil, the heartbeat, and positions."""

import logging
import math
import time
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator
from pymodbus.client import ModbusTcpClient

from vedette.watching.config.fields import Address, Name, Port
from vedette.watching.config.site import Light, Position
from vedette.watching.outputs.light import LightWorker
from vedette.watching.outputs.worker import Context, Unreachable

_BEAT = 1.0  # seconds between changes of the heartbeat


class Settings(Light):
    host: Name
    port: Port = 502
    unit: int = Field(1, ge=0, le=255)
    coil: Address | None = None
    heartbeat_coil: Address | None = None

    @model_validator(mode="after")
    def _two_coils(self) -> Self:
        if self.coil is not None and self.coil == self.heartbeat_coil:
            raise ValueError("`coil` and `heartbeat_coil` must differ")
        return self


def _accepted(answer: Any, what: str) -> Any:
    if answer.isError():
        raise Unreachable(f"the PLC refused {what} with exception code {answer.exception_code}")
    return answer


def probe(settings: Settings, _folder: Path) -> str:
    """Only reads, so that no light comes on."""
    logging.getLogger("pymodbus").setLevel(logging.CRITICAL)
    with ModbusTcpClient(settings.host, port=settings.port, timeout=3, retries=0) as client:
        if not client.connected:
            raise Unreachable(f"no connection to {settings.host}")
        for coil in {settings.coil, settings.heartbeat_coil} - {None}:
            _accepted(client.read_coils(coil or 0, device_id=settings.unit), f"coil {coil}")
    return "the PLC answers, and its coils can be read"


class Output(LightWorker):
    name = "modbus"
    pause = 0.25

    def __init__(self, settings: Settings, site: Context) -> None:
        super().__init__(settings, site.alarms)
        logging.getLogger("pymodbus").setLevel(logging.CRITICAL)  # it would log every failed attempt
        self._settings, self._alive = settings, site.is_watching
        self._places = {place for place in site.places if not place.mqtt}
        self._client = ModbusTcpClient(settings.host, port=settings.port, timeout=1, retries=0)
        self._beat, self._beaten = False, -math.inf
        self.positions: dict[Position, float] = {}

    def _write(self, coil: int | None, on: bool) -> None:
        if coil is not None:
            _accepted(self._client.write_coil(coil, on, device_id=self._settings.unit), f"coil {coil}")

    def _read(self, place: Position) -> float:
        assert place.modbus is not None
        kind = self._client.DATATYPE[place.type.upper()]
        answer = self._client.read_holding_registers(
            place.modbus, count=kind.value[1], device_id=self._settings.unit
        )
        value: Any = self._client.convert_from_registers(
            _accepted(answer, f"register {place.modbus}").registers, kind
        )
        return round(float(value) * place.scale, 6)

    def turn(self) -> None:
        try:
            if not self._client.connect():
                raise Unreachable(f"no connection to {self._settings.host}")
            # Written at every turn, since a PLC that has rebooted has forgotten it.
            for on in self.states():
                self._write(self._settings.coil, on)
            if self._alive() and time.monotonic() - self._beaten >= _BEAT - self.pause / 2:
                self._write(self._settings.heartbeat_coil, not self._beat)
                self._beat, self._beaten = not self._beat, time.monotonic()
            self.positions = {
                place: value for place in self._places if math.isfinite(value := self._read(place))
            }
        except Exception:
            self.positions = {}
            self._client.close()
            raise

    def release(self) -> None:
        self._client.close()
