"""Each event as an HTTP POST."""

import math
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import requests
from pydantic import Field, SecretStr
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from vedette.watching.config.fields import File, check
from vedette.watching.config.site import Filtered
from vedette.watching.outputs.publisher import Failed, Publisher, Rejected
from vedette.watching.outputs.worker import Context, Unreachable
from vedette.watching.storage.events import Event

_ABOUT_THE_EVENT = {400, 406, 409, 412, 413, 415, 422}
_BUSY = {408, 425, 429, 502, 503, 504}
_LONGEST_WAIT = 3600.0  # seconds that Retry-After may ask for


def _is_web_address(url: SecretStr) -> bool:
    return bool(re.match(r"https?://[^/\s]", url.get_secret_value()))


class Settings(Filtered):
    url: Annotated[SecretStr, check(_is_web_address, "it must begin with http:// or https://")]
    headers: dict[str, SecretStr] = Field(default_factory=dict)
    ca: File | None = None

    @property
    def request(self) -> dict[str, Any]:
        return {
            "url": self.url.get_secret_value(),
            "headers": {name: value.get_secret_value() for name, value in self.headers.items()},
            "timeout": 5,
            # A redirect would turn the POST into a GET that delivers nothing, and take the headers elsewhere.
            "allow_redirects": False,
            "verify": str(self.ca) if self.ca else True,
            "stream": True,  # the answer's body is never read
        }


def probe(settings: Settings, _folder: Path) -> str:
    """Asks with OPTIONS, since a POST would be taken for an event."""
    with requests.options(**settings.request) as answer:
        if answer.status_code in (401, 403) or answer.is_redirect:
            raise Unreachable(f"it answered with status {answer.status_code}")
        return f"it answers OPTIONS with status {answer.status_code}; no event was sent"


class Output(Publisher):
    name = "webhook"

    def __init__(self, settings: Settings, site: Context) -> None:
        super().__init__(site.store)
        self._settings, self._session = settings, requests.Session()
        self._not_before = -math.inf

    def wants(self, event: Event) -> bool:
        return self._settings.wants(event)

    def send(self, event: Event) -> None:
        if time.monotonic() < self._not_before:
            raise Unreachable("it has asked for a pause")
        request = self._settings.request
        request["headers"]["Idempotency-Key"] = event["id"]
        with self._session.post(json=event, **request) as answer:
            status, wait = answer.status_code, answer.headers.get("Retry-After")
        if 200 <= status < 300:
            return
        if wait:
            with suppress(InvalidHeader):
                self._not_before = time.monotonic() + min(Retry().parse_retry_after(wait), _LONGEST_WAIT)
        failure = (
            Unreachable if wait or status in _BUSY else Rejected if status in _ABOUT_THE_EVENT else Failed
        )
        raise failure(f"it answered with status {status}")
