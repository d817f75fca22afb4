"""Where engines keep compiled models. Deleting it is always safe."""

import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(name: str) -> Path | None:
    """A folder to write in, or None on a box whose home is read-only."""
    folder = user_cache_path("vedette") / name
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None
