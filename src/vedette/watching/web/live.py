"""The API for live pictures and drawn shapes."""

import time
import uuid
from functools import lru_cache
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, ValidationError

from vedette.media.images import data_url, encode_image, write_image
from vedette.utils.errors import unknown
from vedette.watching.cameras.camera import CameraWatch
from vedette.watching.storage.recorder import AnalysedFrame
from vedette.watching.watcher import Watcher
from vedette.web.guard import Operator

_LARGEST = 960
Side = Annotated[int, Query(ge=32, le=_LARGEST)]  # the most pixels that a reduced picture has on a side


class Drawing(BaseModel):
    camera: str
    rule: str
    points: list[tuple[float, float]] | None


def live_routes(watcher: Watcher) -> APIRouter:
    api = APIRouter(prefix="/api")

    def named(camera: str) -> CameraWatch:
        if camera not in watcher.cameras:
            raise HTTPException(404, str(unknown("camera", camera, watcher.cameras)))
        return watcher.cameras[camera]

    def latest(camera: str) -> AnalysedFrame:
        if moment := named(camera).latest:
            return moment
        raise HTTPException(404, "The camera has given no picture yet.")

    @lru_cache(maxsize=4 * len(watcher.cameras))
    def encoded(camera: str, _frame: object, side: int) -> dict[str, Any]:
        """Once per frame and size, however many people watch."""
        moment, fps = latest(camera), named(camera).settings.fps
        pixels = moment.picture.fit(min((side, side), moment.picture.size, key=max))
        image = data_url("jpeg", encode_image(pixels, quality=75))
        return moment.to_json() | {"image": image, "interval": 1 / fps if fps else 0}

    @api.get("/frame")
    def frame(camera: str, side: Side = _LARGEST) -> dict[str, Any]:
        return encoded(camera, (named(camera).frames, latest(camera).clock), side)

    @api.post("/captures")
    def capture(camera: str) -> dict[str, Any]:
        moment, name = latest(camera), str(uuid.uuid4())
        watcher.media_store.put(f"{name}.jpg", lambda file: write_image(file, moment.picture.rgb()))
        if not watcher.media_store.has(f"{name}.jpg"):
            raise HTTPException(507, "There is no room to store the picture.")
        return {"id": name, "camera": camera, "recorded": time.time(), **moment.to_json()}

    @api.put("/shapes")
    def draw(drawing: Drawing, operator: Operator) -> None:
        if drawing.rule not in (rules := named(drawing.camera).settings.rules):
            raise unknown("rule", drawing.rule, rules)
        try:
            watcher.draw(drawing.camera, drawing.rule, drawing.points)
        except ValidationError as error:
            raise HTTPException(400, error.errors()[0]["msg"].removeprefix("Value error, ")) from error
        watcher.store.note_action(operator, "draw", drawing.camera, drawing.rule)

    return api
