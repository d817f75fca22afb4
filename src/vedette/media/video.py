"""Video files to frames, without ever converting more pixels than are needed."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from vedette.core.errors import VedetteError
from vedette.core.letterbox import Size, fitted, resize
from vedette.core.threads import cores

_PLANAR = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p")
_SHRINKING = 4  # times, so that one of H.264's smallest blocks is at most a pixel
_local = threading.local()


def _to_rgb(frame: av.VideoFrame) -> np.ndarray:
    """Setting a converter up costs more than using it, so each thread keeps one."""
    converter = _local.__dict__.setdefault("converter", VideoReformatter())
    pixels: np.ndarray = converter.reformat(frame, format="rgb24", threads=1).to_ndarray()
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
    return np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[: plane.height, : plane.width]  # type: ignore[call-overload, unused-ignore]


@dataclass(frozen=True)
class Frame:
    """A decoded picture, still in the decoder's own colours."""

    raw: av.VideoFrame
    index: int
    time: float  # seconds from the first frame
    rate: Fraction  # the video's frames per second
    count: int  # the frames that the video says it has, or 0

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


def _deblocking_is_wasted(stream: av.VideoStream, frame: Size) -> bool:
    """H.264 spends a third of its decoding on smoothing block edges, which strong shrinking averages away."""
    if stream.name != "h264" or not (stream.width and stream.height):
        return False
    size = stream.width, stream.height
    return _SHRINKING * max(fitted(size, frame)[0], fitted(size, frame[::-1])[0]) <= size[0]


def read_video(path: Path, fit_only: Size | None = None) -> Iterator[Frame]:
    """Every frame of a file. Damage is skipped, and raised as an error after the last good frame.

    `fit_only` promises that frames are wanted only at the size that fits it, which can make decoding cheaper.
    """
    try:
        # With `file` alone allowed, a playlist that poses as a video cannot reach the network.
        container = av.open(f"file:{path}", options={"protocol_whitelist": "file"}, metadata_errors="replace")
    except av.FFmpegError as error:
        raise VedetteError(f"{path} is not an image or a video, or is damaged ({error.strerror}).") from error
    with container:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None or stream.name == "ansi":
            raise VedetteError(f"{path} holds no video.")
        stream.thread_type = "AUTO"
        stream.thread_count = min(cores(), 8)
        if fit_only and _deblocking_is_wasted(stream, fit_only):
            stream.codec_context.options = {"skip_loop_filter": "all"}
        rate = stream.guessed_rate or stream.average_rate or Fraction(25)
        index, start, time, damage = 0, None, 0.0, None
        try:
            for packet in container.demux(stream):
                try:
                    decoded = packet.decode()
                except av.InvalidDataError as error:
                    damage = error.strerror
                    continue
                for raw in decoded:
                    assert isinstance(raw, av.VideoFrame)
                    start = raw.time if start is None else start
                    time = float(index / rate) if raw.time is None or start is None else raw.time - start
                    yield Frame(raw, index, time, rate, stream.frames)
                    index += 1
        except av.FFmpegError as error:
            damage = error.strerror
        if damage or not index:
            raise VedetteError(
                f"{path} is damaged ({damage or 'no pictures'}); {index} frames could be read."
            )
