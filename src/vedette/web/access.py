"""Where a page listens, and who may use it."""

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

SHORTEST_TOKEN = 16


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"
    port: int | None = None  # 0 is any free one, and None the page's usual one if that is free
    token: str | None = field(default=None, repr=False)
    certificate: Path | None = None
    key: Path | None = None
    operators: Mapping[str, str] = field(default_factory=dict, repr=False)  # each one's own token, by name

    def __post_init__(self) -> None:
        if self.token is not None and len(self.token) < SHORTEST_TOKEN:
            raise ValueError(f"a token needs {SHORTEST_TOKEN} characters or more")
        if len({self.token, *self.operators.values()}) <= len(self.operators):
            raise ValueError("each operator needs a token of their own")
        if not (self.token or self.operators or is_loopback(self.host)):
            raise ValueError(f"listening on {self.host} needs a `token`, since others could reach the page")
        if not 0 <= (self.port or 0) <= 65535:
            raise ValueError("a port runs from 0 to 65535")
