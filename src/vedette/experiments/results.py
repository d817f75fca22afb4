"""comparison.json: a comparison's settings and the results of its finished runs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vedette.utils.files import is_empty
from vedette.utils.versioned import read_versioned, write_versioned

FORMAT = 1


class Results:
    def __init__(self, folder: Path) -> None:
        self.folder, self.file = folder, folder / "comparison.json"
        self.terms: dict[str, Any] = {}  # what every row shares, and a later call must too
        self.shape: dict[str, Any] = {}  # the settings that were chosen from the data
        self.runs: dict[str, dict[str, Any]] = {}  # by the run's folder within this one
        self.table: str | None = None  # the checksum of table.csv, which has no room for a seal
        with read_versioned(self.file, FORMAT, "Choose another --out.") as fields:
            if self.file.is_file():
                self.terms, self.shape, self.runs = (dict(fields[key]) for key in ("terms", "shape", "runs"))
                self.table = fields.get("table")

    def conflict(self, terms: Mapping[str, Any]) -> str | None:
        """Returns why a comparison with these settings cannot use the folder, or None."""
        if not self.terms:
            return None if is_empty(self.folder) else f"{self.folder} already holds something else"
        for name in self.terms | dict(terms):
            if (old := self.terms.get(name)) != (new := terms.get(name)):
                how = "other data" if name == "data" else f"{name}={old}, not {new}"
                return f"{self.folder} began with {how}, and its rows must be trained alike"
        return None

    def save(self) -> None:
        write_versioned(
            self.file, FORMAT, terms=self.terms, shape=self.shape, runs=self.runs, table=self.table
        )
