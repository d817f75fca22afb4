"""Whether the machine is too slow for its alarms, in which case counting and clips give way."""

import math
import time

_LAG = 0.5  # seconds that an alarm's camera may be behind
_RELIEF = 5.0  # seconds for which other work then waits


class Overload:
    def __init__(self) -> None:
        self._until = -math.inf

    def report(self, lag: float) -> None:
        """Takes how many seconds a camera with alarm rules is behind its stream."""
        if lag > _LAG:
            self._until = time.monotonic() + _RELIEF

    @property
    def active(self) -> bool:
        return time.monotonic() < self._until
