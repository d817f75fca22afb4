"""The API of the cameras' health and the open alarms."""

from typing import Any

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import JSONResponse

from vedette.utils.errors import unknown
from vedette.watching.alarms.arming import Order
from vedette.watching.watcher import Watcher
from vedette.web.guard import Operator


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
        cameras = watcher.described()
        return {
            "name": watcher.site.name,
            "cameras": cameras,
            "alarms": alarms,
            "problems": watcher.problems(),
            "rejected": {output: len(names) for output, names in watcher.store.rejected.items() if names},
            "seq": watcher.store.seq,
        }

    @api.post("/api/alarms/{name}/acknowledge")
    def acknowledge(name: str, operator: Operator) -> None:
        if not (start := next((one.start for one in watcher.alarms.open() if one.start["id"] == name), None)):
            raise HTTPException(404, "That alarm has ended.")
        watcher.cameras[start["camera"]].monitor.acknowledge(name)
        watcher.store.note_action(operator, "acknowledge", start["camera"], start["rule"], name)

    @api.post("/api/arming")
    def arm(order: Order, operator: Operator) -> None:
        watcher.arming.obey(order, operator)

    @api.post("/api/view")
    def accept_view(camera: str, operator: Operator) -> None:
        if camera not in watcher.cameras:
            raise HTTPException(404, str(unknown("camera", camera, watcher.cameras)))
        watcher.cameras[camera].accept_view()
        watcher.store.note_action(operator, "accept view", camera)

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
