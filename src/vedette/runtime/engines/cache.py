"""Where engines keep compiled models. Deleting it is always safe, and what fails its checksum is not used."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import file_digest, sha256
from pathlib import Path

from platformdirs import user_cache_path

_MOST_BYTES = 500_000_000  # in one folder; every model that is ever exported leaves a copy
_DIGEST = sha256().digest_size
_CHECKSUMS = "checksums"


def cache_folder(name: str) -> Path | None:
    """A folder to write in, rid of its oldest files if it is full. None on a box whose home is read-only."""
    folder = user_cache_path("vedette") / name
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        held = 0
        for file in sorted(folder.iterdir(), key=lambda one: -one.stat().st_mtime):
            if (held := held + file.stat().st_size) > _MOST_BYTES:
                file.unlink()
    return folder if os.access(folder, os.W_OK) else None


def _checksum(file: Path, content: bytes) -> bytes:
    """It covers the name, so that one entry cannot pass for another."""
    digest = sha256(file.name.encode())
    digest.update(content)
    return digest.digest()


def read_entry(file: Path) -> bytes | None:
    """What `write_entry` stored, or None if it is missing or damaged."""
    with suppress(OSError), file.open("rb") as stream:
        checksum, content = stream.read(_DIGEST), stream.read()
        if checksum == _checksum(file, content):
            return content
    return None


def write_entry(file: Path, content: bytes) -> None:
    """Several processes may do this at once. A full disk only means compiling again next time."""
    with suppress(OSError), tempfile.NamedTemporaryFile(dir=file.parent, delete_on_close=False) as scratch:
        scratch.write(_checksum(file, content))
        scratch.write(content)
        scratch.close()
        Path(scratch.name).replace(file)


def _listing(folder: Path) -> bytes:
    listing = b""
    for file in sorted(folder.iterdir()):
        if file.name != _CHECKSUMS:
            with file.open("rb") as stream:
                listing += os.fsencode(file.name) + file_digest(stream, "sha256").digest()
    return listing


@contextmanager
def checked_folder(name: str) -> Iterator[Path | None]:
    """For a library that writes its own files. They are deleted if they changed since this block ended."""
    if folder := cache_folder(name):
        intact = False
        with suppress(OSError):
            intact = read_entry(folder / _CHECKSUMS) == _listing(folder)
        if not intact:
            shutil.rmtree(folder, ignore_errors=True)
            folder = None if folder.exists() else cache_folder(name)
    yield folder
    if folder:
        with suppress(OSError):
            write_entry(folder / _CHECKSUMS, _listing(folder))
