"""Messages and progress bars, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from vedette.utils.text import legible

_LOG_EVERY = 15.0  # seconds between lines when standard error is a file or a pipe


def say(message: str) -> None:
    print(legible(message), file=sys.stderr, flush=True)


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(max(seconds, 0)), 60)
    return f"{minutes}:{rest:02d}"


@contextmanager
def progress(title: str, shown: bool = True) -> Iterator[Callable[..., None]]:
    """Yields `update(fraction done, note="")`, which shows a bar with the time left."""
    first: tuple[float, float] | None = None  # the time and fraction of the first update

    def status(done: float, note: str) -> str:
        nonlocal first
        now = time.monotonic()
        first = first or (now, done)
        left = _clock((now - first[0]) * (1 - done) / (done - first[1])) if done > first[1] else "-:--"
        return f"{min(done, 1):4.0%}  {left} left  {note}".rstrip()

    if not (shown and sys.stderr.isatty()):
        logged = time.monotonic()

        def log(done: float, note: str = "") -> None:
            nonlocal logged
            line = status(done, note)
            if shown and time.monotonic() - logged > _LOG_EVERY:
                logged = time.monotonic()
                say(f"{title} {line}")

        yield log
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = (
        TextColumn(legible(title).replace("{", "{{").replace("}", "}}"), markup=False),
        BarColumn(20),
        TextColumn("{task.description}", markup=False),
    )
    with Progress(
        *columns, console=Console(stderr=True), transient=True, refresh_per_second=2, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=1)
        yield lambda done, note="": bar.update(task, completed=done, description=status(done, note))
