"""Recording a few minutes of a live camera, to label."""

import time
from contextlib import closing
from fractions import Fraction
from pathlib import Path

from vedette.media.video_writer import write_video
from vedette.utils.errors import VedetteError
from vedette.utils.progress import progress, say
from vedette.watching.cameras.feeds import LiveFeed
from vedette.watching.config.site_file import Source

_RATE = 4  # frames a second
_PATIENCE = 15.0  # seconds without a picture, after which the recording ends


def record(source: Source, seconds: float, file: Path) -> None:
    """Writes the camera's next `seconds` to `file`. No message holds its address and password."""
    frames, first, due = 0, None, 0.0
    with (
        closing(LiveFeed(source, {}, _PATIENCE / 2)) as feed,
        write_video(file, Fraction(_RATE), crf=18) as add,
        progress("Recording") as update,
    ):
        last = time.monotonic()
        while due < seconds and time.monotonic() - last < _PATIENCE:
            if (read := feed.read(0.2)) and not read[0].damaged:
                last, first = time.monotonic(), read[1] if first is None else first
                if (elapsed := read[1] - first) >= due:
                    add(read[0].canvas(), frames / _RATE)
                    frames, due = frames + 1, (int(elapsed * _RATE) + 1) / _RATE
                    update(due / seconds)
        if not frames:
            raise VedetteError(f"The camera gave no picture: {feed.fault}.")
        if due < seconds:
            say(f"Warning: the camera stopped after {due:.0f} s ({feed.fault}). That much is used.")
