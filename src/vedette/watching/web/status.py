"""The API of the cameras' health and the open alarms."""

import time
from typing import Any

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import JSONResponse

from vedette.utils.errors import unknown
from vedette.watching.cameras.camera import CameraWatch
from vedette.watching.watcher import Watcher


def _described(camera: CameraWatch) -> dict[str, Any]:
    """Field by field, so that a camera's address can never slip in."""
    rules = [
        {
            "name": name,
            "kind": rule.kind,
            "points": rule.shape,
            "directions": getattr(rule, "directions", ("forward", "backward")),
            "drawn": rule != camera.settings.rules[name],
        }
        for name, rule in camera.rules.items()
    ]
    classes = camera.slot.model.card.classes
    return {
        "name": camera.name,
        "state": camera.state,
        "faults": camera.health.faults if camera.problem else [],
        "unmeasured": camera.unmeasured,
        "frames": camera.frames,
        "age": round(time.monotonic() - camera.monitor.analysed, 1) if camera.frames else None,
        "classes": classes,
        "rules": rules,
    }


def status_routes(watcher: Watcher) -> APIRouter:
    api = APIRouter()

    @api.get("/api/state")
    def state() -> dict[str, Any]:
        alarms = [
            {key: alarm.start[key] for key in ("id", "camera", "rule", "kind", "reason", "recorded")}
            | {
                "position": alarm.start.get("position"),
                "cleared": alarm.cleared,
                "acknowledged": alarm.acknowledged,
            }
            for alarm in watcher.alarms.open()
        ]
        cameras = list(map(_described, watcher.cameras.values()))
        return {
            "name": watcher.site.name,
            "cameras": cameras,
            "alarms": alarms,
            "problems": watcher.problems(),
            "rejected": {output: len(names) for output, names in watcher.store.rejected.items() if names},
            "seq": watcher.store.seq,
        }

    @api.post("/api/alarms/{name}/acknowledge")
    def acknowledge(name: str) -> None:
        cameras = [alarm.start["camera"] for alarm in watcher.alarms.open() if alarm.start["id"] == name]
        if not cameras:
            raise HTTPException(404, "That alarm has ended.")
        watcher.cameras[cameras[0]].monitor.acknowledge(name)

    @api.post("/api/view")
    def accept_view(camera: str) -> None:
        if camera not in watcher.cameras:
            raise HTTPException(404, str(unknown("camera", camera, watcher.cameras)))
        watcher.cameras[camera].accept_view()

    @api.post("/api/rejected/resend")
    def resend() -> None:
        for output in watcher.store.rejected:
            watcher.outputs[output].resend()

    @api.delete("/api/rejected")
    def dismiss() -> None:
        for output, names in watcher.store.rejected.items():
            for name in list(names):
                watcher.store.settle(output, name)

    @api.get("/health")
    def health() -> Response:
        report = watcher.health()
        return JSONResponse(report, 200 if report["ok"] else 503)

    return api
