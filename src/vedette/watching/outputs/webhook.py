"""Each event as an HTTP POST."""

import requests

from vedette.watching.outputs.outbox import Courier
from vedette.watching.outputs.worker import Unreachable
from vedette.watching.site import Webhook
from vedette.watching.store import Event, Store


class WebhookOutput(Courier):
    name = "webhook"

    def __init__(self, settings: Webhook, store: Store) -> None:
        super().__init__(store)
        self._settings, self._session = settings, requests.Session()

    def send(self, event: Event) -> None:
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
            if not 200 <= answer.status_code < 300:
                raise Unreachable(f"it answered with status {answer.status_code}")
