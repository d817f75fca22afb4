"""The media store: snapshots and clips on disk, with retention by age and size."""

import math
import os
import re
import shutil
import threading
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path

from vedette.utils.progress import say
from vedette.watching.config.site import Storage
from vedette.watching.storage.events import Store

NAME = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"  # an event's id
_OURS = re.compile(rf"(\.partial-)?{NAME}\.(jpg|mp4)")  # the folder's other files are never touched
_STEP = 60.0  # seconds by which the wall clock may differ from the store's
_RESERVE = 50_000_000  # bytes of the disk that are left to the event store


def _size(folder: Path, pattern: str) -> int:
    total = 0
    for file in folder.glob(pattern):
        with suppress(OSError):
            total += file.stat().st_size
    return total


def _linked(file: Path, link: Path) -> int:
    """Gives a file a further name, and returns the bytes that this took."""
    try:
        link.hardlink_to(file)
    except OSError:  # FAT, as on a memory card, has no links
        return file.copy(link, preserve_metadata=True).stat().st_size
    return 0


class MediaStore:
    def __init__(
        self, folder: Path, limits: Storage, store: Store, open_alarms: Callable[[], Collection[str]] = set
    ) -> None:
        """The files of `open_alarms`, which gives ids, are never deleted."""
        self._open_alarms = open_alarms
        self._root, self._limits, self._store = folder, limits, store
        self.folder, self.reviewed = folder / "media", folder / "reviewed"
        self.fault: str | None = None
        self._lock = threading.Lock()
        files = [file for file in self.folder.glob("*") if _OURS.fullmatch(file.name)]
        stats = sorted(((file.stat(), file.name) for file in files), key=lambda row: row[0].st_mtime)
        self._held = {
            name: (stat.st_mtime, stat.st_size // stat.st_nlink) for stat, name in stats
        }  # oldest first
        self._bytes = sum(size for _, size in self._held.values())
        self._reviewed_bytes = 0

    def has(self, name: str) -> bool:
        return name in self._held

    def put(self, name: str, write: Callable[[Path], object], links: Sequence[str] = ()) -> None:
        """A file that cannot be written is given up, as alarms matter more. `links` are further names."""
        try:
            if shutil.disk_usage(self._root).free < _RESERVE and not self._make_room():
                raise OSError(28, os.strerror(28))
            write(file := self.folder / name)
            size, made = file.stat().st_size, self._store.clock()
            if abs(made - time.time()) > _STEP:  # its age must outlive a restart
                os.utime(file, (made, made))
            sizes = {one: _linked(file, self.folder / one) for one in links} | {name: size}
        except Exception as error:  # FFmpeg's failures too
            if not self.fault:
                say(f"Warning: cannot save snapshots and clips in {self.folder}: {error}. Alarms go on.")
            self.fault = "snapshots and clips cannot be saved"
            return
        with self._lock:
            self._held |= {one: (made, own) for one, own in sizes.items()}
            self.fault, self._bytes = None, self._bytes + sum(sizes.values())
        self._evict(lambda _: self._used() > self._limits.max_size)

    def _used(self) -> int:
        return self._bytes + self._reviewed_bytes + _size(self._root, f"{self._store.file.name}*")

    def _evict(self, wanted: Callable[[float], bool]) -> None:
        """Deletes the oldest file for as long as `wanted` says so, given that file's time."""
        kept = self._open_alarms()
        with self._lock:
            while name := next((name for name in self._held if Path(name).stem not in kept), None):
                if not wanted(self._held[name][0]):
                    return
                self._bytes -= self._held.pop(name)[1]
                with suppress(OSError):
                    (self.folder / name).unlink()

    def _make_room(self) -> bool:
        """On a full disk, the oldest files make way for the newest, if that is enough."""
        if enough := shutil.disk_usage(self._root).free + self._bytes > 2 * _RESERVE:
            self._evict(lambda _: shutil.disk_usage(self._root).free < _RESERVE)
        return enough

    def tidy(self) -> None:
        """Old files go first, and events only if they alone are too large. Reviewed frames never go."""
        if not self._store.available:  # neither the files' ages nor the open alarms are known
            return
        oldest, self._reviewed_bytes = self._store.clock() - self._limits.keep, _size(self.reviewed, "*")
        while self._store.forget(oldest):
            time.sleep(0.01)  # lets an alarm in between
        self._evict(lambda made: made < oldest or self._used() > self._limits.max_size)
        # Reviewed frames cannot be evicted, so they must not push the history out.
        while self._used() - self._reviewed_bytes > self._limits.max_size and self._store.forget(
            math.inf, 200
        ):
            time.sleep(0.01)
