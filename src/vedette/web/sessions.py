"""The browsers that are signed in. A session outlasts a restart, and ends at sign-out or a new token."""

import hmac
import secrets
import threading
from contextlib import suppress
from pathlib import Path

from vedette.utils.errors import VedetteError
from vedette.utils.progress import say
from vedette.utils.versioned import read_versioned, write_versioned

FORMAT = 1
_MOST = 1000  # past it, the oldest is signed out


def _hash(cookie: str, token: bytes) -> str:
    return hmac.new(token, cookie.encode(errors="replace"), "sha256").hexdigest()


class Sessions:
    """The file holds only keyed hashes of the cookies, so reading it gives no access."""

    def __init__(self, file: Path) -> None:
        self._file, self._lock = file, threading.Lock()
        self._hashes: list[str] = []
        try:
            with read_versioned(file, FORMAT, "Each browser must sign in again.") as fields:
                self._hashes = list(fields.get("sessions", ()))
        except (VedetteError, OSError) as error:
            say(f"Warning: {error}")

    def has(self, cookie: str, token: bytes) -> bool:
        return _hash(cookie, token) in self._hashes

    def begin(self, token: bytes) -> str:
        """Returns a new session's cookie. If it cannot be stored, it lasts until the watcher stops."""
        cookie = secrets.token_urlsafe()
        with self._lock, suppress(OSError):
            self._hashes = [*self._hashes, _hash(cookie, token)][-_MOST:]
            write_versioned(self._file, FORMAT, sessions=self._hashes)
        return cookie

    def end(self, cookie: str, token: bytes) -> None:
        ended = _hash(cookie, token)
        with self._lock:
            self._hashes = [one for one in self._hashes if one != ended]
            try:
                write_versioned(self._file, FORMAT, sessions=self._hashes)
            except OSError:  # a restart would bring the session back
                with suppress(OSError):
                    self._file.unlink()
