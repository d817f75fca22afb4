"""The TIFFs that Pillow misreads or refuses, through GDAL."""

import io
import warnings
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from vedette.utils.files import for_gdal
from vedette.utils.progress import say

_KIND, _BITS, _PLANES, _NO_DATA = 254, 258, 284, 42113  # tags
_MOST_PAGES = 100  # that are looked at


def is_tiff(source: Path | bytes) -> bool:
    with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
        return file.read(4) in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def needs_gdal(image: Any) -> bool:
    """Pillow takes no-data for a value, and keeps eight bits of deep colour that is stored band by band."""
    return (
        image.format == "TIFF"
        and max(np.atleast_1d(image.tag_v2.get(_BITS, 8))) > 8
        and (_NO_DATA in image.tag_v2 or image.tag_v2.get(_PLANES) == 2)
    )


@lru_cache(1024)
def _say_once(path: Path) -> None:
    say(f"Warning: {path} has several pages, and only its first is read. Save each as a file of its own.")


def warn_of_pages(image: Any, source: Path | bytes) -> None:
    """Overviews and masks are stored like pages, but are marked as what they are."""
    if image.format == "TIFF" and isinstance(source, Path) and image.is_animated:
        for page in range(1, min(image.n_frames, _MOST_PAGES)):
            try:
                image.seek(page)
            except OSError, SyntaxError, ValueError:  # a mask, in a layout that Pillow lacks
                continue
            if not image.tag_v2.get(_KIND, 0) & 5:
                _say_once(source)
                break
        image.seek(0)


def read_by_gdal(source: Path | bytes) -> np.ndarray:
    """(h, w, 1 or 3) in the file's own type, or as float32 with NaN if it has no-data."""
    import rasterio  # GDAL takes a while to load

    with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning):
        file = rasterio.open(
            for_gdal(source) if isinstance(source, Path) else io.BytesIO(source), driver="GTiff"
        )
    with file:
        if file.width * file.height > 2 * (Image.MAX_IMAGE_PIXELS or 0):
            raise Image.DecompressionBombError
        if "complex" in file.dtypes[0]:
            raise ValueError("its values are complex")
        bands = file.read([1, 2, 3] if file.count in (3, 4) else [1], masked=file.dtypes[0] != "uint8")
    values = bands.astype(np.float32).filled(np.nan) if np.ma.is_masked(bands) else np.asarray(bands)
    return np.moveaxis(values, 0, -1)
