"""`watch`: run a site file."""

import threading
from collections.abc import Callable
from contextlib import closing

from vedette.utils.files import PathLike
from vedette.watching.checking import check_site
from vedette.watching.service import events, prepare
from vedette.watching.storage.events import Event


def watch(
    site: PathLike,
    *,
    on_event: Callable[[Event], object] | None = None,
    stay: bool = False,
    stop: threading.Event | None = None,
    reload: threading.Event | None = None,
    check: bool = False,
) -> list[Event]:
    """Watches until all sources are files and have ended, or until `stop` is set.

    Returns the events, unless `on_event` takes each as it happens. `stay` keeps the page up after the files.
    An edited site file is taken up by itself, and at once if `reload` is set. With `check`, it only tries
    each camera and output, and returns a row for each.
    """
    if check:
        return check_site(*prepare(site))
    kept: list[Event] = []
    with closing(events(site, stay, stop, reload)) as stream:
        for event in stream:
            (on_event or kept.append)(event)
    return kept
