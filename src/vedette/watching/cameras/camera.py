"""One camera's thread, which reads its source and feeds its monitor."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from typing import Any

import numpy as np

from vedette.core.detections import Detections
from vedette.media.picture import Picture
from vedette.media.video import read_video
from vedette.runtime.preprocess import reduce
from vedette.runtime.tracker import lowest_score
from vedette.utils.errors import VedetteError
from vedette.utils.progress import say
from vedette.utils.threads import cores, parallel_map
from vedette.watching.alarms.arming import Arming
from vedette.watching.alarms.manager import AlarmManager
from vedette.watching.cameras.feeds import LiveFeed
from vedette.watching.cameras.health import HUNG, OVERLOADED, Health
from vedette.watching.cameras.main_stream import MainStream
from vedette.watching.cameras.model_slot import ModelSlot, unmeasured
from vedette.watching.cameras.monitor import STRAINED_GAP, Monitor, Parts
from vedette.watching.cameras.overload import Overload
from vedette.watching.cameras.tamper import TamperDetector
from vedette.watching.config.site_file import SiteFile, live_source
from vedette.watching.rules.base import Rule
from vedette.watching.rules.engine import RuleEngine
from vedette.watching.storage.events import Store
from vedette.watching.storage.recorder import SHARED, AnalysedFrame, Recorder
from vedette.watching.storage.writer import MediaWriter

_BEHIND = 1.0  # seconds of lag from which fewer frames are analysed
_SLIGHTLY_BEHIND = 0.05  # likewise, if the rules' delays are long enough to lose nothing by it
_LONGEST_GOP = 12.0  # seconds of a main stream that are kept for the key frame before a clip
_FILE_PATIENCE = 60.0  # seconds for one frame of a file that is not played in real time


@dataclass(frozen=True)
class Shared:
    """What all cameras of a site use."""

    file: SiteFile
    store: Store
    alarms: AlarmManager
    writer: MediaWriter
    overload: Overload
    arming: Arming


class CameraWatch:
    def __init__(
        self, name: str, site: Shared, slot: ModelSlot, rules: Mapping[str, Rule], position: Callable[[], Any]
    ) -> None:
        self.name, self.slot, self._overload = name, slot, site.overload
        self.settings = settings = site.file.site.cameras[name]
        self.source, engine = site.file.sources[name], RuleEngine(rules)
        live = not self.source.file
        self._arming = partial(site.arming.status, name, scheduled=live or settings.realtime)
        self._alarms = site.alarms
        view = site.file.storage / "views" / f"{sha256(ascii(name).encode()).hexdigest()[:16]}.json"
        self._new_tamper = partial(
            TamperDetector,
            settings.least_detail,
            settings.frozen_after,
            moving=settings.moves,
            file=view if live else None,
        )
        self._recorder = Recorder(site.writer, site.file.site.storage, lambda: engine.rules, live)
        self.health = Health(settings, lambda: bool(site.store.fault))
        tamper = self._new_tamper(fixed_view=self.settings.needs_fixed_view(rules))
        self._parts = Parts(
            self._detect, engine, self.health, tamper, site.alarms, self._recorder, position, self._disarmed
        )
        self.monitor = Monitor(name, settings, live, self._parts)
        self._stop, self._thread = threading.Event(), threading.Thread(target=self._run, daemon=True)
        self._detecting: dict[int, float] = {}  # by thread: since when it has been running the model
        self._why_silent: Callable[[], str] = lambda: "no picture"
        limits = site.file.site.storage
        self._clip_length = limits.before + limits.after + SHARED + _LONGEST_GOP
        self.main_stream: MainStream | None = None
        self.delay = 0.0  # seconds from the last live frame's arrival to its events
        self.error: VedetteError | None = None  # what ended a file early

    @property
    def rules(self) -> Mapping[str, Rule]:
        """The site file's, with the shapes that were drawn on the page."""
        return self.monitor.engine.rules

    @rules.setter
    def rules(self, rules: Mapping[str, Rule]) -> None:
        if self.settings.needs_fixed_view(rules) != self.settings.needs_fixed_view(self.rules):
            self._parts.tamper = self._new_tamper(fixed_view=self.settings.needs_fixed_view(rules))
        self.monitor.engine.rules = rules

    @property
    def latest(self) -> AnalysedFrame | None:
        return self.monitor.latest

    @property
    def frames(self) -> int:
        return self.monitor.frames

    @property
    def state(self) -> str:
        return self.monitor.state

    @property
    def problem(self) -> str | None:
        """The state that keeps it from vouching for its rules, if any."""
        return None if self.monitor.finished and not self.error else self.health.fault_state

    @property
    def unmeasured(self) -> list[str]:
        return unmeasured(self.slot.model.card, self.settings)

    def _disarmed(self) -> list[str]:
        return [name for name in self.rules if not self._arming(name)["armed"]]

    def to_json(self) -> dict[str, Any]:
        """Field by field, so that the camera's address can never slip in."""
        alarms = [alarm.start["rule"] for alarm in self._alarms.open(self.name)]
        rules = [
            {
                "name": name,
                "kind": rule.kind,
                "points": rule.shape,
                "directions": getattr(rule, "directions", ("forward", "backward")),
                "drawn": rule != self.settings.rules[name],
                "scheduled": bool(rule.schedule),
                "alarms": alarms.count(name),
                **self._arming(name),
            }
            for name, rule in self.rules.items()
        ]
        return {
            "name": self.name,
            "state": self.state,
            "faults": self.health.faults if self.problem else [],
            "unmeasured": self.unmeasured,
            "frames": self.frames,
            "age": round(time.monotonic() - self.monitor.analysed, 1) if self.frames else None,
            "classes": self.slot.model.card.classes,
            "rules": rules,
        }

    def accept_view(self) -> None:
        self._parts.tamper.accept_view()

    def _detect(self, picture: Picture) -> tuple[Detections, float, np.ndarray]:
        model, thread = self.slot.model, threading.get_ident()
        small, confidence = reduce(picture, model.card), model.confidence(self.settings.conf)
        self._detecting[thread] = time.monotonic()
        try:
            floor = lowest_score(model.card, self.monitor.engine.least(confidence))
            found = model.infer(picture if model.tiled else small, floor).regions()
        finally:
            del self._detecting[thread]
        return found, confidence, small.rgb()

    def _is_hung(self, patience: float) -> bool:
        return time.monotonic() - min(self._detecting.copy().values(), default=math.inf) > patience

    def supervise(self) -> None:
        """Notices that no frames are analysed. It runs on another thread, since the camera's own may hang."""
        patience = self.settings.offline_after
        if self._stop.is_set():
            return
        if not self.source.file:
            self.monitor.silence(HUNG if self._is_hung(min(patience / 2, _BEHIND)) else self._why_silent())
            self._recorder.finish(time.monotonic())
        elif self._is_hung(patience if self.settings.realtime else _FILE_PATIENCE):
            self.monitor.fail(HUNG)

    def _watch_live(self, feed: LiveFeed) -> None:
        has_alarms, failing, waited = self.settings.shortest_delay is not None, False, -math.inf
        allowed_lag = _SLIGHTLY_BEHIND if (self.settings.shortest_delay or 0) >= STRAINED_GAP else _BEHIND

        def overloaded() -> bool:
            """Whether frames were given up for lack of time since shortly before the last analysed one."""
            return max(feed.dropped, waited) > self.monitor.analysed - 2 * _BEHIND

        def why_silent() -> str:
            if failing:
                return "its pictures cannot be analysed"
            return OVERLOADED if overloaded() or (feed.waiting and self._detecting) else feed.fault

        self._why_silent = why_silent
        while not self._stop.is_set():
            if not has_alarms and self._overload.active:  # counting gives way, and is not even decoded
                self._stop.wait(0.1)
                waited = time.monotonic() if feed.waiting else waited
                continue
            try:
                if frame := feed.read(0.1):
                    lag, before = (time.monotonic() - frame[1]) * feed.waiting, self.frames
                    if has_alarms:
                        self._overload.report(lag)
                    self.monitor.offer(*frame, behind=lag > allowed_lag, overloaded=overloaded())
                    if self.frames > before:
                        self.delay, failing = time.monotonic() - frame[1], False
            except Exception as error:  # pictures that cannot be analysed are as good as none
                if not failing:
                    say(f"Warning: {self.name}: a picture could not be analysed: {error!r}")
                failing = True

    def _pictures(self) -> Iterator[tuple[Any, float]]:
        assert self.source.file
        start = time.monotonic()
        for frame in read_video(self.source.file):
            if self._stop.wait(start + frame.time - time.monotonic() if self.settings.realtime else 0):
                return
            yield frame.picture, frame.time

    def _watch_file(self) -> None:
        monitor = self.monitor
        try:
            if self.settings.fps:
                for frame in self._pictures():
                    monitor.offer(*frame)
            elif self.settings.realtime:
                for frame in self._pictures():
                    monitor.conclude(monitor.analyse(*frame))
            else:
                for analysis in parallel_map(
                    lambda frame: monitor.analyse(*frame), self._pictures(), cores(), 2
                ):
                    monitor.conclude(analysis)
        except Exception as error:  # the other cameras go on
            self.error = error if isinstance(error, VedetteError) else VedetteError(f"{self.name}: {error!r}")
            monitor.fail("the file cannot be read to its end")
        else:
            if not self._stop.is_set():
                monitor.end_file()

    def _run(self) -> None:
        try:
            if self.source.file:
                self._watch_file()
            else:
                with closing(
                    LiveFeed(self.source, self.settings.ffmpeg_options, self.settings.offline_after)
                ) as feed:
                    self._watch_live(feed)
            self._recorder.finish(math.inf)
        finally:
            self.monitor.finished = bool(self.source.file)

    def start(self) -> None:
        if address := self.settings.main_stream:
            source = live_source(address.get_secret_value())
            assert source
            self.main_stream = MainStream(
                source, self.settings.ffmpeg_options, self.settings.offline_after, self._clip_length
            )
            self._recorder.original = self.main_stream.clip
        self.monitor.analysed = time.monotonic()
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()

    def close(self) -> None:
        self.stop()
        while self._thread.is_alive() and not self._is_hung(self.settings.offline_after):
            self._thread.join(0.1)
        if self.main_stream:
            self.main_stream.close()
