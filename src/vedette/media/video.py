"""Video files to frames."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, islice, pairwise
from pathlib import Path
from queue import Empty, SimpleQueue

import av

from vedette.core.letterbox import Size
from vedette.media import h264
from vedette.media.damage import Decoder
from vedette.media.picture import Picture
from vedette.utils.errors import VedetteError
from vedette.utils.threads import cores, parallel_map

_STRETCH_BYTES = 48_000_000  # of shrunken pictures that one decoder may hold
_FEWEST_PACKETS = 16  # in a stretch, so that starting one is a small part of its cost
_REORDERED = 16  # packets by which a frame may be stored later than it is shown


@dataclass(frozen=True)
class Reduction:
    """A caller's promise that it wants only small copies of the pictures, which makes decoding cheaper."""

    frame: Size  # what they fit in
    reduce: Callable[[Picture], Picture]


@dataclass(frozen=True)
class Frame:
    picture: Picture
    index: int
    time: float  # seconds from the first frame
    rate: Fraction  # the video's frames per second
    count: int  # the frames that the video says it has, or 0


class _Reader:
    def __init__(self, path: Path, reduction: Reduction | None, files: ExitStack) -> None:
        self._path, self._reduction, self._files = path, reduction, files
        self.damage: str | None = None

    def open(self, threads: int) -> av.VideoStream:
        try:
            # With `file` alone allowed, a playlist that poses as a video cannot reach the network.
            container = av.open(f"file:{self._path}", options={"protocol_whitelist": "file"})
        except av.FFmpegError as error:
            raise VedetteError(
                f"{self._path} is not an image or a video, or is damaged ({error.strerror})."
            ) from error
        stream = self._files.enter_context(container).streams.best("video")
        if (
            not isinstance(stream, av.VideoStream)
            or stream.codec_context is None
            or stream.codec_context.name == "ansi"
        ):
            raise VedetteError(f"{self._path} holds no video.")
        stream.codec_context.thread_type, stream.codec_context.thread_count = "AUTO", threads
        if self._reduction and h264.deblocking_is_wasted(stream, self._reduction.frame):
            stream.codec_context.options = {"skip_loop_filter": "all"}
        return stream

    def packets(self, stream: av.VideoStream) -> Iterator[av.Packet]:
        assert isinstance(stream.container, av.container.InputContainer)
        try:
            for packet in stream.container.demux(stream):
                self.damage = "it is cut short or has gaps" if packet.is_corrupt else self.damage
                if packet.size:
                    yield packet
        except av.FFmpegError as error:
            self.damage = error.strerror

    def decode(self, stream: av.VideoStream, packets: Iterable[av.Packet]) -> Generator[Picture]:
        """Decodes to the last picture, and leaves the decoder ready to start again."""
        decoder = Decoder(stream.codec_context, float(stream.sample_aspect_ratio or 0))
        for packet in chain(packets, [None]):
            pictures = decoder.decode(packet)
            self.damage = decoder.error or self.damage
            for picture in pictures:
                assert picture.raw
                picture.raw.time_base = stream.time_base  # the last pictures come with no packet to tell it
                yield picture
        decoder.reset()

    def decode_stretches(
        self, stream: av.VideoStream, reduction: Reduction, workers: int
    ) -> Generator[Picture]:
        """A decoder per core, each on its own stretch of the file.

        FFmpeg's threads share each picture between cores, which costs a quarter more. From the first stretch
        that is too long to hold, they take over all the same.
        """
        restarts, packets = h264.Restarts(stream), self.packets(stream)
        longest = _STRETCH_BYTES // (3 * math.prod(reduction.frame))
        idle: SimpleQueue[av.VideoStream] = SimpleQueue()
        held: list[av.Packet] = []

        def stretches() -> Iterator[list[av.Packet]]:
            for packet in packets if restarts.possible else ():
                if restarts.at(packet) and len(held) >= _FEWEST_PACKETS:
                    yield held.copy()
                    held.clear()
                held.append(packet)
                if len(held) > longest:
                    return

        def shrink(stretch: list[av.Packet]) -> list[Picture]:
            try:
                decoder = idle.get_nowait()
            except Empty:
                decoder = self.open(threads=1)
            pictures = self.decode(decoder, stretch)
            shrunk = list(map(reduction.reduce, pictures))
            idle.put(decoder)
            return shrunk

        for shrunk in parallel_map(shrink, stretches(), workers, ahead=1):
            yield from shrunk
        yield from self.decode(stream, chain(held, packets))


def _rate(stream: av.VideoStream) -> Fraction:
    stated = stream.guessed_rate or stream.average_rate
    return Fraction(stated.numerator, stated.denominator) if stated else Fraction(25)


def read_video(path: Path, reduction: Reduction | None = None, threads: int | None = None) -> Iterator[Frame]:
    """Every frame of a file. Damage is skipped, and raised as an error after the last good frame."""
    threads = threads or min(cores(), 4)
    with ExitStack() as files:
        reader = _Reader(path, reduction, files)
        stream = reader.open(threads)
        rate = _rate(stream)
        pictures = (
            reader.decode_stretches(stream, reduction, threads)
            if reduction and threads > 1
            else reader.decode(stream, reader.packets(stream))
        )
        # AVI has no times of display, and FFmpeg's guesses are wrong where frames are reordered.
        stamped = not (stream.container.format.name == "avi" and stream.codec_context.has_b_frames)
        index, start, time = 0, None, -float(1 / rate)
        # Closed first, so that no thread still decodes when the files close.
        with closing(pictures):
            for picture in pictures:
                if picture.stamp is None or not stamped:
                    time = float(index / rate) if start is None else time + float(1 / rate)
                else:
                    if start is None or picture.stamp - start < time:  # joined files start their clocks again
                        start = picture.stamp - (time + float(1 / rate))
                    time = picture.stamp - start
                yield Frame(picture, index, time, rate, stream.frames)
                index += 1
    if reader.damage or not index:
        raise VedetteError(
            f"{path} is damaged ({reader.damage or 'no pictures'}); {index} frames could be read."
        )


@dataclass(frozen=True)
class Layout:
    """Where a video can be decoded from."""

    rate: Fraction
    count: int  # of frames
    keys: list[int]  # the indices of its key frames, from 0
    damage: str | None


def read_layout(path: Path) -> Layout:
    """Reads the whole file, and decodes none of it."""
    with ExitStack() as files:
        reader = _Reader(path, None, files)
        stream, keys, count = reader.open(1), [0], 0
        for count, packet in enumerate(reader.packets(stream), 1):
            if packet.is_keyframe and count > 1:
                keys.append(count - 1)
        return Layout(_rate(stream), count, keys, reader.damage)


def read_frames(path: Path, layout: Layout, indices: Iterable[int]) -> Iterator[Frame]:
    """Some frames, in order, each decoded from the key frame before it. Damaged ones are left out.

    Times come from counting frames, since a recorder's clock may jump.
    """
    wanted = set(indices)
    last = {layout.keys[bisect_right(layout.keys, index) - 1]: index for index in sorted(wanted)}
    with ExitStack() as files:
        reader = _Reader(path, None, files)
        stream = reader.open(min(cores(), 4) if wanted - set(layout.keys) else 1)
        packets = reader.packets(stream)
        for key, end in pairwise([*layout.keys, layout.count]):
            group = islice(packets, end - key)
            if key in last:
                needed = islice(group, last[key] - key + 1 + _REORDERED * (last[key] > key))
                for index, picture in enumerate(reader.decode(stream, needed), key):
                    if index in wanted and not picture.damaged:
                        yield Frame(picture, index, float(index / layout.rate), layout.rate, layout.count)
            deque(group, 0)
