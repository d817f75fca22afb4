"""`replay`: a site's rules on recordings, with no outputs and no store."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vedette.utils.files import PAGE, PathLike, require_replaceable
from vedette.watching.replay.mistakes import MOST
from vedette.watching.replay.site import advice, recordings, replay_camera, rules_table
from vedette.watching.replay.truth import read_truth
from vedette.watching.service import prepare
from vedette.watching.storage.shapes import Shapes

_REPORT = "replay.html"


def replay(
    site: PathLike,
    *,
    truth: PathLike | None = None,
    video: Mapping[str, PathLike] | None = None,
    out: PathLike | None = None,
) -> dict[str, Any]:
    """Runs each camera's rules on its recording. `video` gives recordings by camera, as for live ones.

    With a `truth` file, it scores each rule, tries other settings, and writes a page of mistakes in `out`,
    which is by default a temporary folder.
    """
    file, slots = prepare(site)
    videos, shapes = (
        recordings(file, video or {}),
        Shapes(file.storage / "shapes.json", file.site, tidy=False),
    )
    rules = {name: shapes.rules(name) for name in videos}
    incidents = None if truth is None else read_truth(Path(truth), rules)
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
