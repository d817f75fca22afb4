"""`dwell`: how long each tracked object has been where a `present` rule looks."""

import math
from dataclasses import dataclass

import numpy as np

from vedette.core.detections import Detections
from vedette.core.letterbox import Size
from vedette.watching.rules.base import Cause
from vedette.watching.rules.present import Present

_BREAK = 3.0  # seconds out of the zone that end a stay, or with no frame after which tracks start again
_FORGOTTEN = 60.0  # seconds unseen, which no track outlives


@dataclass
class _Stay:
    since: float
    last: float
    older: bool  # the object was there when watching began, so it may have come long before


class DwellTimer:
    def __init__(self) -> None:
        self._stays: dict[int, _Stay] = {}  # by track
        self._last = self._began = -math.inf

    def cause(self, rule: Present, tracked: Detections, size: Size, clock: float, confidence: float) -> Cause:
        """An object whose arrival was not seen raises no alarm before its time, and lets none clear."""
        self._began, self._last = clock if clock - self._last > _BREAK else self._began, clock
        admitted = rule.admitted(tracked, size, confidence)
        inside, opening = rule.inside(admitted, size), clock - self._began <= _BREAK
        for track in filter(None, inside.tracks):
            self._stays.setdefault(track, _Stay(clock, clock, opening)).last = clock
        self._stays = {
            track: stay
            for track, stay in self._stays.items()
            if clock - stay.last <= (_BREAK if track in admitted.tracks else _FORGOTTEN)
        }
        stays = [self._stays.get(track or 0) for track in inside.tracks]
        long = inside[np.array([bool(stay and clock - stay.since >= rule.dwell) for stay in stays], bool)]
        if len(long) < rule.count <= len(inside) and any(stay.older if stay else opening for stay in stays):
            return Cause(None)
        return rule.cause(len(long) >= rule.count, long, len(long))
