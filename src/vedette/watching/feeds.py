"""A live source as a supply of its newest picture."""

import threading
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import av

from vedette.media.frames import Decoded
from vedette.watching.site_file import Source

_BEHIND = 0.5  # seconds of undecoded video at which it is dropped up to the newest key frame
_LONGEST_BACKLOG = 5.0  # seconds at which it is dropped even with no key frame to go on from
_LONGEST_GOP = 30.0  # seconds to wait for a first key frame
_RETRY, _RETRY_REFUSED = 1.0, 15.0  # cameras lock an account that keeps failing to log in
_REFUSED = (av.error.HTTPUnauthorizedError, av.error.HTTPForbiddenError)


@dataclass(frozen=True)
class _Packet:
    content: av.Packet
    decoder: Any
    arrived: float  # by `time.monotonic`


def _decoder(stream: av.VideoStream) -> Any:
    """One that outlives the connection, which another thread may close at any moment."""
    source = stream.codec_context
    decoder: Any = av.CodecContext.create(source.name, "r")
    decoder.extradata, decoder.thread_type, decoder.thread_count = source.extradata, "SLICE", 1
    if source.format:  # raw video says these nowhere else
        decoder.width, decoder.height, decoder.pix_fmt = source.width, source.height, source.format.name
    return decoder


class LiveFeed:
    """A thread drains the connection, which is cheap, so a slow reader never makes the source queue."""

    def __init__(self, source: Source, options: Mapping[str, str], patience: float) -> None:
        """It connects again after `patience` seconds without a picture."""
        self._source, self._patience = source, patience
        self._options = {
            "rtsp_transport": "tcp",
            "allowed_media_types": "video",
            "analyzeduration": "500000",
            # Without `file`, a playlist from the network cannot name local files.
            "protocol_whitelist": "file"
            if source.live.startswith("file:")
            else "rtsp,rtsps,rtp,udp,tcp,tls,http,https",
            **options,
        }
        self._packets: deque[_Packet] = deque()
        self._arrival, self._stop = threading.Condition(), threading.Event()
        self._pictured = 0.0
        self.fault = "no picture"  # why there is none; never the address, which may hold a password
        self._thread = threading.Thread(target=self._connect_for_ever, daemon=True)
        self._thread.start()

    def _connect_for_ever(self) -> None:
        while not self._stop.is_set():
            pause, self._pictured = _RETRY, time.monotonic()
            try:
                self._drain()
                self.fault = "no picture"
            except av.FFmpegError as error:
                self.fault = "no answer" if isinstance(error, av.error.ExitError) else str(error.strerror)
                pause = _RETRY_REFUSED if isinstance(error, _REFUSED) else _RETRY
            except Exception as error:  # whatever a camera sends, it must be tried again
                self.fault = f"no usable video ({type(error).__name__})"
            self._stop.wait(pause)

    def _drain(self) -> None:
        kind, waits = "v4l2" if self._source.device else None, (max(self._patience, 10), self._patience)
        with av.open(self._source.live, format=kind, options=self._options, timeout=waits) as source:
            stream = source.streams.video[0]
            decoder, started, self._pictured = _decoder(stream), False, time.monotonic()
            for packet in source.demux():
                now = time.monotonic()
                # Timeouts do not notice packets that hold no picture.
                if self._stop.is_set() or now - self._pictured > (
                    self._patience if started else _LONGEST_GOP
                ):
                    return
                if packet.size and packet.stream_index == stream.index and (started or packet.is_keyframe):
                    self._pictured = self._pictured if started else now
                    started = self._offer(_Packet(packet, decoder, now))

    def _offer(self, packet: _Packet) -> bool:
        """Returns whether the packets after it can be decoded."""
        with self._arrival:
            behind = packet.arrived - self._packets[0].arrived if self._packets else 0.0
            if behind > (_BEHIND if packet.content.is_keyframe else _LONGEST_BACKLOG):
                self._packets.clear()
                if not packet.content.is_keyframe:
                    return False
            self._packets.append(packet)
            self._arrival.notify()
        return True

    def newest(self, timeout: float) -> tuple[Decoded, float] | None:
        """Decodes all that has arrived. Returns the last picture and when it came, by `time.monotonic`."""
        with self._arrival:
            self._arrival.wait_for(lambda: self._packets, timeout)
        newest, end = None, time.monotonic() + _BEHIND
        while time.monotonic() < end or not newest:
            with self._arrival:
                if not self._packets:
                    break
                packet = self._packets.popleft()
            with suppress(av.FFmpegError):
                for raw in packet.decoder.decode(packet.content):
                    newest, self._pictured = (Decoded(raw), packet.arrived), time.monotonic()
        return newest

    def close(self) -> None:
        self._stop.set()
        self._thread.join(0.5)
