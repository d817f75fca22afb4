"""Decoded video pictures, which never convert more pixels than are needed."""

import threading
from dataclasses import dataclass
from functools import cache

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from vedette.core.letterbox import Size, fitted, resize
from vedette.media.planes import Planes

_PLANAR = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p")
_FULL_RANGE = 2
_local = threading.local()


def _to_rgb(frame: av.VideoFrame) -> np.ndarray:
    """Setting a converter up costs more than using it, so each thread keeps one."""
    if not hasattr(_local, "converter"):
        _local.converter = VideoReformatter()
    pixels: np.ndarray = _local.converter.reformat(frame, format="rgb24", threads=1).to_ndarray()
    return pixels


@cache
def _colour_matrix(full_range: bool, colorspace: int, color_range: int) -> np.ndarray:
    """FFmpeg's own YUV to RGB, as a (3, 4) matrix for OpenCV, which applies it several times faster.

    It is fitted to what FFmpeg makes of a patch of muted colours, so no standard is written down twice.
    """
    patch = np.random.default_rng(0).integers(104, 152, (3, 32, 32), np.uint8)
    frame = av.VideoFrame.from_ndarray(patch, "yuvj444p" if full_range else "yuv444p")
    frame.colorspace, frame.color_range = colorspace, color_range
    yuv = np.column_stack([*patch.reshape(3, -1), np.ones(patch[0].size)])
    return np.linalg.lstsq(yuv, _to_rgb(frame).reshape(-1, 3).astype(float), rcond=None)[0].T.astype(
        np.float32
    )


def _pixels(plane: av.video.plane.VideoPlane) -> np.ndarray:
    return np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[: plane.height, : plane.width]


@dataclass(frozen=True)
class Decoded:
    """A video picture, still in the decoder's own colours."""

    raw: av.VideoFrame
    damaged: bool = False  # it, or a picture that it is predicted from, is known to be corrupt or lost

    @property
    def stamp(self) -> float | None:
        """Its time in seconds by the file's own clock."""
        return self.raw.time

    @property
    def _turns(self) -> int:
        """Anticlockwise quarter turns that bring it upright."""
        return round(self.raw.rotation / 90) % 4

    def _turned(self, size: Size) -> Size:
        return (size[1], size[0]) if self._turns % 2 else size

    @property
    def size(self) -> Size:
        """As displayed."""
        return self._turned((self.raw.width, self.raw.height))

    def rgb(self) -> np.ndarray:
        return np.ascontiguousarray(np.rot90(_to_rgb(self.raw), self._turns))

    def planes(self) -> Planes:
        """An upright copy to draw on and encode."""
        raw = self.raw
        if (
            raw.format.name != "yuv420p"
            or raw.color_range == _FULL_RANGE
            or self._turns
            or raw.width % 2
            or raw.height % 2
        ):
            return Planes.from_rgb(self.rgb())
        pixels = np.concatenate([_pixels(plane).ravel() for plane in raw.planes])
        return Planes(pixels.reshape(-1, raw.width), raw.colorspace)

    def fit(self, frame: Size) -> np.ndarray:
        """As RGB, scaled to fit `frame`. Scaling the planes first leaves few pixels to convert."""
        size = fitted(self.size, frame)
        if self.raw.format.name not in _PLANAR:
            return resize(self.rgb(), size)
        planes = cv2.merge([resize(_pixels(plane), self._turned(size)) for plane in self.raw.planes])
        matrix = _colour_matrix(
            self.raw.format.name.startswith("yuvj"), self.raw.colorspace, self.raw.color_range
        )
        return np.ascontiguousarray(np.rot90(cv2.transform(planes, matrix), self._turns))


@dataclass(frozen=True)
class Shrunk:
    """A video picture that is kept only at the size a network wants."""

    pixels: np.ndarray
    size: Size  # of the original, as displayed
    stamp: float | None
    damaged: bool = False

    def fit(self, frame: Size) -> np.ndarray:
        return self.pixels
