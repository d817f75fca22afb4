"""Events to an MQTT broker, and positions from it."""

import json
import math
import socket
import ssl
import threading
import time
import uuid
from collections import deque
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Self

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion
from pydantic import SecretStr, ValidationError, model_validator

from vedette.utils.errors import VedetteError
from vedette.utils.progress import say
from vedette.watching.alarms.arming import Order
from vedette.watching.config.fields import File, Name, Port, Section, Topic
from vedette.watching.outputs.home_assistant import Entity, entities, slug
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
    commands: bool = False
    home_assistant: bool = False
    discovery_prefix: Topic = "homeassistant"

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


def _client(settings: Settings, name: str) -> paho.Client:
    """It connects once its loop is started."""
    client = paho.Client(CallbackAPIVersion.VERSION2, name)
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
    client.connect_async(settings.host, settings.port or (8883 if secure else 1883), _KEEPALIVE)
    return client


def probe(settings: Settings, _folder: Path) -> str:
    """Signs in under an id of its own, so that a running watcher keeps its session."""
    client, answers = _client(settings, ""), SimpleQueue[Any]()
    client.on_connect = lambda _client, _data, _flags, reason, _properties: answers.put(reason)
    client.loop_start()
    try:
        if (reason := answers.get(timeout=5)).is_failure:
            raise Unreachable(f"{settings.host} refuses ({reason})")
    except Empty:
        raise Unreachable(f"no connection to {settings.host}") from None
    finally:
        client.disconnect()
        client.loop_stop()
    return "the broker lets it sign in"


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
        self._refusal, self._site = "", site
        self._shown: dict[str, Entity] = {}  # to Home Assistant, by the topic of each one's settings
        self._orders: deque[bytes] = deque(maxlen=100)
        self._retained: deque[str] = deque()  # topics of entities that the broker has, perhaps from before
        # With the same id, a new session ends the old one, whose last will would otherwise come after it.
        identity = ascii((socket.gethostname(), uuid.getnode(), store.file.absolute(), settings.topic))
        name = f"vedette{sha256(identity.encode()).hexdigest()[:16]}"  # every broker takes 23 characters
        self._client = client = _client(settings, name)
        client.will_set(f"{settings.topic}/status", "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 1)
        client.on_connect, client.on_publish, client.on_message = (
            self._connected,
            self._published,
            self._received,
        )
        client.on_disconnect = lambda *_: self.positions.clear()

    def _connected(self, client: Any, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        self._refusal = f" ({reason})" if reason.is_failure else ""
        if not reason.is_failure:
            client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._status = self._state = ""  # the next turn publishes them
            settings, self._shown = self._settings, {}
            discovered = f"{settings.discovery_prefix}/+/{slug(settings.topic)}/+/config"
            for topic in (*self._topics, *[discovered] * settings.home_assistant):
                client.subscribe(topic)
            if settings.commands:
                client.subscribe(f"{settings.topic}/arming", qos=1)
            self.wake()
        with self._news:
            self._news.notify_all()

    def _published(self, _client: Any, _data: Any, number: int, *_: Any) -> None:
        with self._news:
            self._acknowledged.add(number)
            self._news.notify_all()

    def _received(self, _client: Any, _data: Any, message: Any) -> None:
        small = len(message.payload) <= _LONGEST_POSITION
        if message.topic in self._topics:
            self.positions[message.topic] = _position(message.payload) if small else None
        elif message.topic == f"{self._settings.topic}/arming":
            if small and not message.retain:  # a retained order would be obeyed again at every connection
                self._orders.append(message.payload)
                self.wake()
        elif message.retain:
            self._retained.append(message.topic)

    def _obey(self) -> None:
        while self._orders:
            try:
                self._site.obey(Order.model_validate_json(self._orders.popleft()), "MQTT")
            except ValidationError as error:
                say(f"Warning: an order over MQTT was refused: {error.errors()[0]['msg']}")
            except (VedetteError, OSError) as error:
                say(f"Warning: an order over MQTT was refused: {error}")

    def _discover(self, repeat: bool) -> None:
        """Tells Home Assistant of each entity and its state, and removes those that have left the site."""
        settings, before, publish = self._settings, self._shown, self._client.publish
        current = entities(settings.discovery_prefix, settings.topic, self._site.cameras(), settings.commands)
        self._shown = shown = {entity.config_topic: entity for entity in current}
        known = {*before, *(self._retained.popleft() for _ in range(len(self._retained)))}
        for topic in known - shown.keys():
            publish(topic, b"", qos=1, retain=True)
        for topic, entity in shown.items():
            if topic not in before:
                publish(topic, json.dumps(entity.config), qos=1, retain=True)
            if repeat or entity != before.get(topic):
                publish(entity.config["state_topic"], entity.state)

    def start(self) -> None:
        self._patient_until = time.monotonic() + _CONNECTING
        self._client.loop_start()
        super().start()

    def turn(self) -> None:
        with self._news:
            if not self._news.wait_for(self._client.is_connected, self._patient_until - time.monotonic()):
                raise Unreachable(f"no connection to {self._settings.host}{self._refusal}")
        self._obey()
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
        due = state != self._state or time.monotonic() - self._stated > _STATE_EVERY
        if self._settings.home_assistant:
            self._discover(repeat=due)
        if due:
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
