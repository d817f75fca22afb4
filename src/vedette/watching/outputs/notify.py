"""Notifications with the snapshot, through Apprise: mail, ntfy, Telegram, DingTalk, WeCom and others."""

import math
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import apprise
from pydantic import Field, SecretStr

from vedette.utils.text import legible
from vedette.watching.alarms.incidents import CROSSING
from vedette.watching.config.fields import Seconds, check
from vedette.watching.config.site import Filtered
from vedette.watching.outputs.publisher import Publisher
from vedette.watching.outputs.worker import Context, Unreachable
from vedette.watching.storage.events import Event

_LISTED, _MOST = 10, 1000  # events that one message names, and that it counts
_SNAPSHOT_WAIT, _RETRY = 3.0, 10.0  # seconds


def _service(url: SecretStr) -> apprise.Apprise:
    """With nothing added if Apprise cannot use the address. It keeps no state on disk."""
    service = apprise.Apprise(
        asset=apprise.AppriseAsset(app_id="Vedette", app_desc="Vedette", image_url_mask="", image_url_logo="")
    )
    service.add(url.get_secret_value())
    return service


class Settings(Filtered):
    url: Annotated[
        SecretStr, check(lambda url: len(_service(url)) == 1, "it must be one address that Apprise knows")
    ]
    every: Annotated[Seconds, Field(ge=1)] = 30.0
    snapshot: bool = True

    def wants(self, event: Mapping[str, Any]) -> bool:
        return (
            event["type"] == "start"
            and bool(self.kinds or event["kind"] != CROSSING)
            and super().wants(event)
        )


def _notify(settings: Settings, title: str, body: str, picture: str | None = None) -> None:
    service = _service(settings.url)
    # A service that takes no attachments, such as DingTalk, still gets the text.
    attached = picture if settings.snapshot and all(one.attachment_support for one in service) else None
    text: dict[str, Any] = {
        "title": legible(" ".join(title.split())),
        "body": legible(body),
        "body_format": apprise.NotifyFormat.TEXT,
    }
    if not service.notify(**text, notify_type=apprise.NotifyType.WARNING, attach=attached):
        raise Unreachable("the service did not take the message")


def probe(settings: Settings, _folder: Path) -> str:
    _notify(settings, "Vedette: a test", "This comes from `vedette watch --check`. There is no alarm.")
    return "a test message was sent"


class Output(Publisher):
    def __init__(self, settings: Settings, site: Context) -> None:
        super().__init__(site.store)
        self._settings, self._site = settings, site
        self._not_before, self._failed = -math.inf, False

    def _line(self, event: Event) -> str:
        when = datetime.fromtimestamp(event["recorded"], UTC).astimezone(self._site.settings().timezone)
        return f"{when:%Y-%m-%d %H:%M:%S}  {event['camera']}, {event['rule']}: {event['reason']}"

    def _send_together(self, events: Sequence[Event]) -> None:
        first, picture = events[0], self._site.media / f"{events[0]['id']}.jpg"
        end = time.monotonic() + min(first["recorded"] + _SNAPSHOT_WAIT - time.time(), _SNAPSHOT_WAIT)
        while "size" in first and not picture.is_file() and time.monotonic() < end:
            time.sleep(0.05)
        lines = [
            *map(self._line, events[:_LISTED]),
            *[f"and {len(events) - _LISTED} more"] * (len(events) > _LISTED),
        ]
        more = f" (+{len(events) - 1})" * (len(events) > 1)
        title = f"{self._site.settings().name}: {first['camera']}, {first['reason']}{more}"
        _notify(self._settings, title, "\n".join(lines), str(picture) if picture.is_file() else None)

    def turn(self) -> None:
        """Events that come within `every` of a message wait in the store, and go out together in the next."""
        while batch := self._store.undelivered(self.name, _MOST):
            if events := [event for _, event in batch if self._settings.wants(event)]:
                if time.monotonic() < self._not_before:
                    if self._failed:
                        raise Unreachable("the service did not take the message")
                    return
                self._failed, self._not_before = True, time.monotonic() + min(_RETRY, self._settings.every)
                self._send_together(events)
                self._failed, self._not_before = False, time.monotonic() + self._settings.every
            self._store.delivered(self.name, batch[-1][0])
