"""Running a site file: starting its watcher and page, reloading it, and streaming its events."""

import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from queue import Empty, SimpleQueue
from urllib.parse import urlsplit

from vedette.core.run import locate
from vedette.runtime.load import load, model_file
from vedette.utils.errors import VedetteError, unknown
from vedette.utils.files import PathLike
from vedette.utils.progress import say
from vedette.watching.cameras.model_slot import ModelSlot
from vedette.watching.config.site_file import SiteFile
from vedette.watching.storage.events import Event
from vedette.watching.watcher import Watcher, open_models


def template(name: str) -> str:
    """The text of a site file to start from."""
    known = {
        file.name.removesuffix(".yaml"): file for file in (files("vedette.watching") / "templates").iterdir()
    }
    if name not in known:
        raise unknown("template", name, sorted(known))
    return known[name].read_text(encoding="utf-8")


def _place(model: Path) -> Path:
    model_file(model)  # refuses a place that holds no model
    return locate(model)


def prepare(site: PathLike) -> tuple[SiteFile, dict[str, ModelSlot]]:
    file = SiteFile(Path(site))
    return file, open_models(file, _place, load)


@contextmanager
def _started(
    file: SiteFile, slots: dict[str, ModelSlot], listener: Callable[[Event], None], port: int | None = None
) -> Iterator[tuple[Watcher, str | None]]:
    with ExitStack() as stack:
        watcher, address = Watcher(file, slots, stack), None
        watcher.alarms.listeners.append(listener)
        with ExitStack() as page:
            if watcher.site.web.enabled:
                from vedette.watching.web.server import serving

                address = page.enter_context(serving(watcher, port))
            watcher.start()
            say(f"Watching {', '.join(watcher.cameras)}.{f' The page is at {address}' if address else ''}")
            yield watcher, address


def running(
    site: PathLike, listener: Callable[[Event], None]
) -> AbstractContextManager[tuple[Watcher, str | None]]:
    """Yields a started watcher and its page's address."""
    return _started(*prepare(site), listener)


def events(
    site: PathLike,
    stay: bool = False,
    stop: threading.Event | None = None,
    reload: threading.Event | None = None,
) -> Generator[Event]:
    """`watch`, an event at a time. A slow reader holds up no alarm."""
    queue: SimpleQueue[Event] = SimpleQueue()
    current = prepare(site)
    with ExitStack() as stack:
        watcher, address = stack.enter_context(_started(*current, queue.put))
        while not (stop and stop.is_set()) and (stay or not watcher.finished):
            with suppress(Empty):
                yield queue.get(timeout=0.05)
            if not (reload and reload.is_set()):
                continue
            reload.clear()
            port, stopped = urlsplit(address or "").port, False
            try:
                if watcher.store.fault:
                    raise VedetteError("Events that wait in memory for the store would be lost.")
                edited = prepare(site)
                stopped = True
                stack.close()
                watcher, address = stack.enter_context(_started(*edited, queue.put, port))
                current = edited
            except (VedetteError, OSError) as error:
                if stopped:
                    watcher, address = stack.enter_context(_started(*current, queue.put, port))
                watcher.reload_fault = f"it was not taken up, and the old one runs on: {error}"
                say(f"Warning: {site}: {watcher.reload_fault}")
    while not queue.empty():
        yield queue.get()
    if errors := [str(camera.error) for camera in watcher.cameras.values() if camera.error]:
        raise VedetteError("\n".join(errors))
