"""`watch --check`: trying a site's cameras and outputs once, with no store and no alarm."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

from vedette.media.picture import Picture
from vedette.media.video import read_video
from vedette.runtime.model import Model
from vedette.runtime.preprocess import reduce
from vedette.utils.errors import VedetteError
from vedette.utils.text import counted
from vedette.utils.threads import parallel_map
from vedette.watching.cameras.feeds import LiveFeed
from vedette.watching.cameras.model_slot import ModelSlot
from vedette.watching.cameras.tamper import TamperDetector
from vedette.watching.config.site import Camera
from vedette.watching.config.site_file import SiteFile, Source, live_source
from vedette.watching.outputs import output_named
from vedette.watching.outputs.worker import Unreachable, told

_PATIENCE = 12.0  # seconds for a live camera's first picture


def _first_picture(source: Source, camera: Camera) -> Picture:
    if source.file:
        return next(read_video(source.file)).picture
    with closing(LiveFeed(source, camera.ffmpeg_options, camera.offline_after)) as feed:
        end = time.monotonic() + _PATIENCE
        while time.monotonic() < end and feed.fault == "no picture":
            if (frame := feed.read(0.1)) and not frame[0].damaged:
                return frame[0]
        raise Unreachable(feed.fault)


def _probe_camera(source: Source, camera: Camera, model: Model) -> str:
    picture = _first_picture(source, camera)
    if fault := TamperDetector(camera.least_detail, 0).check(reduce(picture, model.card).rgb(), 0):
        raise Unreachable(f"its picture is {fault}")
    labels = model.infer(picture, model.confidence(camera.conf)).regions().labels
    found = counted({label: labels.count(label) for label in labels}) or "nothing"
    return "{}x{}, and the model sees {}".format(*picture.size, found)


def check_site(file: SiteFile, slots: dict[str, ModelSlot]) -> list[dict[str, Any]]:
    """A row for each camera and output, with `ok` and what was seen or what went wrong."""
    probes: dict[tuple[str, str], Callable[[], str]] = {
        ("camera", name): partial(_probe_camera, file.sources[name], camera, slots[name].model)
        for name, camera in file.site.cameras.items()
    }
    for name, camera in file.site.cameras.items():
        if main := camera.main_stream and live_source(camera.main_stream.get_secret_value()):
            probes["main stream", name] = partial(_probe_camera, main, camera, slots[name].model)
    for name, settings in file.site.used_outputs.items():
        probes["output", name] = partial(output_named(name).probe, settings, file.folder)

    def row(key: tuple[str, str]) -> dict[str, Any]:
        try:
            return {"part": key[0], "name": key[1], "ok": True, "detail": probes[key]()}
        except Exception as error:  # whatever fails, the other parts are still tried
            return {"part": key[0], "name": key[1], "ok": False, "detail": told(error)}

    return list(parallel_map(row, probes, 16))


def require_ok(rows: list[dict[str, Any]]) -> None:
    if failed := [row["name"] for row in rows if not row["ok"]]:
        raise VedetteError(f"These do not work: {', '.join(failed)}.")
