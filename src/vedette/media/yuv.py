"""Converting a video decoder's frames, upright and without touching more pixels than are needed."""

import threading
from functools import cache
from typing import TYPE_CHECKING

import cv2
import numpy as np

from vedette.core.letterbox import Size, resize
from vedette.media.canvas import YuvCanvas
from vedette.media.images import as_rgb

if TYPE_CHECKING:  # FFmpeg takes a while to load, and stills do not need it
    from av import VideoFrame
    from av.video.plane import VideoPlane

_PLANAR = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p")
_FULL_RANGE = 2
_local = threading.local()


def _converted(frame: VideoFrame) -> np.ndarray:
    """Setting a converter up costs more than using it, so each thread keeps one."""
    if not hasattr(_local, "converter"):
        from av.video.reformatter import VideoReformatter

        _local.converter = VideoReformatter()
    # A thermal camera uses a narrow part of its 16 bits, so it is stretched as such a still is.
    deep = frame.format.name.startswith("gray") and frame.format.components[0].bits > 8
    pixels = _local.converter.reformat(frame, format="gray16le" if deep else "rgb24", threads=1).to_ndarray()
    return as_rgb(pixels) if deep else np.asarray(pixels)


@cache
def _colour_matrix(full_range: bool, colorspace: int, color_range: int) -> np.ndarray:
    """FFmpeg's own YUV to RGB, as a (3, 4) matrix for OpenCV, which applies it several times faster.

    It is fitted to what FFmpeg makes of a patch of muted colours, so no standard is written down twice.
    """
    from av import VideoFrame

    patch = np.random.default_rng(0).integers(104, 152, (3, 32, 32), np.uint8)
    frame = VideoFrame.from_ndarray(patch, "yuvj444p" if full_range else "yuv444p")
    frame.colorspace, frame.color_range = colorspace, color_range
    yuv = np.column_stack([*patch.reshape(3, -1), np.ones(patch[0].size)])
    rgb = _converted(frame).reshape(-1, 3).astype(float)
    return np.linalg.lstsq(yuv, rgb, rcond=None)[0].T.astype(np.float32)


def _pixels(plane: VideoPlane) -> np.ndarray:
    return np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[: plane.height, : plane.width]


def _turns(frame: VideoFrame) -> int:
    """Anticlockwise quarter turns that bring it upright."""
    return round(frame.rotation / 90) % 4


def _turned(frame: VideoFrame, size: Size) -> Size:
    return (size[1], size[0]) if _turns(frame) % 2 else size


def displayed_size(frame: VideoFrame, aspect: float = 1.0) -> Size:
    """`aspect` is the width of a pixel over its height."""
    return _turned(frame, (round(frame.width * aspect), frame.height))


def to_rgb(frame: VideoFrame) -> np.ndarray:
    return np.ascontiguousarray(np.rot90(_converted(frame), _turns(frame)))


def resized(frame: VideoFrame, size: Size, antialias: bool) -> np.ndarray:
    """As RGB. Scaling the planes first leaves few pixels to convert."""
    if frame.format.name not in _PLANAR:
        return resize(to_rgb(frame), size, antialias)
    planes = cv2.merge([resize(_pixels(plane), _turned(frame, size), antialias) for plane in frame.planes])
    matrix = _colour_matrix(frame.format.name.startswith("yuvj"), frame.colorspace, frame.color_range)
    return np.ascontiguousarray(np.rot90(cv2.transform(planes, matrix), _turns(frame)))


def copy_planes(frame: VideoFrame) -> YuvCanvas | None:
    """The frame's own planes, if an encoder can take them as they are."""
    odd = frame.width % 2 or frame.height % 2
    if frame.format.name != "yuv420p" or frame.color_range == _FULL_RANGE or _turns(frame) or odd:
        return None
    pixels = np.concatenate([_pixels(plane).ravel() for plane in frame.planes])
    return YuvCanvas(pixels.reshape(-1, frame.width), frame.colorspace)
