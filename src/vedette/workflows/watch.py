"""`watch`: run a site file."""

import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from queue import Empty, SimpleQueue

from vedette.core.errors import VedetteError, unknown
from vedette.core.files import PathLike
from vedette.core.progress import say
from vedette.watching.site_file import SiteFile
from vedette.watching.store import Event
from vedette.watching.watcher import Watcher
from vedette.workflows.load import load, model_file


def template(name: str) -> str:
    """The text of a site file to start from."""
    known = {
        file.name.removesuffix(".yaml"): file for file in (files("vedette.watching") / "templates").iterdir()
    }
    if name not in known:
        raise unknown("template", name, sorted(known))
    return known[name].read_text(encoding="utf-8")


@contextmanager
def running(site: PathLike, listener: Callable[[Event], None]) -> Iterator[tuple[Watcher, str | None]]:
    """Yields a started watcher and its page's address."""
    with ExitStack() as stack:
        watcher, address = Watcher(SiteFile(Path(site)), model_file, load, stack), None
        watcher.board.listeners.append(listener)
        with ExitStack() as page:
            if watcher.site.web.enabled:
                from vedette.watching.web.server import serving

                address = page.enter_context(serving(watcher))
            watcher.start()
            say(f"Watching {', '.join(watcher.cameras)}.{f' The page is at {address}' if address else ''}")
            yield watcher, address


def events(site: PathLike, stay: bool = False, stop: threading.Event | None = None) -> Generator[Event]:
    """`watch`, an event at a time. A slow reader holds up no alarm."""
    queue: SimpleQueue[Event] = SimpleQueue()
    with running(site, queue.put) as (watcher, _):
        while not (stop and stop.is_set()) and (stay or not watcher.finished):
            with suppress(Empty):
                yield queue.get(timeout=0.05)
    while not queue.empty():
        yield queue.get()
    if errors := [str(camera.error) for camera in watcher.cameras.values() if camera.error]:
        raise VedetteError("\n".join(errors))


def watch(
    site: PathLike,
    *,
    on_event: Callable[[Event], object] | None = None,
    stay: bool = False,
    stop: threading.Event | None = None,
) -> list[Event]:
    """Watches until all sources are files and have ended, or until `stop` is set.

    Returns the events, unless `on_event` takes each as it happens. `stay` keeps the page up after the files.
    """
    kept: list[Event] = []
    with closing(events(site, stay, stop)) as stream:
        for event in stream:
            (on_event or kept.append)(event)
    return kept
