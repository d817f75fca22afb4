"""Parsing H.264 headers, to find safe restart points and lost reference frames."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import av

from vedette.core.letterbox import Size, fitted

_SHRINKING = 4  # times, so that one of H.264's smallest blocks is at most a pixel
_SLICE, _IDR, _SPS, _PPS = 1, 5, 7, 8  # NAL unit types
_I_SLICE = 2
_WITH_CHROMA_FORMAT = (44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244)  # profiles
_START_CODE = re.compile(b"\0\0\1")
_HABITUAL = 0.2  # share of pictures with a gap, from which gaps are the encoder's own way of counting


def deblocking_is_wasted(stream: av.VideoStream, frame: Size) -> bool:
    """A third of decoding goes on smoothing block edges, which strong shrinking averages away."""
    size = stream.codec_context.width, stream.codec_context.height
    if stream.codec_context.name != "h264" or not all(size):
        return False
    return _SHRINKING * max(fitted(size, frame)[0], fitted(size, frame[::-1])[0]) <= size[0]


def _length_size(header: bytes) -> int:
    """MP4 and Matroska put a length of this many bytes before each NAL unit. 0 means start codes."""
    return 1 + (header[4] & 3) if len(header) > 5 and header[0] == 1 else 0


def _units(content: memoryview, length_size: int) -> Iterator[memoryview]:
    """Each NAL unit, running on to the end of `content`."""
    if not length_size:
        yield from (content[code.end() :] for code in _START_CODE.finditer(content[:-1]))
        return
    start = 0
    while start + length_size < len(content):
        yield content[start + length_size :]
        start += length_size + int.from_bytes(content[start : start + length_size])


def _header_units(header: bytes) -> Iterator[memoryview]:
    """The parameter sets in a stream's header."""
    content, start = memoryview(header), 5
    if not _length_size(header):
        yield from _units(content, 0)
        return
    for mask in (31, 255):  # a count and the sequence parameter sets, then the same for pictures
        count, start = int.from_bytes(content[start : start + 1]) & mask, start + 1
        for _ in range(count):
            if unit := content[start + 2 :]:
                yield unit
            start += 2 + int.from_bytes(content[start : start + 2])


def _new_header(packet: av.Packet) -> bytes | None:
    """A file of joined clips has a header for each."""
    return bytes(packet.get_sidedata("new_extradata")) if packet.has_sidedata("new_extradata") else None


class Restarts:
    """Finds the packets at which a new decoder can take over. Show it every packet, in order.

    A key frame is not enough: in an open group of pictures, or with gradual refresh, earlier ones matter.
    """

    def __init__(self, stream: av.VideoStream) -> None:
        self._length_size = _length_size(stream.codec_context.extradata or b"")
        self.possible = stream.codec_context.name == "h264" and bool(self._length_size)
        self._header_is_current = True

    def at(self, packet: av.Packet) -> bool:
        types = {unit[0] & 31 for unit in _units(memoryview(packet), self._length_size)}
        self._header_is_current &= not types & {_SPS, _PPS} and not _new_header(packet)
        return _IDR in types and (self._header_is_current or {_SPS, _PPS} <= types)


class _Bits:
    """The start of a NAL unit's payload. Reading past its end raises ValueError."""

    def __init__(self, unit: memoryview, most_bytes: int) -> None:
        payload = bytes(unit[1:most_bytes]).replace(b"\0\0\3", b"\0\0")
        self._value, self._left = int.from_bytes(payload), 8 * len(payload)

    def fixed(self, count: int) -> int:
        self._left -= count
        value = self._value >> self._left
        self._value -= value << self._left
        return value

    def golomb(self) -> int:
        return self.fixed(2 * (self._left - self._value.bit_length()) + 1) - 1

    def skip_scaling_list(self, size: int) -> None:
        scale = 8
        for _ in range(size):
            code = self.golomb()
            if not (scale := (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256):
                return


class _Sequence(NamedTuple):
    plane_bits: int
    number_bits: int
    gaps_allowed: bool
    may_have_fields: bool


def _sequence(bits: _Bits) -> tuple[int, _Sequence]:
    """A sequence parameter set and its id, by section 7.3.2.1.1 of the standard."""
    profile, _, name, plane_bits = bits.fixed(8), bits.fixed(16), bits.golomb(), 0
    if profile in _WITH_CHROMA_FORMAT:
        full_chroma = bits.golomb() == 3
        plane_bits = 2 * bits.fixed(1) if full_chroma else 0
        bits.golomb(), bits.golomb(), bits.fixed(1)  # bit depths, lossless bypass
        for index in range((12 if full_chroma else 8) * bits.fixed(1)):
            if bits.fixed(1):
                bits.skip_scaling_list(16 if index < 6 else 64)
    number_bits, order_type = bits.golomb() + 4, bits.golomb()
    if order_type == 0:
        bits.golomb()
    elif order_type == 1:
        bits.fixed(1), bits.golomb(), bits.golomb()
        for _ in range(bits.golomb()):
            bits.golomb()
    _, gaps_allowed, _, _ = bits.golomb(), bits.fixed(1), bits.golomb(), bits.golomb()
    return name, _Sequence(plane_bits, number_bits, bool(gaps_allowed), not bits.fixed(1))


class FrameNumbers:
    """Finds lost reference frames by gaps in `frame_num`, which FFmpeg fills without a word.

    Show it every packet, in order.
    """

    def __init__(self, header: bytes) -> None:
        self._sequences: dict[int, _Sequence] = {}
        self._sequence_of: dict[int, int] = {}  # by picture parameter set
        self._reference: int | None = None  # the last reference picture's number
        self._after_intra, self._pictures, self._gaps = False, 0, 0
        self._take_header(header)

    def _take_header(self, header: bytes) -> None:
        self._length_size = _length_size(header)
        self._read(_header_units(header), 0)

    def loss_before(self, packet: av.Packet, skipped: int) -> bool:
        """`skipped` is the number of frames that the timestamps leave room for since the last packet."""
        if header := _new_header(packet):
            self._take_header(header)
        return self._read(_units(memoryview(packet), self._length_size), skipped)

    def _read(self, units: Iterator[memoryview], skipped: int) -> bool:
        try:
            for unit in units:
                if (kind := unit[0] & 31) == _SPS:
                    name, sequence = _sequence(_Bits(unit, 1024))
                    self._sequences[name % 32] = sequence
                elif kind == _PPS:
                    name = (bits := _Bits(unit, 16)).golomb()
                    self._sequence_of[name % 256] = bits.golomb()
                elif kind in (_SLICE, _IDR):
                    return self._follows_gap(unit, skipped)
        except ValueError, KeyError:  # a broken header, which the decoder reports
            self._reference = None
        return False

    def _follows_gap(self, unit: memoryview, skipped: int) -> bool:
        bits = _Bits(unit, 24)
        first_block, slice_type = bits.golomb(), bits.golomb() % 5
        sequence = self._sequences[self._sequence_of[bits.golomb()]]
        bits.fixed(sequence.plane_bits)
        number, cycle = bits.fixed(sequence.number_bits), 1 << sequence.number_bits
        may_repeat = first_block or (sequence.may_have_fields and bits.fixed(1))
        last, self._reference = self._reference, number if unit[0] & 0x60 else number - 1
        # An intra picture may restart the count without being an IDR picture.
        restarted, self._after_intra = self._after_intra and number == 1, slice_type == _I_SLICE
        self._pictures += 1
        if last is None or unit[0] & 31 == _IDR:
            return False
        step = (number - last) % cycle
        if step == 1:  # only the timestamps show that a whole cycle of numbers is lost
            return skipped > 0 and skipped % cycle == 0
        if restarted or (step == 0 and may_repeat):
            return False
        self._gaps += 1
        habitual = self._gaps > max(1, _HABITUAL * self._pictures)
        return not (habitual and (sequence.gaps_allowed or step == 0))
