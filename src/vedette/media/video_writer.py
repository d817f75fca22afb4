"""Writing video that plays in a browser: H.264, 4:2:0, even sides, the index at the front."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av

from vedette.media.canvas import YuvCanvas
from vedette.utils.files import atomic
from vedette.utils.threads import cores

_TICK = Fraction(1, 90_000)


@contextmanager
def write_video(
    path: Path, rate: Fraction, threads: int = 4, by: str | None = None, crf: int = 25
) -> Iterator[Callable[[YuvCanvas, float], None]]:
    """Yields `add(picture, its time in seconds)`. Later pictures are scaled to the first one.

    `by` names the writer whose seal the file gets. A lower `crf` keeps more detail.
    """
    with (
        atomic(path, by) as scratch,
        av.open(f"file:{scratch}", "w", "mp4", {"movflags": "+faststart"}) as container,
    ):
        stream = container.add_stream("libx264", rate, {"preset": "ultrafast", "crf": str(crf)})
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.time_base, encoder.thread_type = _TICK, "FRAME"
        encoder.thread_count = min(cores(), threads)  # each thread holds several frames
        last = -1

        def add(picture: YuvCanvas, time: float) -> None:
            nonlocal last
            if last < 0:
                encoder.width, encoder.height = picture.size
                encoder.colorspace = picture.colorspace
            frame = av.VideoFrame.from_numpy_buffer(picture.pixels, "yuv420p")
            frame.pts = last = max(last + 1, round(time / _TICK))
            frame.time_base = _TICK
            container.mux(stream.encode(frame))

        yield add
        container.mux(stream.encode(None))
