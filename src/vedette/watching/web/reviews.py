"""The API of reviews: frames whose boxes an operator corrects, as a data set for each model."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

from fastapi import APIRouter, HTTPException
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from vedette.utils import files
from vedette.utils.errors import unknown
from vedette.watching.cameras.model_slot import ModelSlot
from vedette.watching.watcher import Watcher
from vedette.watching.web.history import Id, download
from vedette.web.edits import Box, Boxes, Saved, require_version
from vedette.web.guard import Operator

_NO_MODEL = "other"  # the set of reviews whose model has left the site


class Review(BaseModel):
    boxes: Boxes
    version: str | None = None  # of the review that was edited; if it is left out, any is replaced
    camera: str | None = None  # of a captured frame, which has no event
    recorded: float | None = None


def _model_names(watcher: Watcher) -> dict[str, ModelSlot]:
    """A name for each model that is safe for a folder: that of its run, or of its file."""
    taken, names = {_NO_MODEL}, {}
    for slot in watcher.slots:
        place = slot.file.parent if slot.file.name == "model.onnx" else slot.file
        names[files.claim(re.sub(r"[^\w-]+", "-", place.name.removesuffix(".onnx")), taken)] = slot
    return names


def review_routes(watcher: Watcher) -> APIRouter:
    api, reviews = APIRouter(prefix="/api"), watcher.reviews

    def model_of(stored: str | None, camera: str | None, labels: Collection[str]) -> str:
        """The model that a frame belongs to. A renamed camera's is told by its labels, if only one fits."""
        models = _model_names(watcher)
        slot = watcher.cameras[camera].slot if camera in watcher.cameras else None
        fitting = [name for name, one in models.items() if set(labels) <= set(one.model.card.classes)]
        likely = [name for name in fitting if name == stored] or [n for n in fitting if models[n] is slot]
        return (likely or fitting)[0] if len(likely or fitting) == 1 else _NO_MODEL

    def described(name: str, saved: Saved | None, **given: Any) -> dict[str, Any]:
        """What the editor and the gallery show of a frame."""
        notes, models = saved.notes if saved else {}, _model_names(watcher)
        event = {} if "camera" in notes else watcher.store.event(name) or given
        camera, recorded = (notes.get(key) or event.get(key) for key in ("camera", "recorded"))
        own: dict[str, Any] = (
            saved.to_json() if saved else {"boxes": event.get("detections", []), "version": None}
        )
        labels = [box["label"] for box in own["boxes"]]
        model = model_of(notes.get("set"), camera, labels)
        slots = [models[model]] if model in models else models.values()
        classes = dict.fromkeys([label for slot in slots for label in slot.model.card.classes] + labels)
        facts = {"camera": camera, "recorded": recorded and float(recorded), "model": model}
        return {"id": name, **own, **facts, "classes": list(classes)}

    def listed(discarded: bool = False) -> list[dict[str, Any]]:
        names = reviews.names(discarded)
        return [described(name, saved) for name in names if (saved := reviews.read(name, discarded))]

    @api.get("/reviews")
    def reviewed(discarded: bool = False) -> list[dict[str, Any]]:
        return listed(discarded)

    @api.get("/reviews.zip")
    def archive(model: str | None = None) -> StreamingResponse:
        if model not in (None, _NO_MODEL, *(models := _model_names(watcher))):
            raise unknown("model", model or "", models)
        names = defaultdict[str, list[str]](list)
        for one in listed():
            names[one["model"]].append(one["id"])
        sets = {
            "reviewed" if len(models) == 1 and name in models else f"reviewed-{name}": (
                models[name].model if name in models else None,
                ids,
            )
            for name, ids in names.items()
            if model in (None, name)
        }

        def content() -> Iterator[bytes]:
            with tempfile.TemporaryFile() as file:
                reviews.archive(file, sets)
                file.seek(0)
                yield from iter(partial(file.read, 2**20), b"")

        return download(content(), "application/zip", "reviewed.zip")

    @api.get("/reviews/{name}")
    def review(name: Id) -> list[Box]:
        if saved := reviews.read(name):
            return saved.boxes
        raise HTTPException(404, "The frame has not been reviewed.")

    @api.get("/reviews/{name}/draft")
    def draft(name: Id, camera: str | None = None) -> dict[str, Any]:
        """The boxes to start from: the stored review's, or else the model's."""
        return described(name, reviews.read(name), camera=camera)

    @api.put("/reviews/{name}")
    def save(name: Id, review: Review, operator: Operator) -> dict[str, bool]:
        with reviews.lock:
            saved = reviews.read(name)
            if "version" in review.model_fields_set:
                require_version(saved, review.version)
            frame = described(name, saved, camera=review.camera, recorded=review.recorded)
            for label in (box.label for box in review.boxes if box.label not in frame["classes"]):
                raise unknown("label", label, frame["classes"])
            event = watcher.store.entry(name) or {}
            # The boxes of a false alarm are wrong, so unchanged they would teach the same mistake.
            if event.get("false_alarm") and review.boxes == list(
                map(Box.model_validate, event.get("detections", ()))
            ):
                reviews.discard(name)
                return {"stored": False}
            model = model_of(frame["model"], frame["camera"], [box.label for box in review.boxes])
            notes = {"camera": frame["camera"] or "", "recorded": frame["recorded"] or "", "set": model}
            reviews.save(name, review.boxes, **notes)
            watcher.store.note_action(operator, "review", frame["camera"], event.get("rule"), name)
            return {"stored": True}

    @api.delete("/reviews/{name}")
    def discard(name: Id, operator: Operator) -> None:
        watcher.store.note_action(operator, "discard review", draft(name)["camera"], event=name)
        reviews.discard(name)

    @api.post("/reviews/{name}/restore")
    def restore(name: Id) -> None:
        reviews.restore(name)

    return api
