"""Where H.264 can be decoded more cheaply."""

from collections.abc import Iterator

import av

from vedette.core.letterbox import Size, fitted

_SHRINKING = 4  # times, so that one of H.264's smallest blocks is at most a pixel
_IDR, _SPS, _PPS = 5, 7, 8  # unit types: a picture that nothing refers back past, and the parameter sets


def deblocking_is_wasted(stream: av.VideoStream, frame: Size) -> bool:
    """A third of decoding goes on smoothing block edges, which strong shrinking averages away."""
    if stream.name != "h264" or not (stream.width and stream.height):
        return False
    size = stream.width, stream.height
    return _SHRINKING * max(fitted(size, frame)[0], fitted(size, frame[::-1])[0]) <= size[0]


class Restarts:
    """Finds the packets at which a new decoder can take over. Show it every packet, in order.

    A key frame is not enough: in an open group of pictures, or with gradual refresh, earlier ones matter.
    """

    def __init__(self, stream: av.VideoStream) -> None:
        header = stream.codec_context.extradata or b""
        # MP4 and Matroska put a length before each unit, and the header says how many bytes it has.
        self.possible = stream.name == "h264" and len(header) > 4 and header[0] == 1
        self._prefix = 1 + (header[4] & 3) if self.possible else 0
        self._header_is_current = True

    def _unit_types(self, content: bytes) -> Iterator[int]:
        start = 0
        while start + self._prefix < len(content):
            yield content[start + self._prefix] & 31
            start += self._prefix + int.from_bytes(content[start : start + self._prefix], "big")

    def at(self, packet: av.Packet) -> bool:
        types = set(self._unit_types(bytes(packet)))
        self._header_is_current &= not types & {_SPS, _PPS}
        return _IDR in types and (self._header_is_current or {_SPS, _PPS} <= types)
