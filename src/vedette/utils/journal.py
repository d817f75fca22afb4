"""The record of what an unfinished command has written, so that a second try knows its own leftovers.

It is a hidden file in the output folder, and is deleted when the command finishes.
"""

import json
import os
from contextlib import suppress
from pathlib import Path

from vedette.utils.marks import checksum

PREFIX = ".vedette-"


class Journal:
    def __init__(self, folder: Path, terms: str, slot: str = "job") -> None:
        """Only entries made on the same `terms` count. Commands that may share a folder differ in `slot`."""
        self.folder, self._terms = folder.absolute(), terms
        self.file = self.folder / f"{PREFIX}{slot}.journal"
        self._checksums: dict[Path, set[str]] = {}
        with suppress(FileNotFoundError, NotADirectoryError):
            for line in self.file.read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # a line that a kill cut short
                    its_terms, name, found = json.loads(line)
                    if its_terms == terms:
                        self._checksums.setdefault(self.folder / name, set()).add(found)
        self.interrupted = bool(self._checksums)  # whether an earlier try left something

    @property
    def paths(self) -> list[Path]:
        """Every file that was begun, whether or not it is there now."""
        return list(self._checksums)

    def record(self, path: Path, content: Path | None = None) -> None:
        """Notes that `path` is about to get the bytes in the file `content`, or is only being begun."""
        found = checksum(content) if content else ""
        name = path.absolute().relative_to(self.folder).as_posix()
        with self.file.open("a", encoding="ascii") as file:
            file.write(f"\n{json.dumps([self._terms, name, found])}")
        self._checksums.setdefault(path.absolute(), set()).add(found)

    def reaches(self, path: Path) -> bool:
        """Whether `path` lies in the folder, with no link on the way."""
        path = path.absolute()
        if not path.is_relative_to(self.folder):
            return False
        return Path(os.path.realpath(path)) == self.folder.resolve() / path.relative_to(self.folder)

    def wrote(self, path: Path) -> bool:
        """Whether the file is there, exactly as this command or an earlier try wrote it."""
        known = self._checksums.get(path.absolute())
        return bool(known and self.reaches(path) and path.is_file() and checksum(path) in known)
