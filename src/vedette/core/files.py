"""Finding users' files, and writing ours without losing any."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from vedette.core.errors import Unreadable, VedetteError

PathLike = str | os.PathLike[str]
_LITTER = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}


def walk(root: Path) -> list[Path]:
    """Every file under `root`, sorted, without hidden files and system litter. Links are followed."""
    found: list[Path] = []

    def visit(folder: Path, above: frozenset[Path]) -> None:
        real = folder.resolve()
        if real in above:  # a link to a folder that contains it
            return
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if entry.name.startswith(".") or entry.name in _LITTER:
                continue
            if entry.is_dir():
                visit(folder / entry.name, above | {real})
            else:
                found.append(folder / entry.name)

    visit(root, frozenset())
    return found


def exists(path: Path) -> bool:
    """Like `Path.exists`, but a path that may not be looked at raises PermissionError."""
    with suppress(FileNotFoundError, NotADirectoryError):
        return bool(path.stat())
    return False


def split_name(path: Path) -> tuple[str, str]:
    """The stem and the suffix. Unlike pathlib, it also finds the suffix of a name such as `..jpg`."""
    stem, dot, ending = path.name.rpartition(".")
    return (stem, dot + ending) if dot else (ending, "")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a scratch path that replaces `path` in one step, once the block has ended without error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{path.name[-60:]}")  # a name may already be as long as any can
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def numbered(name: str) -> Iterator[str]:
    """name, name-2, name-3 and so on."""
    yield name
    yield from (f"{name}-{number}" for number in count(2))


def unused(path: Path) -> Path:
    """`path`, numbered if need be so that nothing is there yet."""
    return next(free for name in numbered(path.name) if not (free := path.with_name(name)).exists())


def claim(stem: str, taken: set[str]) -> str:
    """`stem`, numbered if need be so that it is not in `taken` in any letter case; adds it there.

    It loses its leading dots, which would hide a file or lead to the folder above.
    """
    free = next(name for name in numbered(stem.lstrip(".") or "unnamed") if name.casefold() not in taken)
    taken.add(free.casefold())
    return free


def require_outside(out: Path, source: Path) -> None:
    """Refuses an output among the inputs, where it could replace them or be read as one of them."""
    if out.resolve().is_relative_to(source.resolve()):
        raise VedetteError(f"{out} lies inside {source}, which is only ever read. Choose another --out.")


def for_gdal(path: Path) -> Path:
    """Absolute, so that it is never taken for a URL. GDAL has no way to open a name that is not UTF-8."""
    if re.search(r"[\ud800-\udfff]", str(path.absolute())):
        raise Unreadable(path.absolute(), "has a name in its path that is not UTF-8, so rename that")
    return path.absolute()


def require_empty(out: Path) -> None:
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise VedetteError(f"{out} already holds something. Choose a new or empty folder as --out.")


@contextmanager
def alone_in(folder: Path, refusal: str) -> Iterator[None]:
    """Keeps other processes from using `folder` in the same way. The lock dies with its process."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise VedetteError(refusal) from error
    with lock:
        yield
