"""The API of past events, their pictures and their reviews."""

import csv
import io
import json
import pathlib
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Response
from fastapi.responses import FileResponse, StreamingResponse
from pydantic import BaseModel, Field, FiniteFloat

from vedette.media.images import encode_image, read_reduced
from vedette.utils.errors import unknown
from vedette.utils.text import as_cell
from vedette.watching.storage.events import Filter, Store
from vedette.watching.storage.media import NAME
from vedette.watching.watcher import Watcher
from vedette.watching.web.live import Side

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
)


class Box(BaseModel):
    label: str
    box: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]


class Review(BaseModel):
    boxes: list[Box] = Field(max_length=2000)


def _cell(column: str, value: Any) -> Any:
    if column in ("recorded", "acknowledged") and value:
        return datetime.fromtimestamp(value, UTC).astimezone().isoformat(timespec="milliseconds")
    return as_cell(json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value)


def _table(store: Store, chosen: Filter) -> Iterator[bytes]:
    yield ",".join(_COLUMNS).encode("utf-8-sig") + b"\r\n"  # the mark makes Excel read UTF-8
    while events := store.history(chosen, 2000):
        csv.writer(text := io.StringIO()).writerows(
            [_cell(key, event.get(key)) for key in _COLUMNS] for event in events
        )
        yield text.getvalue().encode(errors="replace")
        chosen = replace(chosen, before=events[-1]["seq"])


def _download(content: Iterator[bytes], kind: str, name: str) -> StreamingResponse:
    return StreamingResponse(
        content, media_type=kind, headers={"Content-Disposition": f"attachment; filename={name}"}
    )


def history_routes(watcher: Watcher) -> APIRouter:
    api, store, reviews = APIRouter(prefix="/api"), watcher.store, watcher.reviews

    def stored_picture(name: str) -> pathlib.Path:
        if file := reviews.picture(name):
            return file
        raise HTTPException(404, "The picture is not stored.")

    @api.get("/events")
    def events(chosen: Chosen, limit: Annotated[int, Query(ge=1, le=1000)] = 50) -> list[dict[str, Any]]:
        return [
            event
            | {
                "snapshot": bool(reviews.picture(name)),
                "clip": watcher.media_store.has(f"{name}.mp4"),
                "reviewed": reviews.has(name),
            }
            for event in store.history(chosen, limit)
            if (name := event["id"])
        ]

    @api.get("/events/{name}")
    def event(name: Id) -> dict[str, Any]:
        if found := store.event(name):
            return found
        raise HTTPException(404, "The event is not stored.")

    @api.get("/counts")
    def counts(chosen: Chosen) -> list[dict[str, Any]]:
        return store.counts(chosen)

    @api.get("/events.csv")
    def table(chosen: Chosen) -> StreamingResponse:
        return _download(_table(store, chosen), "text/csv", "events.csv")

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

    @api.get("/reviews")
    def reviewed() -> list[str]:
        return reviews.names()

    @api.get("/reviews.zip")
    def archive() -> StreamingResponse:
        def content() -> Iterator[bytes]:
            with tempfile.TemporaryFile() as file:
                reviews.archive(file)
                file.seek(0)
                yield from iter(partial(file.read, 2**20), b"")

        return _download(content(), "application/zip", "reviewed.zip")

    @api.get("/reviews/{name}")
    def review(name: Id) -> list[dict[str, Any]]:
        if reviews.has(name):
            return reviews.boxes(name)
        raise HTTPException(404, "The frame has not been reviewed.")

    @api.put("/reviews/{name}")
    def save(name: Id, review: Review) -> None:
        classes = dict.fromkeys(label for slot in watcher.slots for label in slot.model.card.classes)
        for label in (box.label for box in review.boxes if box.label not in classes):
            raise unknown("label", label, classes)
        reviews.save(name, [box.label for box in review.boxes], [box.box for box in review.boxes])

    @api.delete("/reviews/{name}")
    def remove(name: Id) -> None:
        reviews.remove(name)

    return api
