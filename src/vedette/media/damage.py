"""Decoding that knows which pictures are damaged."""

from collections import deque
from typing import NamedTuple

import av
from av.codec.context import Flags
from av.video.frame import PictureType

from vedette.core.letterbox import Size
from vedette.media.h264 import FrameNumbers
from vedette.media.picture import Picture
from vedette.media.yuv import displayed_size

_EVEN = 0.2  # of a frame interval, within which timestamps count as evenly spaced


class _Origin(NamedTuple):
    """The packet of a picture, which may come out later and in another order.

    It is found by its timestamp. PyAV's `opaque` would make FFmpeg's threads wait for the interpreter's lock.
    """

    pts: int | None
    number: int  # in decoding order
    key: bool
    corrupt: bool


class Decoder:
    """Marks each picture that is corrupt, or is predicted from one that is corrupt or lost.

    FFmpeg flags only the picture that it had to conceal, and not those that follow. It reports a lost
    reference frame in H.265, but not in H.264.
    """

    def __init__(self, context: av.VideoCodecContext, aspect: float | None = None) -> None:
        """`aspect` is the shape of a pixel, if the container states one in place of the stream's."""
        self._context, self._aspect = context, aspect
        if context.name == "hevc":  # or else it silently leaves out all up to the next key frame
            context.flags |= Flags.output_corrupt
        self._numbers = FrameNumbers(context.extradata or b"") if context.name == "h264" else None
        self._stamps: deque[int] = deque(maxlen=4)
        self._sent = 0
        self._origins = deque([_Origin(None, 0, False, False)], maxlen=64)  # newest first
        self._faults: deque[int] = deque(maxlen=64)  # packets from which on pictures are damaged
        self._refresh = 0  # the packet at which the latest gradual refresh began
        self.error: str | None = None  # the decoder's last complaint

    def decode(self, packet: av.Packet | None) -> list[Picture]:
        """Takes each packet in order, and None at the end."""
        if packet is not None:
            self._sent += 1
            self._origins.appendleft(_Origin(packet.pts, self._sent, packet.is_keyframe, packet.is_corrupt))
            if self._numbers and self._numbers.loss_before(packet, self._skipped(packet)):
                self._faults.append(self._sent)
        try:
            return [
                Picture(raw, self._is_damaged(raw), self._stretched_size(raw))
                for raw in self._context.decode(packet)
            ]
        except av.FFmpegError as error:
            self.error = error.strerror
            self._faults.append(self._sent)
            return []

    def _stretched_size(self, raw: av.VideoFrame) -> Size | None:
        """The size as displayed, if its pixels are not square."""
        aspect = self._aspect or float(self._context.sample_aspect_ratio or 1)
        return displayed_size(raw, aspect) if abs(aspect - 1) > 0.01 and 0.25 <= aspect <= 4 else None

    def reset(self) -> None:
        """Prepares to go on from any key frame."""
        self._context.flush_buffers()
        self._stamps.clear()

    def _skipped(self, packet: av.Packet) -> int:
        """The frames that fit exactly into the gap before a packet of an evenly timed stream."""
        if packet.dts is not None:
            self._stamps.append(packet.dts)
        if packet.dts is None or len(self._stamps) < 4:
            return 0
        first, second, third, fourth = self._stamps
        if (interval := (third - first) / 2) <= 0 or abs(third - second - interval) > _EVEN * interval:
            return 0
        frames = (fourth - third) / interval
        return round(frames) - 1 if abs(frames - round(frames)) < _EVEN else 0

    def _is_damaged(self, raw: av.VideoFrame) -> bool:
        origin = next((one for one in self._origins if one.pts == raw.pts), self._origins[0])
        _, number, key, corrupt = origin
        if corrupt or raw.is_corrupt or raw.decode_error_flags:
            if raw.pict_type != PictureType.B:  # nothing lasting is predicted from a B-frame
                self._faults.append(number)
            return True
        if raw.key_frame or (key and raw.pict_type == PictureType.I):
            self._recover(number)
        elif key:  # one gradual refresh begins, so the one before it is complete
            self._recover(self._refresh)
            self._refresh = number
        return any(fault <= number for fault in self._faults)

    def _recover(self, number: int) -> None:
        self._faults = deque((fault for fault in self._faults if fault > number), self._faults.maxlen)
