"""The labelling page's API."""

from contextlib import AbstractContextManager, suppress
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field, StringConstraints

from vedette.labelling.page.suggestions import offered
from vedette.labelling.page.training import Training
from vedette.labelling.page.workspace import Frame, Workspace
from vedette.media.images import encode_image, read_image, read_reduced
from vedette.utils.text import legible
from vedette.web.access import Access
from vedette.web.edits import Boxes
from vedette.web.server import page_app, serve

_USUAL_PORT = 8341


class Edit(BaseModel):
    boxes: Boxes
    version: str | None  # of the person's labels that were edited, if the frame had any
    confirmed: bool


class NewClass(BaseModel):
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Order(BaseModel):
    minutes: float = Field(gt=0, le=600)


def _row(frame: Frame) -> dict[str, Any]:
    doubt = None
    with suppress(ValueError, KeyError):
        doubt = float(frame.shown.notes["doubt"]) if frame.shown else None
    boxes = len(frame.shown.boxes) if frame.shown else 0
    return {"name": legible(frame.image.stem), "kind": frame.kind, "boxes": boxes, "doubt": doubt}


def _routes(workspace: Workspace, training: Training) -> APIRouter:
    api = APIRouter(prefix="/api")

    def numbered(number: int, name: str) -> Frame:
        """The name guards against a page that was left open while the folder changed."""
        if not (0 <= number < len(workspace.frames) and legible(workspace.frames[number].image.stem) == name):
            raise HTTPException(404, "There is no such frame. Reload the page.")
        return workspace.frames[number]

    @api.get("/frames")
    def frames() -> dict[str, Any]:
        with workspace.lock:
            about = {"name": legible(workspace.folder.resolve().name), "withheld": workspace.withheld}
            return about | {"classes": workspace.classes, "frames": list(map(_row, workspace.frames))}

    @api.get("/frames/{number}/picture")
    def picture(number: int, name: str, small: bool = False) -> Response:
        image = numbered(number, name).image
        if not small and image.suffix.lower() in (".jpg", ".jpeg"):
            return FileResponse(image, media_type="image/jpeg")
        pixels = read_reduced(image, (160, 160))[0] if small else read_image(image)
        return Response(encode_image(pixels, quality=75 if small else 95), media_type="image/jpeg")

    @api.get("/frames/{number}")
    def labels(number: int, name: str) -> dict[str, Any]:
        frame = numbered(number, name)
        with workspace.lock:
            boxes, carried = offered(workspace.frames, number)
            version = frame.edited and frame.edited.version
            return {"row": _row(frame), "boxes": boxes, "carried": carried, "version": version}

    @api.put("/frames/{number}")
    def save(number: int, name: str, edit: Edit) -> dict[str, Any]:
        with workspace.lock:
            workspace.edit(frame := numbered(number, name), edit.boxes, edit.version, edit.confirmed)
            version = frame.edited and frame.edited.version
            return {"row": _row(frame), "version": version, "withheld": workspace.withheld}

    @api.post("/classes")
    def add_class(new: NewClass) -> list[str]:
        workspace.add_classes([new.name])
        return workspace.classes

    @api.get("/training")
    def progress() -> dict[str, Any]:
        return training.state

    @api.post("/training")
    def train(order: Order) -> None:
        training.start(order.minutes)

    @api.delete("/training")
    def stop() -> None:
        training.stop()

    return api


def serving(workspace: Workspace, training: Training, access: Access) -> AbstractContextManager[str]:
    """Serves the page and yields its address."""
    app = page_app("vedette.labelling.page", access, workspace.folder / ".sessions.json")
    app.include_router(_routes(workspace, training))
    return serve(app, access, _USUAL_PORT)
