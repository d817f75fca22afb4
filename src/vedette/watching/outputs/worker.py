"""What all outputs share: a thread that keeps trying, and says when that starts and stops failing."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vedette.utils.errors import VedetteError
from vedette.utils.progress import say
from vedette.watching.alarms.arming import Order
from vedette.watching.alarms.manager import AlarmManager
from vedette.watching.config.site import Position, Site
from vedette.watching.storage.events import Store


@dataclass(frozen=True)
class Context:
    """What an output may use of its site."""

    store: Store
    alarms: AlarmManager
    folder: Path  # of the site file
    places: Sequence[Position]  # where the cameras' positions are read
    health: Callable[[], dict[str, Any]]  # what `/health` answers
    is_watching: Callable[[], bool]  # whether the watcher does its part for every camera
    is_hung: Callable[[], bool]  # whether a model has stopped answering
    media: Path  # the folder of snapshots
    settings: Callable[[], Site]  # the site file that is in force
    cameras: Callable[[], list[dict[str, Any]]]  # as `/api/state` has them
    obey: Callable[[Order, str], None]  # arms and disarms, in an operator's name


class Unreachable(Exception):
    """An output failed, for a reason that is safe to show."""


def told(error: Exception) -> str:
    """What may be shown of an error. Libraries' own texts may quote an address with its password."""
    return str(error) if isinstance(error, Unreachable | VedetteError) else type(error).__name__


class Worker:
    name: str
    pause = 0.5  # seconds between turns, unless it is woken

    def __init__(self) -> None:
        self.fault: str | None = None
        self._wake, self._stop = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def turn(self) -> None:
        raise NotImplementedError

    def release(self) -> None:
        """Called on its own thread, after the last turn."""

    def wake(self) -> None:
        self._wake.set()

    def hear(self, event: Any) -> None:
        """Is told of each event, and must return at once."""
        self.wake()

    def _run(self) -> None:
        while True:
            last = self._stop.is_set()
            self._wake.clear()
            try:
                self.turn()
                fault = None
            except Exception as error:
                fault = told(error)
            if bool(fault) != bool(self.fault):
                say(
                    f"Warning: {self.name}: {fault}. It will be tried again."
                    if fault
                    else f"{self.name} works again."
                )
            self.fault = fault
            if last:
                return self.release()
            self._wake.wait(self.pause)

    def start(self) -> None:
        self._thread.start()

    def close(self, patience: float = 8.0) -> None:
        """Gives it a last turn."""
        self._stop.set()
        self.wake()
        self._thread.join(patience)
