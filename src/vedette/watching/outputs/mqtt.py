"""Events to an MQTT broker, and positions from it."""

import json
import math
import socket
import ssl
import threading
import time
import uuid
from contextlib import suppress
from hashlib import sha256
from typing import Any, Self

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion
from pydantic import SecretStr, model_validator

from vedette.utils.errors import VedetteError
from vedette.watching.config.fields import File, Name, Port, Section, Topic
from vedette.watching.outputs.publisher import Publisher
from vedette.watching.outputs.worker import Context, Unreachable
from vedette.watching.storage.events import Event

_KEEPALIVE = 10  # seconds; the broker sends the last will after one and a half times this
_CONNECTING = 3.0  # seconds for the first connection, before its lack counts as a fault
_STATE_EVERY = 10.0  # seconds
_LONGEST_POSITION = 1024  # bytes


class Settings(Section):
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
    def _whole(self) -> Self:
        if (self.password and not self.username) or (self.key and not self.certificate):
            raise ValueError("a `password` needs a `username`, and a `key` a `certificate`")
        return self


def _position(payload: bytes) -> Any:
    """JSON if it is that, or else text."""
    text = payload.decode(errors="replace")
    try:
        json.dumps(value := json.loads(text), allow_nan=False)
    except ValueError, RecursionError:
        return text
    return value


class Output(Publisher):
    name = "mqtt"

    def __init__(self, settings: Settings, site: Context) -> None:
        super().__init__(store := site.store)
        self._health, self._hung = site.health, site.is_hung
        self._status, self._state, self._stated = "", "", -math.inf
        self._settings, self._topics = settings, {place.mqtt for place in site.places if place.mqtt}
        self.positions: dict[str, Any] = {}  # by topic, while connected
        self._news, self._acknowledged = threading.Condition(), set[int]()
        self._in_flight: tuple[str, int] | None = None  # an event's id, and paho's for its message
        self._refusal = ""
        # With the same id, a new session ends the old one, whose last will would otherwise come after it.
        identity = ascii((socket.gethostname(), uuid.getnode(), store.file.absolute(), settings.topic))
        name = f"vedette{sha256(identity.encode()).hexdigest()[:16]}"  # every broker takes 23 characters
        self._client = client = paho.Client(CallbackAPIVersion.VERSION2, name)
        if settings.username:
            client.username_pw_set(
                settings.username, settings.password.get_secret_value() if settings.password else None
            )
        if secure := bool(settings.tls or settings.ca or settings.certificate):
            try:
                context = ssl.create_default_context(cafile=settings.ca)
                if settings.certificate:
                    context.load_cert_chain(settings.certificate, settings.key, password="")
            except ssl.SSLError as error:
                raise VedetteError(
                    f"outputs.mqtt: `ca`, `certificate` and `key` must be plain PEM files ({error})."
                ) from error
            client.tls_set_context(context)
        client.will_set(f"{settings.topic}/status", "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 1)
        client.on_connect, client.on_publish, client.on_message = (
            self._connected,
            self._published,
            self._received,
        )
        client.on_disconnect = lambda *_: self.positions.clear()
        client.connect_async(settings.host, settings.port or (8883 if secure else 1883), _KEEPALIVE)

    def _connected(self, client: Any, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        self._refusal = f" ({reason})" if reason.is_failure else ""
        if not reason.is_failure:
            client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._status = self._state = ""  # the next turn publishes them
            for topic in self._topics:
                client.subscribe(topic)
            self.wake()
        with self._news:
            self._news.notify_all()

    def _published(self, _client: Any, _data: Any, number: int, *_: Any) -> None:
        with self._news:
            self._acknowledged.add(number)
            self._news.notify_all()

    def _received(self, _client: Any, _data: Any, message: Any) -> None:
        self.positions[message.topic] = (
            _position(message.payload) if len(message.payload) <= _LONGEST_POSITION else None
        )

    def start(self) -> None:
        self._patient_until = time.monotonic() + _CONNECTING
        self._client.loop_start()
        super().start()

    def turn(self) -> None:
        with self._news:
            if not self._news.wait_for(self._client.is_connected, self._patient_until - time.monotonic()):
                raise Unreachable(f"no connection to {self._settings.host}{self._refusal}")
        if not self._status:
            self._announce()
        super().turn()
        self._announce()

    def _announce(self) -> None:
        """The state is repeated and not retained, so that a dead watcher leaves no "normal" behind."""
        topic, state = self._settings.topic, json.dumps(self._health())
        if (status := "offline" if self._hung() else "online") != self._status:
            self._status = status
            self._client.publish(f"{topic}/status", status, qos=1, retain=True)
        if state != self._state or time.monotonic() - self._stated > _STATE_EVERY:
            self._state, self._stated = state, time.monotonic()
            self._client.publish(f"{topic}/health", state)

    def _publish(self, name: str, topic: str, payload: str, retain: bool = False) -> None:
        # paho keeps an unacknowledged message and sends it again by itself, so each is handed over once.
        if not self._in_flight or self._in_flight[0] != name:
            with self._news:
                self._acknowledged.clear()
            self._in_flight = (
                name,
                self._client.publish(f"{self._settings.topic}/{topic}", payload, 1, retain).mid,
            )
        number = self._in_flight[1]
        with self._news:
            if not self._news.wait_for(lambda: number in self._acknowledged, 2):
                raise Unreachable("the broker does not acknowledge")

    def send(self, event: Event) -> None:
        self._publish(event["id"], "events", json.dumps(event))

    def release(self) -> None:
        if self._client.is_connected():
            with suppress(Unreachable):  # a clean goodbye sends no last will
                self._publish("goodbye", "status", "offline", retain=True)
        self._client.disconnect()
        self._client.loop_stop()
