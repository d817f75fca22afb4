"""A camera's main stream, kept undecoded for clips while its substream is analysed."""

import io
import math
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path

import av

from vedette.utils.files import atomic
from vedette.watching.cameras.feeds import LiveFeed, Queued
from vedette.watching.config.site_file import Source

_CODECS = ("h264", "hevc")  # whose packets, as RTSP gives them, make a raw stream when joined
_MOST_BYTES = 128_000_000
_LONGEST_HOLE = 2.0  # seconds without a packet that a clip may have
_TICK = Fraction(1, 90_000)


@dataclass(frozen=True)
class _Kept:
    content: bytes
    clock: float
    shown_later: float  # seconds by which it is shown after it is decoded
    codec: str | None  # of a key frame


def _remux(packets: Sequence[_Kept], file: Path) -> None:
    opening = io.BytesIO(b"".join(packet.content for packet in packets[:8]))
    with (
        av.open(opening, format=packets[0].codec) as raw,
        atomic(file) as scratch,
        av.open(f"file:{scratch}", "w", "mp4", {"movflags": "+faststart"}) as out,
    ):
        stream, last = out.add_stream_from_template(raw.streams.video[0]), -1
        stream.time_base = _TICK
        for kept in packets:
            packet: av.Packet = av.Packet(kept.content)
            packet.stream, packet.time_base, packet.is_keyframe = stream, _TICK, bool(kept.codec)
            packet.dts = last = max(last + 1, round((kept.clock - packets[0].clock) / _TICK))
            packet.pts = last + max(round(kept.shown_later / _TICK), 0)
            out.mux(packet)


class MainStream(LiveFeed):
    def __init__(self, source: Source, options: Mapping[str, str], patience: float, seconds: float) -> None:
        """It keeps the last `seconds`."""
        self._kept, self._seconds, self._held, self._heard = deque[_Kept](), seconds, 0, time.monotonic()
        self._usable = True
        super().__init__(source, options, patience)

    @property
    def problem(self) -> str | None:
        if not self._usable:
            return "it is not H.264 or H.265 over RTSP"
        return self.fault if time.monotonic() - self._heard > 2 * self._patience else None

    def _offer(self, packet: Queued) -> bool:
        assert packet.content.stream
        content, context = packet.content, packet.content.stream.codec_context
        self._pictured = self._intact = self._heard = time.monotonic()
        data, headers = bytes(content), context.extradata or b""
        self._usable = context.name in _CODECS and headers[:2] in (b"", b"\0\0")
        later = (
            0
            if content.pts is None or content.dts is None
            else (content.pts - content.dts) * content.time_base
        )
        key = content.is_keyframe
        with self._arrival:
            if packet.after_drop or not self._usable:  # a new connection may have another size or codec
                self._kept.clear()
                self._held = 0
            if self._usable:
                self._kept.append(
                    _Kept(headers * key + data, packet.clock, float(later), context.name if key else None)
                )
                self._held += len(self._kept[-1].content)
            while self._kept and (
                self._held > _MOST_BYTES or self._kept[0].clock < packet.clock - self._seconds
            ):
                self._held -= len(self._kept.popleft().content)
        return True

    def clip(self, start: float, end: float) -> Callable[[Path], None] | None:
        """What writes the video from the key frame before `start` up to `end`, or None if any is missing."""
        with self._arrival:
            packets = [packet for packet in self._kept if packet.clock <= end]
        keys = [index for index, packet in enumerate(packets) if packet.codec and packet.clock <= start]
        packets = packets[keys[-1] :] if keys else []
        clocks = [packet.clock for packet in packets]
        holes = (later - earlier for earlier, later in zip(clocks, [*clocks[1:], end], strict=False))
        return partial(_remux, packets) if max(holes, default=math.inf) <= _LONGEST_HOLE else None
