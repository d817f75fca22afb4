"""The API of the cameras' health and the open alarms."""

from typing import Any

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import JSONResponse

from vedette.watching.camera import CameraWatch
from vedette.watching.watcher import Watcher


def _described(camera: CameraWatch) -> dict[str, Any]:
    """Field by field, so that a camera's address can never slip in."""
    rules = [
        {
            "name": name,
            "kind": rule.kind,
            "points": rule.zone or rule.crossing or [],
            "directions": rule.directions,
            "drawn": rule != camera.settings.rules[name],
        }
        for name, rule in camera.judge.rules.items()
    ]
    classes = camera.slot.model.card.classes
    return {
        "name": camera.name,
        "state": camera.state,
        "frames": camera.frames,
        "classes": classes,
        "rules": rules,
    }


def status_routes(watcher: Watcher) -> APIRouter:
    api = APIRouter()

    @api.get("/api/state")
    def state() -> dict[str, Any]:
        alarms = [
            {key: alarm.start[key] for key in ("id", "camera", "rule", "kind", "reason", "recorded")}
            | {"cleared": alarm.cleared, "acknowledged": alarm.acknowledged}
            for alarm in watcher.board.alarms()
        ]
        cameras = list(map(_described, watcher.cameras.values()))
        return {
            "name": watcher.site.name,
            "cameras": cameras,
            "alarms": alarms,
            "problems": watcher.problems(),
            "seq": watcher.store.seq,
        }

    @api.post("/api/alarms/{name}/acknowledge")
    def acknowledge(name: str) -> None:
        cameras = [alarm.start["camera"] for alarm in watcher.board.alarms() if alarm.start["id"] == name]
        if not cameras:
            raise HTTPException(404, "That alarm has ended.")
        watcher.cameras[cameras[0]].acknowledge(name)

    @api.get("/health")
    def health() -> Response:
        problems = watcher.problems()
        states = {name: camera.state for name, camera in watcher.cameras.items()}
        return JSONResponse(
            {"ok": not problems, "problems": problems, "cameras": states}, 503 if problems else 200
        )

    return api
