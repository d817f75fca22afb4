"""One pass of a camera's model over a recording, and its rules over the result, as often as wanted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vedette.core.detections import Detections
from vedette.core.letterbox import Size
from vedette.media.video import Frame, read_video
from vedette.runtime.model import Model
from vedette.runtime.preprocess import reduce
from vedette.runtime.tracker import lowest_score
from vedette.utils.progress import progress
from vedette.utils.threads import parallel_map
from vedette.watching.alarms.incidents import CROSSING, Change
from vedette.watching.cameras.health import DAMAGED
from vedette.watching.cameras.monitor import LEGIBLE
from vedette.watching.cameras.pace import Pace
from vedette.watching.cameras.tamper import TamperDetector
from vedette.watching.config.site import Camera
from vedette.watching.rules.base import Rule
from vedette.watching.rules.engine import RuleEngine


@dataclass(frozen=True)
class Seen:
    """An analysed frame."""

    index: int
    time: float
    size: Size
    found: Detections  # down to low scores
    fault: str | None


@dataclass(frozen=True)
class Raised:
    """An alarm or a crossing."""

    rule: str
    kind: str
    reason: str
    time: float
    end: float
    direction: str | None = None
    label: str | None = None


def analyse(
    file: Path, model: Model, camera: Camera, fps: float | None, least: float, fixed: bool
) -> list[Seen]:
    """`least` is the lowest threshold that will be tried, and `fixed` whether a moved view is a fault."""
    tamper = TamperDetector(camera.least_detail, camera.frozen_after, moving=camera.moves, fixed_view=fixed)
    floor, seen = lowest_score(model.card, least), []
    pace = Pace(fps)
    due = (frame for frame in read_video(file) if pace.takes(frame.time))

    def detect(frame: Frame) -> tuple[Frame, Detections, np.ndarray]:
        small = reduce(frame.picture, model.card)
        return frame, model.infer(frame.picture if model.tiled else small, floor).regions(), small.rgb()

    with progress(file.name) as update:
        for frame, found, image in parallel_map(detect, due, model.workers, 2):
            update(frame.index / max(frame.count, 1))
            fault = DAMAGED if frame.picture.damaged else tamper.check(image, frame.time)
            seen.append(Seen(frame.index, frame.time, frame.picture.size, found, fault))
    return seen


def run_rules(seen: Sequence[Seen], rules: Mapping[str, Rule], confidence: float) -> list[Raised]:
    """What `watch` would raise, if nobody acknowledged anything. An alarm ends when its cause does."""
    engine, starts, ends = RuleEngine(rules), list[tuple[Change, float]](), dict[int, float]()
    previous = 0.0
    for one in seen:
        changes = engine.update({}, one.time, False) if one.fault not in LEGIBLE else []
        if one.fault in LEGIBLE:
            causes = engine.causes(one.found, one.size, confidence)
            if engine.needs_tracks:
                followed = engine.follow(one.found, one.size, one.time, confidence)
                causes, changes = causes | followed.causes, followed.crossings
            changes = engine.update(causes, one.time, not one.fault) + changes
        for change in changes:
            if not change.active:
                for number, (start, _) in enumerate(starts):
                    if (start.rule, start.kind) == (change.rule, change.kind):
                        ends.setdefault(number, one.time)
            elif not change.if_acknowledged:
                starts.append((change, previous if change.earlier else one.time))
        previous = one.time
    return [
        Raised(
            change.rule,
            change.kind,
            change.reason,
            time,
            time if change.kind == CROSSING else ends.get(number, previous),
            change.details.get("direction"),
            change.details.get("label"),
        )
        for number, (change, time) in enumerate(starts)
    ]
