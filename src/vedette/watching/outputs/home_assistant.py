"""Home Assistant's MQTT discovery: a device for each camera, with its state and its rules."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from vedette.utils.version import VERSION

_EXPIRY = 30  # seconds without a state, after which a sensor is unavailable
_UNKNOWN = "None"


def slug(*names: str) -> str:
    """An id of ASCII letters, digits and underscores, which differs for any other names."""
    readable = re.sub(r"[^a-z0-9]+", "_", " ".join(names).lower()).strip("_")[:40]
    return f"{readable}_{sha256(ascii(names).encode()).hexdigest()[:6]}".lstrip("_")


@dataclass(frozen=True)
class Entity:
    config_topic: str
    config: dict[str, Any]
    state: str


def entities(
    prefix: str, topic: str, cameras: Sequence[Mapping[str, Any]], commands: bool
) -> Iterator[Entity]:
    """`cameras` are as `/api/state` has them. A rule that is not being watched is unknown, and never off."""

    def entity(component: str, camera: str, rule: str, name: str, state: str, **more: Any) -> Entity:
        own = slug(camera, rule, component)
        config = {
            "name": name,
            "unique_id": f"{slug(topic)}_{own}",
            "state_topic": f"{topic}/entities/{own}",
            "availability_topic": f"{topic}/status",
            "device": {"identifiers": [slug(topic, camera)], "name": camera, "manufacturer": "Vedette"},
            "origin": {"name": "Vedette", "sw_version": VERSION},
        }
        return Entity(f"{prefix}/{component}/{slug(topic)}/{own}/config", config | more, state)

    for camera in cameras:
        name = camera["name"]
        yield entity("sensor", name, "", "State", camera["state"], expire_after=_EXPIRY)
        watching = camera["state"] in ("normal", "abnormal", "disarmed") and not camera["faults"]
        for rule in camera["rules"]:
            title = rule["name"]
            if rule["kind"] != "crossing":
                state = "ON" if rule["alarms"] else "OFF" if watching and rule["armed"] else _UNKNOWN
                yield entity(
                    "binary_sensor", name, title, title, state, device_class="problem", expire_after=_EXPIRY
                )
            if commands:
                on, off = (
                    json.dumps({"action": one, "camera": name, "rule": title}) for one in ("arm", "disarm")
                )
                switch = {"command_topic": f"{topic}/arming", "payload_on": on, "payload_off": off}
                state = "ON" if rule["armed"] else "OFF"
                yield entity(
                    "switch", name, title, f"{title} armed", state, state_on="ON", state_off="OFF", **switch
                )
