"""Reading and writing JSON files that carry a format version."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vedette.utils import files
from vedette.utils.errors import VedetteError


def write_versioned(file: Path, version: int, **fields: Any) -> None:
    files.write(file, json.dumps({"format": version, **fields}).encode())


@contextmanager
def read_versioned(file: Path, version: int, cure: str) -> Iterator[dict[str, Any]]:
    """Yields the fields, or none if there is no file. One that the block misses or cannot use is damage."""
    try:
        fields = json.loads(file.read_bytes()) if files.exists(file) else {"format": version}
        if fields.pop("format") > version:
            raise VedetteError(f"{file} is from a newer Vedette. Upgrade this one.")
        yield fields
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise VedetteError(f"{file} is damaged. {cure}") from error
