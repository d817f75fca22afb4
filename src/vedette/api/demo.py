"""`demo`: the whole story on a simulated coal face, with no data from the user."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from vedette.api.train import train
from vedette.simulator.scenes import draw_clip, draw_set, verdict
from vedette.utils import files
from vedette.utils.errors import VedetteError
from vedette.utils.extras import require_training
from vedette.utils.files import PathLike
from vedette.utils.progress import say
from vedette.utils.text import event_line
from vedette.watching.service import running, template
from vedette.watching.storage.events import Event

_PICTURES = 500
_CAMERA = "simulated-face"


def simulated_site(model: PathLike, clip: PathLike, realtime: bool = False) -> bytes:
    """The guard-plate template on a clip. Nobody is there to acknowledge, so its rule does not latch."""
    rules = yaml.safe_load(template("guard-plates"))["cameras"]["face-1"]["rules"]
    rules["plates"]["latch"] = False
    camera = {"source": str(clip), "realtime": realtime, "rules": rules}
    site = {"name": "Simulated longwall face", "model": str(model), "cameras": {_CAMERA: camera}}
    return yaml.safe_dump(site, sort_keys=False, default_flow_style=None).encode()


def demo(
    *,
    out: PathLike | None = None,
    minutes: float = 1.5,
    epochs: int | None = None,
    seconds: float = 40,
    linger: Callable[[dict[str, Any]], object] | None = None,
) -> dict[str, Any]:
    """Draws a labelled set, trains on it, and watches a clip of `seconds` that the model has not seen.

    `epochs` replaces `minutes`, and gives the same model however fast the machine is.
    The page is served while the clip plays, and then for as long as `linger` takes, which gets the result.
    """
    if not 1 <= seconds <= 3600:
        raise VedetteError("--seconds runs from 1 to 3600.")
    require_training("The demo")
    folder = Path(out) if out else files.unused(Path("runs/demo"))
    files.require_empty(folder, terms := f"demo {minutes} {epochs} {seconds}")
    data, clip, site = folder / "simulated-face", folder / "simulated-patrol.mp4", folder / "site.yaml"
    with ExitStack() as unfinished:
        journal = unfinished.enter_context(files.job(folder, terms, f"Another demo is using {folder}."))
        for path in (clip, site):
            files.require_replaceable(path)
        say(f"Drawing a simulated coal face in {data}.")
        draw_set(data, _PICTURES)
        incidents = draw_clip(clip, seconds, seed=1)
        # The way that a plate slants tells its state, so pictures must not be mirrored.
        trained = train(
            data,
            minutes=None if epochs else minutes,
            epochs=epochs,
            set={"flip": 0},
            out=folder / "run",
            resume=journal.interrupted,
        )
        files.write(site, simulated_site("run", clip.name, realtime=True))

        events: list[Event] = []
        with running(site, events.append) as (watcher, page):
            told = 0
            while not watcher.finished:
                time.sleep(0.1)
                for event in events[told:]:
                    say(event_line(event))
                    told += 1
            starts = [event["time"] for event in events if event["type"] == "start"]
            result = {
                **trained,
                "simulated": True,
                "site": str(site),
                "page": page,
                "truth": list(map(asdict, incidents)),
                **verdict(incidents, starts),
                "events": events,
            }
            unfinished.close()  # from here on, Ctrl-C or a kill leaves a whole demo
            if linger:
                linger(result)
    return result
