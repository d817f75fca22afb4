"""On and off delays, which keep a flickering detection from raising or clearing an alarm."""

_SLACK = 1e-6  # seconds, so that rounding in timestamps does not cost a frame
_MISS_COST = 2.0  # a cause that is building up must show in two thirds of the time
_SOON = 1.0  # seconds


class Debounce:
    def __init__(self, after: float, clear_after: float) -> None:
        self._after, self._clear_after = after, clear_after
        self.active = False
        self._last: tuple[float, bool | None] = (0.0, None)
        self._lasted: float | None = None  # seconds since the cause first showed, while it builds up
        self._credit = 0.0
        self._absent = 0.0  # seconds without a break

    @property
    def idle(self) -> bool:
        """Whether a cause that shows now would start the on delay."""
        return not self.active and self._lasted is None and self._after > 0

    @property
    def imminent(self) -> bool:
        """Whether the on delay is about to run out."""
        return self._lasted is not None and self._last[1] is not None and self._after - self._lasted <= _SOON

    def update(self, clock: float, cause: bool | None, unseen: float = 0.0) -> bool:
        """Takes whether the cause shows at this time, and returns whether `active` changed.

        A frame stands for the time until the next one, so the on delay can run out just as the cause goes.
        None means that nothing can be told: such time counts neither way, and the off delay starts again.
        `unseen` is the video that was lost just before, in which a new cause may already have shown.
        """
        (before, held), self._last = self._last, (clock, cause)
        step = 0.0 if held is None else max(clock - before, 0.0)
        self._absent = self._absent + step if held is False else 0.0
        gone = self._absent + _SLACK >= self._clear_after
        if self.active:
            self.active = not (cause is False and gone)
            return not self.active

        if self._lasted is not None:
            self._lasted += step
            self._credit += step if held else -_MISS_COST * step
        if held is False and (gone or self._credit <= _SLACK):
            self._lasted, self._credit = None, 0.0
        if cause and self._lasted is None:
            self._lasted = unseen
        if (cause or held) and (self._lasted or 0) + _SLACK >= self._after:
            self.activate()
        return self.active

    def activate(self) -> None:
        self.active, self._lasted, self._credit = True, None, 0.0

    def interrupt(self) -> None:
        """Frames were lost, so the time since the last one does not show that the cause was absent."""
        if self._last[1] is False:
            self._last = self._last[0], None

    def forget(self) -> None:
        """After an outage, what was seen before it counts towards neither delay."""
        self._last, self._lasted, self._credit = (0.0, None), None, 0.0
