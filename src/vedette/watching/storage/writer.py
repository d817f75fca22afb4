"""The thread that writes every camera's snapshots and clips, so that no camera waits for a disk."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from enum import IntEnum
from pathlib import Path

from vedette.utils.progress import say
from vedette.watching.cameras.overload import Overload
from vedette.watching.storage.media import MediaStore

_MOST_WAITING = 64  # files of each priority; past it, a live camera's are given up
_LONGEST_WAIT = 20.0  # seconds for which an alarm's clip gives way under overload
_REPORTED = 60.0  # seconds for which a loss counts as a problem


class Priority(IntEnum):
    ALARM_SNAPSHOT = 0
    ALARM_CLIP = 1
    CROSSING_SNAPSHOT = 2
    CROSSING_CLIP = 3


class MediaWriter:
    def __init__(self, media_store: MediaStore, overload: Overload) -> None:
        self._media_store, self._overload = media_store, overload
        self._queues = {
            priority: deque[tuple[str, Callable[[Path], object], float, Sequence[str]]]()
            for priority in Priority
        }
        self._changed, self._closed, self._lost_at = threading.Condition(), False, -math.inf
        self._thread = threading.Thread(target=self._run, daemon=True)
        self.lost = dict.fromkeys(Priority, 0)

    @property
    def fault(self) -> str | None:
        return self._losses() if time.monotonic() - self._lost_at < _REPORTED else None

    def _losses(self) -> str:
        counts = (f"{n} {kind.name.lower().replace('_', ' ')}(s)" for kind, n in self.lost.items() if n)
        return f"events came faster than their pictures could be saved; lost so far: {', '.join(counts)}"

    def submit(
        self,
        name: str,
        write: Callable[[Path], object],
        priority: Priority,
        wait: bool,
        links: Sequence[str] = (),
    ) -> None:
        """`links` are further names of the same file."""
        queue = self._queues[priority]
        with self._changed:
            if self._changed.wait_for(lambda: len(queue) < _MOST_WAITING, None if wait else 0):
                queue.append((name, write, time.monotonic(), links))
                self._changed.notify_all()
                return
            self.lost[priority] += 1 + len(links)
            if not self.fault or self.lost[priority] == 1:
                say(f"Warning: {self._losses()}.")
            self._lost_at = time.monotonic()

    def _next(self) -> Priority | None:
        priority = next((priority for priority, queue in self._queues.items() if queue), None)
        if not priority or self._closed or not self._overload.active:
            return priority
        waited = time.monotonic() - self._queues[priority][0][2]
        return priority if priority == Priority.ALARM_CLIP and waited > _LONGEST_WAIT else None

    def _run(self) -> None:
        while True:
            with self._changed:
                while (priority := self._next()) is None:
                    if self._closed:
                        return
                    self._changed.wait(0.5)
                name, write, _, links = self._queues[priority].popleft()
                self._changed.notify_all()
            self._media_store.put(name, write, links)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """Writes all that waits."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._thread.join()
        if any(self.lost.values()):
            say(f"Warning: {self._losses()}.")
