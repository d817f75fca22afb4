"""Finding users' files, and writing ours without losing any.

Every output goes through `atomic`, which replaces a file only if `require_replaceable` knows it as Vedette's.
"""

import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count, takewhile
from pathlib import Path

from vedette.utils import marks
from vedette.utils.errors import Unreadable, VedetteError
from vedette.utils.journal import PREFIX, Journal

PathLike = str | os.PathLike[str]
_LITTER = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}
PAGE = "report"  # the writer that seals every HTML page
_SCRATCH = ".partial-"
_journals: list[Journal] = []  # of the jobs that this process is running
_reserved: list[Path] = []  # the folders that it holds with `alone_in`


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


def _is_ours(path: Path, by: str | None) -> bool:
    if by and marks.is_sealed(path, split_name(path)[1], by):
        return True
    if marks.is_marked(path) or any(journal.wrote(path) for journal in _journals[:]):
        return True
    return not by and any(path.absolute().is_relative_to(folder) for folder in _reserved[:])


def _kept(path: Path) -> VedetteError:
    return VedetteError(
        f"{path} was not written by this command, or has been changed since, so it is kept. "
        "Move it away, or write to another folder."
    )


def require_replaceable(path: Path, by: str | None = None) -> None:
    """Refuses a path that holds anything but Vedette's own file. Call it early to refuse before long work.

    Vedette's are a model or a versioned JSON file, an unchanged file with the seal of the writer `by`, an
    unchanged file of the running `job`, and the files in a folder that is held with `alone_in`.
    """
    try:
        mode = path.lstat().st_mode
    except FileNotFoundError:
        return
    except NotADirectoryError:
        path, mode = next(parent for parent in path.parents if os.path.lexists(parent)), 0
    if not (stat.S_ISREG(mode) and _is_ours(path, by)):
        raise _kept(path)


def _scratch_for(path: Path) -> Path:
    return path.with_name(f"{_SCRATCH}{path.name[-60:]}")  # a name may already be as long as any can


def _record(path: Path, content: Path | None = None) -> None:
    for journal in _journals[:]:
        if path.absolute().is_relative_to(journal.folder):
            journal.record(path, content)


def move(source: Path, path: Path, by: str | None = None) -> None:
    """Gives a finished file its name in one step. This is the only place where a file is replaced."""
    require_replaceable(path, by)
    _record(path, source)
    path.parent.mkdir(parents=True, exist_ok=True)
    source.replace(path)


@contextmanager
def atomic(path: Path, by: str | None = None) -> Iterator[Path]:
    """Yields a scratch path that becomes `path` in one step, once the block has ended without error.

    With `by`, a JPEG, PNG, MP4 or HTML file is sealed, so that the same writer can replace it later.
    """
    _record(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    (scratch := _scratch_for(path)).unlink(missing_ok=True)  # if it were a link, writing would follow it
    try:
        yield scratch
        if by:
            marks.seal(scratch, split_name(path)[1], by)
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        move(scratch, path, by)
    finally:
        scratch.unlink(missing_ok=True)


def holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content


def write(path: Path, content: bytes, by: str | None = None) -> None:
    """As `atomic`. A file that already has this content is left alone, whoever wrote it."""
    if by or not holds(path, content):
        with atomic(path, by) as scratch:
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


def is_empty(folder: Path) -> bool:
    """Whether it is missing, or holds only the locks and scratch files that a killed command leaves."""
    if not folder.is_dir():
        return not os.path.lexists(folder)
    return all(one.name == ".lock" or one.name.startswith((_SCRATCH, PREFIX)) for one in folder.iterdir())


def require_empty(out: Path, terms: str) -> None:
    """Refuses a folder with anything in it, unless a `job` on these terms was interrupted there."""
    if not (is_empty(out) or Journal(out, terms).interrupted):
        raise VedetteError(f"{out} already holds something. Choose a new or empty folder as --out.")


@contextmanager
def _locked(file: Path, refusal: str) -> Iterator[None]:
    """The lock dies with its process."""
    from filelock import FileLock, Timeout

    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(file).acquire(timeout=0)
    except Timeout as error:
        raise VedetteError(refusal) from error
    with lock:
        yield


@contextmanager
def _listed[T](item: T, items: list[T]) -> Iterator[None]:
    items.append(item)
    try:
        yield
    finally:
        items.remove(item)


@contextmanager
def alone_in(folder: Path, refusal: str) -> Iterator[None]:
    """Reserves a folder for Vedette's own state, which may be replaced. Other processes keep out."""
    with _locked(folder / ".lock", refusal), _listed(folder.absolute(), _reserved):
        yield


@contextmanager
def job(folder: Path, terms: str, refusal: str, slot: str = "job") -> Iterator[Journal]:
    """Locks an output folder and keeps a journal of what is written in it, until the block ends well.

    A job that writes nothing leaves nothing, not even the folder.
    """
    new = list(takewhile(lambda one: not os.path.lexists(one), (folder, *folder.parents)))
    try:
        with _locked(lock := folder / f"{PREFIX}{slot}.lock", refusal):
            try:
                with _listed(journal := Journal(folder, terms, slot), _journals):
                    yield journal
                journal.file.unlink(missing_ok=True)
            finally:
                with suppress(OSError):  # on Windows it goes when it is released
                    lock.unlink()
    finally:
        with suppress(OSError):
            for empty in new:
                empty.rmdir()


def discard(journal: Journal, under: Path | None = None) -> None:
    """Deletes the job's unchanged files, or those `under` one folder, and the folders that this empties."""
    top = (under or journal.folder).absolute()
    paths = [path for path in journal.paths if path.is_relative_to(top) and journal.reaches(path)]
    for path in paths:
        with suppress(NotADirectoryError):
            _scratch_for(path).unlink(missing_ok=True)
        if journal.wrote(path):
            path.unlink()
    for folder in sorted({parent for path in paths for parent in path.parents}, reverse=True):
        if folder.is_relative_to(top) and folder != journal.folder:
            with suppress(OSError):
                folder.rmdir()


def start_again(journal: Journal) -> None:
    """Deletes what an interrupted try wrote. If any of it has been changed since, it refuses instead."""
    for path in journal.paths:
        if os.path.lexists(path) and not journal.wrote(path):
            raise _kept(path)
    discard(journal)


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yields a hidden scratch folder, whose files move into `folder` once the block has ended without error.

    Use it within a `job`, whose lock keeps others from the same scratch folder.
    """
    scratch = folder / f"{PREFIX}staged"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    try:
        yield scratch
        moves = {file: folder / file.relative_to(scratch) for file in scratch.rglob("*") if file.is_file()}
        for path in moves.values():
            require_replaceable(path)
        for file, path in moves.items():
            move(file, path)
    finally:
        shutil.rmtree(scratch)
