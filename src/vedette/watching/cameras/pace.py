"""Which frames are due for analysis."""

import math


class Pace:
    """Frames are due at a rate that averages `fps`, however unevenly they come. With no `fps`, all are."""

    def __init__(self, fps: float | None) -> None:
        self.gap, self._due = 1 / (fps or math.inf), -math.inf

    def takes(self, clock: float) -> bool:
        """Is asked of each frame in order."""
        if due := clock + 1e-6 >= self._due:
            self._due = (self._due if clock - self._due < self.gap else clock) + self.gap
        return due
