"""Decoding that knows which pictures are damaged."""

import av

from vedette.media.frames import Decoded


class Decoder:
    """Marks each picture that is damaged, or is predicted from one that is."""

    def __init__(self, context: av.VideoCodecContext) -> None:
        self._context, self._damaged = context, False
        self.error: str | None = None

    def decode(self, packet: av.Packet | None) -> list[Decoded]:
        try:
            frames = self._context.decode(packet)
        except av.FFmpegError as error:
            self._damaged, self.error = True, error.strerror
            return []
        pictures = []
        for raw in frames:
            flawed = raw.is_corrupt or bool(raw.decode_error_flags) or bool(packet and packet.is_corrupt)
            self._damaged = flawed or (self._damaged and not raw.key_frame)
            pictures.append(Decoded(raw, self._damaged))
        return pictures

    def reset(self) -> None:
        self._context.flush_buffers()
        self._damaged = False
