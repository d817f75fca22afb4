"""The one picture type, for image files, arrays and video frames."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from vedette.core.letterbox import Size, fitted, resize, size_of
from vedette.media import yuv
from vedette.media.canvas import YuvCanvas
from vedette.media.images import as_rgb, as_values, read_pixels

if TYPE_CHECKING:
    from av import VideoFrame


class Picture:
    """A picture as displayed. It decodes and converts only the pixels that are asked for."""

    def __init__(
        self,
        source: Path | bytes | np.ndarray | VideoFrame,
        damaged: bool = False,
        size: Size | None = None,
        stamp: float | None = None,
    ) -> None:
        """`damaged` marks a video frame that is corrupt, or is predicted from a corrupt or lost one."""
        self._source, self.damaged, self._size, self._stamp = source, damaged, size, stamp
        self.raw = None if isinstance(source, Path | bytes | np.ndarray) else source  # the decoder's frame

    @cached_property
    def _pixels(self) -> np.ndarray:
        """A still's, in their own type. A file is decoded on first use, so that a worker thread does it."""
        source = self._source
        return read_pixels(source) if isinstance(source, Path | bytes) else np.asarray(source)

    @cached_property
    def _rgb(self) -> np.ndarray:
        return as_rgb(self._pixels)

    @property
    def stamp(self) -> float | None:
        """A video frame's time in seconds, by the file's own clock."""
        return self.raw.time if self.raw else self._stamp

    @property
    def size(self) -> Size:
        return self._size or (yuv.displayed_size(self.raw) if self.raw else size_of(self._pixels))

    def rgb(self) -> np.ndarray:
        """(height, width, 3) uint8."""
        if self.raw and self._size:  # its pixels are not square
            return self.resized(self._size)
        return yuv.to_rgb(self.raw) if self.raw else self._rgb

    def values(self) -> np.ndarray:
        """(height, width) float32 grey at its full depth, with NaN for no-data."""
        return as_values(self.rgb() if self.raw else self._pixels)

    def resized(self, size: Size, antialias: bool = True) -> np.ndarray:
        """As RGB of exactly this size."""
        return yuv.resized(self.raw, size, antialias) if self.raw else resize(self._rgb, size, antialias)

    def fit(self, frame: Size) -> np.ndarray:
        """As RGB, scaled to fit `frame`."""
        return self.resized(fitted(self.size, frame))

    def reduced(self, size: Size, antialias: bool = True) -> Picture:
        """A copy that holds only `size` pixels. Its `size` stays that of the original, for placing boxes."""
        return Picture(self.resized(size, antialias), self.damaged, self.size, self.stamp)

    def canvas(self) -> YuvCanvas:
        """A copy to draw on and encode as video."""
        planes = yuv.copy_planes(self.raw) if self.raw and not self._size else None
        return planes or YuvCanvas.from_rgb(self.rgb())
