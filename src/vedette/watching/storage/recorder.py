"""Each event's snapshot, and its clip from before to after.

Clips are encoded from the analysed frames, with their boxes, so they play in any browser whatever the camera
sends. With a `main_stream`, they are copied from that.
"""

import threading
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from vedette.core.detections import Detections
from vedette.core.letterbox import Size
from vedette.media.canvas import YuvCanvas
from vedette.media.draw import annotate, draw_outline, draw_tag
from vedette.media.images import write_image
from vedette.media.picture import Picture
from vedette.media.video_writer import write_video
from vedette.watching.alarms.incidents import CROSSING
from vedette.watching.config.site import Storage
from vedette.watching.rules.base import Rule
from vedette.watching.storage.events import Event
from vedette.watching.storage.writer import MediaWriter, Priority

PREVIEW = (960, 960)  # what clips and live views are reduced to
_RATE = 5  # frames per second of a clip
SHARED = 10.0  # seconds in which a camera's crossings share one clip
_GREEN, _RED = (90, 220, 120), (255, 90, 90)


@dataclass(frozen=True)
class AnalysedFrame:
    """An analysed frame."""

    picture: Picture
    found: Detections
    clock: float  # seconds that never run back
    time: float  # as events give it

    def to_json(self) -> dict[str, Any]:
        return {
            "time": round(self.time, 3),
            "size": list(self.picture.size),
            "detections": self.found.to_json(),
        }

    def preview(self) -> np.ndarray:
        return self.picture.fit(min(PREVIEW, self.picture.size, key=max))


@dataclass(frozen=True)
class _Frame:
    planes: YuvCanvas
    clock: float
    found: Detections
    size: Size  # of the picture that `found` is in
    state: str


@dataclass(eq=False)
class _Clip:
    names: list[str]  # of its events
    began: float  # the time of the first
    end: float
    priority: Priority
    frames: list[_Frame] = field(default_factory=list)


def _encode(frames: list[_Frame], rules: Mapping[str, Rule], file: Path) -> None:
    with write_video(file, Fraction(_RATE), threads=1) as add:
        for frame in frames:
            planes = replace(frame.planes, pixels=frame.planes.pixels.copy())
            for rule in rules.values():
                if points := rule.shape:
                    draw_outline(planes, np.array(points) * planes.size)
            annotate(planes, replace(frame.found, xyxy=frame.found.xyxy * (planes.size[0] / frame.size[0])))
            colour = _GREEN if frame.state == "normal" else _RED
            draw_tag(planes, frame.state, 0, planes.size[1], colour, scale=2)
            add(planes, frame.clock - frames[0].clock)


class Recorder:
    def __init__(
        self, writer: MediaWriter, limits: Storage, rules: Callable[[], Mapping[str, Rule]], live: bool
    ) -> None:
        self._writer, self._limits, self._rules, self._live = writer, limits, rules, live
        self._lock = threading.RLock()
        self._recent: deque[_Frame] = deque()
        self._clips: list[_Clip] = []
        # Takes a span of time, and returns what writes the camera's own video of it, if there is that.
        self.original: Callable[[float, float], Callable[[Path], None] | None] = lambda *_: None

    def add(self, moment: AnalysedFrame, state: str, always: bool) -> None:
        """Keeps the frame if one is due, or `always`, as for the frame of an event."""
        with self._lock:
            if always or not self._recent or moment.clock - self._recent[-1].clock >= 0.8 / _RATE + 0.01:
                planes = YuvCanvas.from_rgb(moment.preview())
                self._recent.append(
                    frame := _Frame(planes, moment.clock, moment.found, moment.picture.size, state)
                )
                for clip in self._clips:
                    clip.frames.append(frame)
            while (
                self._recent[0].clock < moment.clock - self._limits.before - 1 / _RATE
                and len(self._recent) > 1
            ):
                self._recent.popleft()
            self.finish(moment.clock)

    def record(self, event: Event, moment: AnalysedFrame, clock: float) -> None:
        """Saves the event's snapshot, and begins its clip."""
        name, crossing = event["id"], event["kind"] == CROSSING
        self._writer.submit(
            f"{name}.jpg",
            lambda file: write_image(file, moment.picture.rgb()),
            Priority.CROSSING_SNAPSHOT if crossing else Priority.ALARM_SNAPSHOT,
            wait=not self._live,
        )
        priority = Priority.CROSSING_CLIP if crossing else Priority.ALARM_CLIP
        with self._lock:
            shared = (one for one in self._clips if one.priority == priority and clock - one.began <= SHARED)
            if crossing and (clip := next(shared, None)):
                clip.names.append(name)
                clip.end = clock + self._limits.after
            else:
                self._clips.append(
                    _Clip([name], clock, clock + self._limits.after, priority, list(self._recent))
                )

    def finish(self, clock: float) -> None:
        """Hands over the clips whose time is up."""
        with self._lock:
            for clip in [clip for clip in self._clips if clip.end <= clock]:
                self._clips.remove(clip)
                write = self.original(clip.began - self._limits.before, clip.end)
                write = write or partial(_encode, clip.frames, self._rules())
                first, *links = (f"{name}.mp4" for name in clip.names)
                self._writer.submit(first, write, clip.priority, wait=not self._live, links=links)
