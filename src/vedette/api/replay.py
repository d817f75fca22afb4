"""`replay`: a site's rules on recordings, with no outputs and no store."""

import tempfile
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from vedette.utils.errors import VedetteError
from vedette.utils.files import PAGE, PathLike, require_replaceable
from vedette.watching.replay.mistakes import MOST
from vedette.watching.replay.site import advice, recordings, replay_camera, rules_table
from vedette.watching.replay.truth import read_truth
from vedette.watching.service import prepare
from vedette.watching.storage.shapes import Shapes

_REPORT = "replay.html"


def _unix_time(began: str | datetime | None, zone: ZoneInfo | None) -> float | None:
    try:
        moment = datetime.fromisoformat(began) if isinstance(began, str) else began
    except ValueError as error:
        raise VedetteError(f"--began takes a time like '2027-01-08 14:30:00', not {began!r}.") from error
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp() if moment else None


def replay(
    site: PathLike,
    *,
    truth: PathLike | None = None,
    video: Mapping[str, PathLike] | None = None,
    began: str | datetime | None = None,
    out: PathLike | None = None,
) -> dict[str, Any]:
    """Runs each camera's rules on its recording. `video` gives recordings by camera, as for live ones.

    With a `truth` file, it scores each rule, tries other settings, and writes a page of mistakes in `out`,
    which is by default a temporary folder. `began` is when the recordings did, for a live camera's history.
    """
    file, slots = prepare(site)
    videos, shapes = (
        recordings(file, video or {}),
        Shapes(file.storage / "shapes.json", file.site, tidy=False),
    )
    rules = {name: shapes.rules(name) for name in file.site.cameras}
    incidents = (
        None if truth is None else read_truth(Path(truth), rules, _unix_time(began, file.site.timezone))
    )
    if out is not None:
        require_replaceable(Path(out) / _REPORT, PAGE)
    cameras, pictures = {}, []
    for name, path in videos.items():
        own = None if incidents is None else [one for one in incidents if one.camera == name]
        cameras[name], mistakes = replay_camera(file, name, path, slots[name].model, rules[name], own)
        pictures += mistakes
    result: dict[str, Any] = {"cameras": cameras, "advice": list(advice(cameras))}
    if incidents is not None:
        from vedette.reports.html import write_page  # matplotlib takes a while to load

        page = Path(out or tempfile.mkdtemp(prefix="vedette-")) / _REPORT
        values = {
            "rules": rules_table(cameras),
            "advice": result["advice"],
            "pictures": pictures,
            "most": MOST,
        }
        write_page(page, _REPORT, "vedette.watching.replay", title=f"Replay of {file.site.name}", **values)
        result["report"] = str(page)
    return result
