"""Writing video that plays in a browser: H.264, 4:2:0, even sides, the index at the front."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from vedette.core.files import atomic
from vedette.core.letterbox import resize, size_of

_TICK = Fraction(1, 90_000)
_BT601 = 6  # the matrix of OpenCV's conversion; without the tag, players assume another for HD


@contextmanager
def write_video(path: Path, rate: Fraction) -> Iterator[Callable[[np.ndarray, float], None]]:
    """Yields `add(RGB picture, its time in seconds)`. The first picture sets the size."""
    with (
        atomic(path) as scratch,
        av.open(f"file:{scratch}", "w", "mp4", {"movflags": "+faststart"}) as container,
    ):
        stream = container.add_stream("libx264", rate, {"preset": "ultrafast", "crf": "25"})
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.time_base = _TICK
        stream.codec_context.colorspace = _BT601
        stream.thread_type = "FRAME"
        last = -1

        def add(image: np.ndarray, time: float) -> None:
            nonlocal last
            width, height = size_of(image)
            if width % 2 or height % 2:
                image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
            if last < 0:
                stream.width, stream.height = size_of(image)
            planes = cv2.cvtColor(resize(image, (stream.width, stream.height)), cv2.COLOR_RGB2YUV_I420)
            frame = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")  # type: ignore[arg-type, unused-ignore]
            frame.pts = last = max(last + 1, round(time / _TICK))
            frame.time_base = _TICK
            container.mux(stream.encode(frame))

        yield add
        container.mux(stream.encode(None))
