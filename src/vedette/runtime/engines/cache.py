"""Where engines keep compiled models. Deleting it is always safe."""

import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

_MOST_BYTES = 500_000_000  # in one folder; every model that is ever exported leaves a copy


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
