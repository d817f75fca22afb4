"""Running a site file: starting its watcher and page, taking up edits, and streaming its events."""

import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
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
from vedette.watching.config.site import Web
from vedette.watching.config.site_file import SiteFile
from vedette.watching.storage.events import Event
from vedette.watching.watcher import Watcher, open_models

type Prepared = tuple[SiteFile, dict[str, ModelSlot]]
_SETTLED = 1.0  # seconds for which an edited file must stay as it is, so that it is not read half-written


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


def prepare(site: PathLike) -> Prepared:
    file = SiteFile(Path(site))
    return file, open_models(file, _place, load)


class _Edits:
    """Notices that a file has changed."""

    def __init__(self, file: Path) -> None:
        self._file, self._due = file, time.monotonic() + _SETTLED
        self._taken = self._seen = self._stamp()

    def _stamp(self) -> tuple[int, int] | None:
        with suppress(OSError):
            stat = self._file.stat()
            return (stat.st_mtime_ns, stat.st_size) if self._file.is_file() else None
        return None

    def take(self) -> None:
        self._taken = self._stamp()

    def waiting(self) -> bool:
        if time.monotonic() < self._due:
            return False
        before, self._seen, self._due = self._seen, self._stamp(), time.monotonic() + _SETTLED
        return self._seen == before and self._seen not in (None, self._taken)


class _Service:
    """A watcher and its page, each of which can be started again alone."""

    def __init__(self, prepared: Prepared, listener: Callable[[Event], None]) -> None:
        self._prepared, self._listener = prepared, listener
        self._parts, self._page = ExitStack(), ExitStack()
        self.address: str | None = None

    def _serve(self, web: Web) -> None:
        self._page.close()
        port, self.address = urlsplit(self.address or "").port, None
        if web.enabled:
            from vedette.watching.web.server import serving

            self.address = self._page.enter_context(serving(self.watcher, web, port))

    def start(self, prepared: Prepared) -> None:
        self.close()
        self.watcher = Watcher(*prepared, self._parts)
        self.watcher.alarms.listeners.append(self._listener)
        self._serve(self.watcher.site.web)
        self.watcher.start()

    def announce(self) -> None:
        page = f" The page is at {self.address}" if self.address else ""
        say(f"Watching {', '.join(self.watcher.cameras)}.{page}")

    def reload(self) -> None:
        """Only a change of `storage` starts every camera again. If anything fails, the old file runs on."""
        old, address = self._prepared[0], self.address
        undo: Callable[[], None] | None = None
        try:
            new = prepare(old.path)
            if (new[0].storage, new[0].site.storage) != (old.storage, old.site.storage):
                if self.watcher.store.fault:
                    raise VedetteError("Events that wait in memory for the store would be lost.")
                undo = lambda: self.start(self._prepared)  # noqa: E731
                self.start(new)
            else:
                if new[0].site.web != old.site.web:
                    undo = lambda: self._serve(old.site.web)  # noqa: E731
                    self._serve(new[0].site.web)
                self.watcher.take_up(*new)
            self._prepared, self.watcher.reload_fault = new, None
            self.announce()
        except (VedetteError, OSError) as error:
            if undo:
                self.address = address
                undo()
            self.watcher.reload_fault = f"it was not taken up, and the old one runs on: {error}"
            say(f"Warning: {old.path}: {self.watcher.reload_fault}")

    def close(self) -> None:
        with self._parts:
            self._page.close()


@contextmanager
def _started(site: PathLike, listener: Callable[[Event], None]) -> Iterator[_Service]:
    service = _Service(prepared := prepare(site), listener)
    try:
        service.start(prepared)
        service.announce()
        yield service
    finally:
        service.close()


@contextmanager
def running(site: PathLike, listener: Callable[[Event], None]) -> Iterator[tuple[Watcher, str | None]]:
    """Yields a started watcher and its page's address."""
    with _started(site, listener) as service:
        yield service.watcher, service.address


def events(
    site: PathLike,
    stay: bool = False,
    stop: threading.Event | None = None,
    reload: threading.Event | None = None,
) -> Generator[Event]:
    """`watch`, an event at a time. A slow reader holds up no alarm."""
    queue: SimpleQueue[Event] = SimpleQueue()
    edits, reload = _Edits(Path(site)), reload or threading.Event()
    with _started(site, queue.put) as service:
        while not (stop and stop.is_set()) and (stay or not service.watcher.finished):
            with suppress(Empty):
                yield queue.get(timeout=0.05)
            if reload.is_set() or edits.waiting():
                reload.clear()
                edits.take()
                service.reload()
    while not queue.empty():
        yield queue.get()
    if errors := [str(camera.error) for camera in service.watcher.cameras.values() if camera.error]:
        raise VedetteError("\n".join(errors))
