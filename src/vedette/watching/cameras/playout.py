"""Maps a stream's timestamps to the `time.monotonic` scale, and paces a source that delivers in bursts."""

import math
from collections import deque
from itertools import pairwise
from typing import NamedTuple

_JUMP = 10.0  # seconds by which a timestamp may outrun its arrival and still be believed
_SETTLING = 0.5  # seconds of even delivery after which a longer latency is accepted
_CATCHING_UP = 0.1  # a stream that gains this share on real time is working off a backlog
_STALL = 0.5  # seconds by which a packet is overdue when it starts a burst
_BURSTS = 2  # in a row, after which a source is paced
_HISTORY = 60.0  # seconds of deliveries that set the size of the buffer
_RESERVE = 0.6  # of the longest pause between deliveries; a playlist is asked for again after half a segment
_SLOWEST, _FASTEST = 0.05, 0.1  # changes of speed that fill and drain the buffer
_DRAINING = 200.0  # seconds over which a surplus in the buffer is played off


class _Delivery(NamedTuple):
    arrived: float
    pause: float  # since the packet before
    skew: float  # its arrival less its position in the stream


class Playout:
    """Gives each packet of one connection its clock: its position in the stream plus an offset.

    On a steady stream the offset is the least recent skew, so a prompt packet's clock is its arrival and a
    late one's lies in the past. On a paced stream it exceeds the greatest skew, as in a jitter buffer, and a
    packet's clock is the time at which to play it.
    """

    def __init__(self, start: float = -math.inf, *, paced: bool = False, recorded: bool = False) -> None:
        """No clock is before `start`. A `recorded` source is all there, and is played at its own speed."""
        self.paced, self._recorded = paced or recorded, recorded
        self._clock, self._offset = start, math.nan
        self._stamp: float | None = None
        self._arrived, self._position, self._step = math.nan, 0.0, 0.04
        self._recent: deque[_Delivery] = deque()
        self._bursts, self._burst_start = 0, (math.nan, 0.0)

    def clock(self, stamp: float | None, arrived: float) -> float:
        """Takes each packet's decoding timestamp and arrival in seconds, in order."""
        if math.isnan(self._arrived):
            self._offset = max(arrived, self._clock) if self.paced else arrived
            self._burst_start = arrived, 0.0
            self._recent += [] if self.paced else [_Delivery(arrived, 0.0, arrived)]
        else:
            pause = arrived - self._arrived
            step = self._advance(stamp, pause)
            if not self.paced and pause - step > _STALL:
                self._count_burst(arrived, pause)
            self._position += step
            delivery = _Delivery(arrived, pause, arrived - self._position)
            self._offset = self._buffered(delivery, step) if self.paced else self._prompt(delivery)
        self._stamp, self._arrived = stamp, arrived
        clock = self._position + self._offset
        self._clock = max(self._clock, clock if self.paced else min(clock, arrived))
        return self._clock

    def _advance(self, stamp: float | None, pause: float) -> float:
        """The stream time since the last packet, estimated where a timestamp is missing or has jumped."""
        if stamp is not None and self._stamp is not None and 0 < stamp - self._stamp <= pause + _JUMP:
            step = stamp - self._stamp
            self._step = min(step, 2 * self._step)  # a gap is no guide to the frame rate
            return step
        return self._step if self.paced else pause

    def _count_burst(self, arrived: float, pause: float) -> None:
        """A burst brings, in a moment, about as much video as the pause after it lasts."""
        since, position = self._burst_start
        video = self._position - position
        self._bursts = self._bursts + 1 if video > max(pause / 2, 2 * (self._arrived - since)) else 0
        self._burst_start = arrived, self._position
        if self._bursts >= _BURSTS:
            self.paced = True
            self._recent.clear()

    def _prompt(self, delivery: _Delivery) -> float:
        recent = self._recent
        recent.append(delivery)
        # The longest pause does not count, so that the packets from before a stall outlast it.
        span = longest = 0.0
        for kept, (later, earlier) in enumerate(pairwise(reversed(recent)), 2):
            span, longest = delivery.arrived - earlier.arrived, max(longest, later.pause)
            if span - longest >= _SETTLING:
                self._recent = recent = deque(list(recent)[-kept:])
                break
        if max(one.skew for one in recent) - delivery.skew > _CATCHING_UP * (span - longest):
            return min(self._offset, delivery.skew)
        return min(one.skew for one in recent)

    def _buffered(self, delivery: _Delivery, step: float) -> float:
        recent, offset = self._recent, max(self._offset, delivery.skew)
        if delivery.pause > step / 2 and not self._recorded:  # it was waited for
            recent.append(delivery)
            while delivery.arrived - recent[0].arrived > _HISTORY:
                recent.popleft()
        if not recent:
            return offset
        lacking = max(one.skew + _RESERVE * one.pause for one in recent) - offset
        if lacking > 0:
            return offset + min(lacking, _SLOWEST * step)
        return max(delivery.skew, offset - min(-lacking / _DRAINING, _FASTEST) * step)
