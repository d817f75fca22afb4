"""Each event as an HTTP POST."""

import math
import time
from contextlib import suppress

import requests
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from vedette.watching.outputs.outbox import Failed, Publisher, Rejected
from vedette.watching.outputs.worker import Unreachable
from vedette.watching.site import Webhook
from vedette.watching.store import Event, Store

_ABOUT_THE_EVENT = {400, 406, 409, 412, 413, 415, 422}
_BUSY = {408, 425, 429, 502, 503, 504}
_LONGEST_WAIT = 3600.0  # seconds that Retry-After may ask for


class WebhookOutput(Publisher):
    name = "webhook"

    def __init__(self, settings: Webhook, store: Store) -> None:
        super().__init__(store)
        self._settings, self._session = settings, requests.Session()
        self._not_before = -math.inf

    def send(self, event: Event) -> None:
        if time.monotonic() < self._not_before:
            raise Unreachable("it has asked for a pause")
        headers = {name: value.get_secret_value() for name, value in self._settings.headers.items()}
        # A redirect would turn the POST into a GET that delivers nothing, and take the headers elsewhere.
        with self._session.post(
            self._settings.url.get_secret_value(),
            json=event,
            headers=headers | {"Idempotency-Key": event["id"]},
            timeout=5,
            allow_redirects=False,
            verify=str(self._settings.ca) if self._settings.ca else True,
            stream=True,  # the answer's body is never read
        ) as answer:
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
