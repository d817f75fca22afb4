"""What `predict` accepts, as one stream of pictures."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from vedette.core.errors import VedetteError
from vedette.core.files import PathLike, exists, walk
from vedette.core.letterbox import Size, fitted, resize, size_of
from vedette.media.images import as_channels, as_rgb, as_values, is_image, read_pixels

Source = PathLike | np.ndarray | Image.Image
VIDEO_SUFFIXES = {
    ".mp4",
    ".m4v",
    ".mov",
    ".mkv",
    ".webm",
    ".avi",
    ".mpg",
    ".mpeg",
    ".ts",
    ".mts",
    ".wmv",
    ".flv",
}


class Still:
    """An image, with the same face as a video's pictures."""

    def __init__(self, source: Path | bytes | np.ndarray) -> None:
        self._source = source
        self._rgb: np.ndarray | None = None

    def _pixels(self) -> np.ndarray:
        # Decoded on first use, so that a worker thread does it.
        if not isinstance(self._source, np.ndarray):
            self._source = read_pixels(self._source)
        return self._source

    def rgb(self) -> np.ndarray:
        if self._rgb is None:
            self._rgb = as_rgb(self._pixels())
        return self._rgb

    def values(self) -> np.ndarray:
        """Grey at its full depth, for a model that normalises."""
        return as_values(self._pixels())

    @property
    def size(self) -> Size:
        return size_of(self.rgb())

    def fit(self, frame: Size) -> np.ndarray:
        return resize(self.rgb(), fitted(self.size, frame))


class Kept(Still):
    """An image that several models of one input size will see: decoded once, and kept only at that size."""

    def __init__(self, source: Path | bytes) -> None:
        super().__init__(source)
        self._small: np.ndarray | None = None
        self._size = (0, 0)

    @property
    def size(self) -> Size:
        """Known after the first `fit`."""
        return self._size

    def rgb(self) -> np.ndarray:
        return Still(self._source).rgb()

    def values(self) -> np.ndarray:
        return Still(self._source).values()

    def fit(self, frame: Size) -> np.ndarray:
        if self._small is None:
            whole = Still(self._source)
            self._small, self._size = whole.fit(frame), whole.size
        return self._small


@dataclass(frozen=True)
class Item:
    source: str
    picture: Any  # has `size` and `fit(frame)`, and `rgb()` unless only a fitted copy was asked for
    frame: int = 0
    time: float = 0.0
    rate: Fraction | None = None
    frames: int = 1


def expand(sources: Iterable[Source]) -> list[Path | np.ndarray]:
    """Files and arrays, with folders replaced by their images and videos."""
    found: list[Path | np.ndarray] = []
    for source in sources:
        if isinstance(source, Image.Image):
            upright = ImageOps.exif_transpose(source)
            found.append(
                as_channels(np.asarray(upright if upright.mode[0] in "IF" else upright.convert("RGB")))
            )
        elif isinstance(source, np.ndarray):
            found.append(as_channels(source))
        elif isinstance(source, list | tuple):
            found += expand(source)
        elif (path := Path(source)).is_dir():
            inside = [file for file in walk(path) if is_image(file) or file.suffix.lower() in VIDEO_SUFFIXES]
            if not inside:
                raise VedetteError(f"{path} holds no images or videos.")
            found += inside
        elif exists(path) and path.is_file():
            found.append(path)
        else:
            raise VedetteError(f"{source} does not exist.")
    return found


def is_still(source: Path | np.ndarray) -> bool:
    return isinstance(source, np.ndarray) or is_image(source)


def pictures(
    sources: list[Path | np.ndarray],
    fit_only: Size | None,
    fault: Callable[[VedetteError], None],
    threads: int | None = None,
) -> Iterator[Item]:
    """Every picture of every source. `fault` hears of bad videos; the rest is as for `read_video`."""
    for number, source in enumerate(sources):
        if isinstance(source, np.ndarray):
            yield Item(f"array-{number}", Still(source))
        elif is_image(source):
            yield Item(str(source), Still(source))
        else:
            from vedette.media.video import read_video  # FFmpeg takes a while to load

            try:
                for frame in read_video(source, fit_only, threads):
                    yield Item(str(source), frame.picture, frame.index, frame.time, frame.rate, frame.count)
            except VedetteError as error:
                fault(error)
