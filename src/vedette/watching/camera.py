"""One camera's thread: pictures in, events out."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import numpy as np

from vedette.core.decode import objects
from vedette.core.detections import Detections
from vedette.core.errors import VedetteError
from vedette.core.progress import say
from vedette.core.threads import cores, overlap
from vedette.media.frames import Decoded, Shrunk
from vedette.media.video import Frame, read_video
from vedette.watching.board import Board
from vedette.watching.feeds import LiveFeed
from vedette.watching.judge import Change, Judge
from vedette.watching.models import ModelSlot
from vedette.watching.recorder import Moment, Recorder, Writer
from vedette.watching.sight import Sight
from vedette.watching.site import FAULTS
from vedette.watching.site_file import SiteFile

_LIVE_FPS = 5.0
_STALLED = 10.0  # seconds without a turn of the loop, after which the heartbeat stops


class _Pace:
    """Lets frames through at a rate that averages `fps`, however unevenly they come."""

    def __init__(self, fps: float) -> None:
        self._gap, self._due = 1 / fps, -math.inf

    def admits(self, clock: float) -> bool:
        if due := clock + 1e-6 >= self._due:
            self._due = (self._due if clock - self._due < self._gap else clock) + self._gap
        return due


class CameraWatch:
    def __init__(
        self,
        name: str,
        file: SiteFile,
        slot: ModelSlot,
        board: Board,
        writer: Writer,
        position: Callable[[], Any],
    ) -> None:
        self.name, self.settings, self.source, self.slot = (
            name,
            file.site.cameras[name],
            file.sources[name],
            slot,
        )
        self._board, self._position = board, position
        active = [
            (alarm.start["rule"], alarm.start["kind"]) for alarm in board.alarms(name) if not alarm.cleared
        ]
        self.judge = Judge(self.settings, active)
        self._sight = Sight(self.settings.least_detail, self.settings.frozen_after)
        self._recorder = Recorder(
            writer, file.site.storage, lambda: self.judge.rules, live=not self.source.file
        )
        self._stop, self._turned = threading.Event(), time.monotonic()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self.latest: Moment | None = None
        self.frames = 0  # analysed so far
        self.delay = 0.0  # seconds from the last one's arrival to its boxes
        self._fault: str | None = None  # of the last picture
        self.finished = False
        self.error: VedetteError | None = None  # what ended a file early

    @property
    def state(self) -> str:
        rules = [alarm.start["rule"] for alarm in self._board.alarms(self.name)]
        if not self.responsive:  # whatever it last saw is no longer known to hold
            return "offline"
        if rules:
            return next((fault for fault in FAULTS if fault in rules), "abnormal")
        if self.finished:
            return "finished"
        if self._fault:
            return "blind"
        return "normal" if self.latest else "starting"

    @property
    def responsive(self) -> bool:
        return self.finished or time.monotonic() - self._turned < _STALLED

    def _scene(self) -> dict[str, Any]:
        """What an event says of this moment."""
        moment = self.latest
        if moment is None:
            scene: dict[str, Any] = {"time": 0.0 if self.source.file else round(time.time(), 3)}
        elif self.source.file or time.monotonic() - moment.clock < self.settings.offline_after:
            scene = moment.to_json()
        else:  # the last picture is all there is to show, but it says nothing of now
            scene = moment.to_json() | {"time": round(time.time(), 3), "detections": []}
        return scene | ({"position": self._position()} if self.settings.position else {})

    def _announce(self, changes: list[Change]) -> list[str]:
        """Returns the ids of the events that came of them."""
        scene = self._scene() if changes else {}
        return [event["id"] for change in changes if (event := self._board.apply(self.name, change, scene))]

    def _record(self, names: list[str]) -> None:
        if moment := self.latest:
            for name in names:
                self._recorder.record(name, moment, moment.clock if self.source.file else time.monotonic())

    def acknowledge(self, alarm: str) -> None:
        if end := self._board.acknowledge(alarm, self._scene()):
            self._record([end["id"]])
            self._recorder.finish(math.inf if self.finished else -math.inf)

    def _look(self, picture: Decoded) -> tuple[Detections, np.ndarray]:
        """The objects in a picture, and the reduced copy that the network saw."""
        model = self.slot.model
        small = Shrunk(picture.fit(model.card.size), picture.size, None)
        return objects(
            model.look(picture if model.tiled else small, model.confidence(self.settings.conf))
        ), small.pixels

    def _conclude(self, moment: Moment, image: np.ndarray) -> None:
        self._fault = self._sight.fault(image, moment.clock)
        changes = self.judge.frame(moment.found, moment.picture.size, moment.clock, self._fault)
        self.latest, self.frames, self._turned = moment, self.frames + 1, time.monotonic()
        events = self._announce(changes)
        self._recorder.add(moment, self.state, always=bool(events))
        self._record(events)

    def _watch_live(self, feed: LiveFeed) -> None:
        pace, pictured = _Pace(self.settings.fps or _LIVE_FPS), time.monotonic()
        fault = None
        while not self._stop.is_set():
            self._turned = time.monotonic()
            try:
                if newest := feed.newest(0.1):
                    picture, arrived = newest
                    if pace.admits(arrived):
                        found, image = self._look(picture)
                        self.delay = time.monotonic() - arrived
                        self._conclude(
                            Moment(picture, found, arrived, time.time() - (time.monotonic() - arrived)), image
                        )
                        fault = None
                    pictured = pictured if fault else time.monotonic()
            except Exception as error:  # pictures that cannot be analysed are as good as none
                if not fault:
                    say(f"Warning: {self.name}: a picture could not be analysed: {error!r}")
                fault = "its pictures cannot be analysed"
            if (now := time.monotonic()) - pictured > self.settings.offline_after:
                self._record(self._announce(self.judge.silence(now, fault or feed.fault)))
            self._recorder.finish(now)

    def _frames(self) -> Iterator[Frame]:
        assert self.source.file
        pace, start = _Pace(self.settings.fps or math.inf), time.monotonic()
        for frame in read_video(self.source.file):
            self._turned = time.monotonic()
            if self._stop.wait(start + frame.time - time.monotonic() if self.settings.realtime else 0):
                return
            if not self.settings.fps or pace.admits(frame.time):
                yield frame

    def _watch_file(self) -> None:
        def look(frame: Any) -> tuple[Moment, Any]:
            found, image = self._look(frame.picture)
            return Moment(frame.picture, found, frame.time, frame.time), image

        frames = self._frames()
        try:
            for moment, image in (
                map(look, frames) if self.settings.realtime else overlap(look, frames, cores(), 2)
            ):
                self._conclude(moment, image)
        except Exception as error:  # the other cameras go on
            self.error = error if isinstance(error, VedetteError) else VedetteError(f"{self.name}: {error!r}")
            self._record(self._announce(self.judge.silence(0, "the file cannot be read to its end")))
        else:
            still = [] if self._stop.is_set() else [alarm.start for alarm in self._board.alarms(self.name)]
            self._record(
                self._announce([Change(one["rule"], one["kind"], False, "file ended") for one in still])
            )

    def _run(self) -> None:
        try:
            if self.source.file:
                self._watch_file()
            else:
                options = {key: value.get_secret_value() for key, value in self.settings.options.items()}
                with closing(LiveFeed(self.source, options, self.settings.offline_after)) as feed:
                    self._watch_live(feed)
            self._recorder.finish(math.inf)
        finally:
            self.finished = bool(self.source.file)

    def start(self) -> None:
        self._turned = time.monotonic()
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()

    def close(self) -> None:
        self.stop()
        if self._thread.is_alive():
            self._thread.join()
