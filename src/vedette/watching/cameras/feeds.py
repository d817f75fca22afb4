"""Reading a live source as decoded frames with timestamps."""

import errno
import math
import threading
import time
import zlib
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import av
from av.container import InputContainer

from vedette.media.damage import Decoder
from vedette.media.picture import Picture
from vedette.watching.cameras.playout import Playout
from vedette.watching.config.site_file import Source

_BEHIND = 2.0  # seconds that video may wait for the reader before it is dropped up to the newest key frame
_LONGEST_GOP = 30.0  # seconds to wait for a key frame, or for a segment
_FURTHEST_AHEAD = 60.0  # seconds of a paced source that are fetched before they are due
_MOST_BYTES = 256_000_000  # of undecoded video
_REMEMBERED = 1024  # key frames of a playlist
_PLAYLISTS = ("hls", "dash")
_RETRY, _RETRY_REFUSED = 1.0, 15.0  # cameras lock an account that keeps failing to log in

_REFUSED, _ENDED = "the camera refuses the user name or password", "the stream has ended"
_FAULTS: dict[type[Exception] | tuple[type[Exception], ...], str] = {
    (av.error.HTTPUnauthorizedError, av.error.HTTPForbiddenError): _REFUSED,
    av.error.HTTPNotFoundError: "the camera has no stream at this address",
    (av.error.HTTPError, av.error.HTTPClientError): "the camera answers with an error",
    (av.error.ExitError, TimeoutError): "no answer",
    ConnectionRefusedError: "the camera refuses the connection",
    ConnectionError: "the connection was lost",
    av.error.EOFError: _ENDED,
}
_DEVICE_FAULTS = {
    **dict.fromkeys((errno.ENOENT, errno.ENODEV, errno.ENXIO), "the camera is not plugged in"),
    **dict.fromkeys((errno.EACCES, errno.EPERM), "no permission to use the camera"),
    errno.EBUSY: "another program is using the camera",
}


def _plainly(error: Exception, device: bool) -> str:
    """What an operator is told. FFmpeg's own message is jargon, and holds the address."""
    if device and isinstance(error, OSError):
        return _DEVICE_FAULTS.get(error.errno or 0, "the camera cannot be read")
    if phrase := next((phrase for kind, phrase in _FAULTS.items() if isinstance(error, kind)), None):
        return phrase
    return "the camera cannot be reached" if isinstance(error, OSError) else "no usable video"


@dataclass
class Queued:
    content: av.Packet
    decoder: Decoder
    clock: float
    due: float  # since when the reader could have had it
    after_drop: bool = False


def _decoder(stream: av.VideoStream) -> Decoder:
    """One that outlives the connection, which another thread may close at any moment."""
    source = stream.codec_context
    context = av.CodecContext.create(source.name, "r")
    assert isinstance(context, av.VideoCodecContext)
    context.extradata, context.thread_type, context.thread_count = source.extradata, "SLICE", 1
    if source.format:  # raw video says these nowhere else
        context.width, context.height, context.pix_fmt = source.width, source.height, source.format.name
    return Decoder(context)


def _copied(packet: av.Packet) -> av.Packet:
    """A device's packets point into its own buffers, which are unmapped when it closes."""
    copy: av.Packet = av.Packet(packet.size)
    copy.update(packet)
    copy.pts, copy.dts, copy.time_base = packet.pts, packet.dts, packet.time_base
    copy.is_keyframe, copy.is_corrupt = packet.is_keyframe, packet.is_corrupt
    return copy


def _stamp(packet: av.Packet) -> float | None:
    ticks = packet.pts if packet.dts is None else packet.dts
    return None if ticks is None else ticks * float(packet.time_base)


class LiveFeed:
    """A thread drains the connection, which is cheap, so a slow reader never makes the source queue."""

    def __init__(self, source: Source, options: Mapping[str, str], patience: float) -> None:
        """It connects again after `patience` seconds without a picture."""
        self._source, self._patience = source, patience
        self._options = {
            "rtsp_transport": "tcp",
            "allowed_media_types": "video",
            "analyzeduration": "500000",
            "live_start_index": "-2",  # one segment of a playlist to play, and one in reserve
            # Without `file`, a playlist from the network cannot name local files.
            "protocol_whitelist": "file"
            if source.live.startswith("file:")
            else "rtsp,rtsps,rtp,udp,tcp,tls,http,https",
            **options,
        }
        self._packets: deque[Queued] = deque()
        self._frames: deque[tuple[Picture, float]] = deque()
        self._played: deque[tuple[int | None, int]] = deque(maxlen=_REMEMBERED)
        self._arrival, self._stop = threading.Condition(), threading.Event()
        self._bytes, self._clock = 0, -math.inf
        self._pictured = self._intact = 0.0  # when the last picture was read, and the last undamaged one
        self._segmented = self._was_live = False
        self.fault = "no picture"  # why there is none; never the address, which may hold a password
        self.dropped = -math.inf  # when video was last dropped because the reader was behind
        self._thread = threading.Thread(target=self._connect_for_ever, daemon=True)
        self._thread.start()

    def _connect_for_ever(self) -> None:
        while not self._stop.is_set():
            try:
                self.fault = self._drain()
            except Exception as error:  # whatever a camera sends, it must be tried again
                self.fault = _plainly(error, self._source.device)
            self._stop.wait(_RETRY_REFUSED if self.fault == _REFUSED else _RETRY)

    def _open(self) -> InputContainer:
        silence = max(self._patience, _LONGEST_GOP if self._segmented else 0)
        kind = "v4l2" if self._source.device else None
        source = av.open(
            self._source.live, format=kind, options=self._options, timeout=(max(silence, 10), silence)
        )
        if source.format.name in _PLAYLISTS and not self._segmented:  # a timeout cannot be changed
            source.close()
            self._segmented = True
            return self._open()
        return source

    def _drain(self) -> str:
        """Queues one connection's packets. Returns why they ended."""
        with self._open() as source:
            stream, playlist = source.streams.video[0], source.format.name in _PLAYLISTS
            recorded = bool(source.duration) and (playlist or bool(source.size))
            if playlist and recorded and self._was_live:
                return _ENDED
            self._was_live |= not recorded
            # FFmpeg makes up 25 frames/s for a format that has no timestamps, such as Motion JPEG.
            stamped = not source.format.flags & av.format.Flags.no_timestamps.value
            playout = Playout(self._clock, paced=playlist, recorded=recorded)
            decoder, started = _decoder(stream), False
            self._pictured = self._intact = time.monotonic()
            for packet in self._unplayed(source.demux(), stream) if playlist else source.demux():
                now = time.monotonic()
                if self._stop.is_set() or self._is_futile(now, prompt=started and not playout.paced):
                    return "no picture"
                if packet.size and packet.stream_index == stream.index and (started or packet.is_keyframe):
                    if not started:
                        self._pictured, self._intact, self.fault = now, now, "no picture"
                    self._clock = playout.clock(_stamp(packet) if stamped else None, now)
                    content = _copied(packet) if self._source.device else packet
                    queued = Queued(content, decoder, self._clock, max(self._clock, now), not started)
                    started = self._offer(queued)
        return _ENDED

    def _is_futile(self, now: float, prompt: bool) -> bool:
        """Timeouts do not notice packets that hold no picture, or damage that no key frame comes to end."""
        longest = max(self._patience, _LONGEST_GOP)
        overdue = now - self._intact > longest or (prompt and now - self._pictured > self._patience)
        return overdue and not self.waiting

    def _unplayed(self, packets: Iterator[av.Packet], stream: av.VideoStream) -> Iterator[av.Packet]:
        """A dead camera's playlist still offers its last segments, which must not pass for live video."""
        played, repeated = list(self._played), False
        for packet in packets:
            if packet.stream_index == stream.index and packet.is_keyframe:
                fingerprint = packet.pts, zlib.crc32(packet)
                if not (repeated := fingerprint in played):
                    self._played.append(fingerprint)
                elif fingerprint == played[-1]:
                    played.clear()
            # Segments that are made one by one restart MPEG-TS's counter, which FFmpeg takes for a loss.
            packet.is_corrupt = False
            if not repeated:
                yield packet

    def _offer(self, packet: Queued) -> bool:
        """Returns whether the packets after it can be decoded."""
        while not self._stop.is_set() and (
            (ahead := packet.due - time.monotonic()) > _FURTHEST_AHEAD
            or (ahead > 0 and self._bytes > _MOST_BYTES / 2)
        ):
            self._stop.wait(0.1)
        with self._arrival:
            self._packets.append(packet)
            self._bytes += packet.content.size
            self._shed(now := time.monotonic())
            if self._bytes > _MOST_BYTES or now - self._packets[0].due > _LONGEST_GOP:
                self._packets.clear()
                self._bytes, self.dropped, self._intact = 0, now, now
            self._arrival.notify()
            return bool(self._packets)

    def _take(self) -> Queued:
        self._bytes -= self._packets[0].content.size
        return self._packets.popleft()

    def _shed(self, now: float) -> None:
        """Drops all before the newest key frame that is due, if the reader is too far behind."""
        packets = self._packets
        if packets and (now - packets[0].due > _BEHIND or self._bytes > _MOST_BYTES):
            keys = (index for index, one in enumerate(packets) if one.content.is_keyframe and one.due <= now)
            if stale := max(keys, default=0):
                for _ in range(stale):
                    self._take()
                packets[0].after_drop, self.dropped = True, now

    def _next(self, end: float) -> Queued | None:
        """Waits until `end` for a packet to be due."""
        with self._arrival:
            while True:
                self._shed(now := time.monotonic())
                due = self._packets[0].due if self._packets else math.inf
                if due <= now:
                    return self._take()
                if now >= end:
                    return None
                self._arrival.wait(min(due, end) - now)

    @property
    def waiting(self) -> bool:
        """Whether further frames are already due."""
        with self._arrival:
            return bool(self._frames or (self._packets and self._packets[0].due <= time.monotonic()))

    def read(self, timeout: float) -> tuple[Picture, float] | None:
        """Returns the next frame and its time by `time.monotonic`, or None if none comes within `timeout`."""
        end = time.monotonic() + timeout
        while not self._frames and (packet := self._next(end)):
            if packet.after_drop:
                packet.decoder.reset()
            self._frames += [(picture, packet.clock) for picture in packet.decoder.decode(packet.content)]
            if time.monotonic() > end + _BEHIND:  # a flood of packets that hold no picture
                break
        if not self._frames:
            return None
        self._pictured = time.monotonic()
        if not self._frames[0][0].damaged:
            self._intact = self._pictured
        return self._frames.popleft()

    def close(self) -> None:
        self._stop.set()
        self._thread.join(0.5)
