"""The API of past events and their pictures."""

import csv
import io
import json
import math
import pathlib
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Response
from fastapi.responses import FileResponse, StreamingResponse
from pydantic import BaseModel, BeforeValidator, FiniteFloat

from vedette.media.images import encode_image, read_reduced
from vedette.utils.text import as_cell
from vedette.watching.config.fields import time_zone
from vedette.watching.storage.events import Event, Filter, Store
from vedette.watching.storage.media import NAME
from vedette.watching.storage.report import report
from vedette.watching.watcher import Watcher
from vedette.watching.web.live import Side
from vedette.web.guard import Operator

Id = Annotated[str, Path(pattern=f"^{NAME}$")]
Chosen = Annotated[Filter, Depends()]
_COLUMNS = (
    "recorded",
    "camera",
    "rule",
    "type",
    "kind",
    "reason",
    "time",
    "lasted",
    "acknowledged",
    "label",
    "direction",
    "position",
    "id",
    "alarm",
    "false_alarm",
    "acknowledged_by",
    "track",
)


class Verdict(BaseModel):
    false_alarm: bool


def _cell(column: str, value: Any, zone: ZoneInfo | None) -> Any:
    if column in ("recorded", "acknowledged") and value:
        return datetime.fromtimestamp(value, UTC).astimezone(zone).isoformat(timespec="milliseconds")
    return as_cell(json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value)


def _table(store: Store, chosen: Filter, zone: ZoneInfo | None) -> Iterator[bytes]:
    yield ",".join(_COLUMNS).encode("utf-8-sig") + b"\r\n"  # the mark makes Excel read UTF-8
    while events := store.history(chosen, 2000):
        csv.writer(text := io.StringIO()).writerows(
            [_cell(key, event.get(key), zone) for key in _COLUMNS] for event in events
        )
        yield text.getvalue().encode(errors="replace")
        chosen = replace(chosen, before=events[-1]["seq"])


def download(content: Iterator[bytes], kind: str, name: str) -> StreamingResponse:
    return StreamingResponse(
        content, media_type=kind, headers={"Content-Disposition": f"attachment; filename={name}"}
    )


def history_routes(watcher: Watcher) -> APIRouter:
    api, store, reviews = APIRouter(prefix="/api"), watcher.store, watcher.reviews

    def stored_picture(name: str) -> pathlib.Path:
        if file := reviews.picture(name):
            return file
        raise HTTPException(404, "The picture is not stored.")

    def described(event: Event) -> dict[str, Any]:
        name = event["id"]
        stored = {"snapshot": bool(reviews.picture(name)), "clip": watcher.media_store.has(f"{name}.mp4")}
        return event | stored | {"reviewed": reviews.has(name)}

    @api.get("/events")
    def events(chosen: Chosen, limit: Annotated[int, Query(ge=1, le=1000)] = 50) -> list[dict[str, Any]]:
        return list(map(described, store.history(chosen, limit)))

    @api.get("/events/{name}")
    def event(name: Id) -> dict[str, Any]:
        if found := store.entry(name):
            return described(found) | {"age": round(time.time() - found["recorded"], 1)}
        raise HTTPException(404, "The event is not stored.")

    @api.put("/events/{name}/verdict")
    def judge(name: Id, verdict: Verdict, operator: Operator) -> None:
        found = event(name)
        for marked in {name, found.get("alarm") or name}:
            store.mark_false(marked, verdict.false_alarm)
        action = "mark false" if verdict.false_alarm else "mark real"
        store.note_action(operator, action, found["camera"], found["rule"], name)

    @api.get("/report")
    def shift_report(since: FiniteFloat | None = None, until: FiniteFloat | None = None) -> dict[str, Any]:
        end = min(time.time(), math.inf if until is None else until)
        return report(store, end - 86400 if since is None else since, end)

    @api.get("/names")
    def names() -> list[tuple[str, str]]:
        return store.names()

    @api.get("/counts")
    def counts(chosen: Chosen) -> list[dict[str, Any]]:
        return store.counts(chosen)

    @api.get("/events.csv")
    def table(
        chosen: Chosen, zone: Annotated[Any, BeforeValidator(lambda name: name and time_zone(name))] = None
    ) -> StreamingResponse:
        return download(_table(store, chosen, zone), "text/csv", "events.csv")

    @api.get("/media/{name}.jpg")
    def snapshot(name: Id) -> FileResponse:
        return FileResponse(stored_picture(name))

    @api.get("/media/{name}/thumbnail.jpg")
    def thumbnail(name: Id, side: Side = 160) -> Response:
        pixels, _ = read_reduced(stored_picture(name), (side, side))
        return Response(encode_image(pixels, quality=75), media_type="image/jpeg")

    @api.get("/media/{name}.mp4")
    def clip(name: Id) -> FileResponse:
        if (file := watcher.media_store.folder / f"{name}.mp4").is_file():
            return FileResponse(file)
        raise HTTPException(404, "The clip is not stored.")

    return api
