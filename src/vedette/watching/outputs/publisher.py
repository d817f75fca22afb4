"""Publishing stored events in order. Each counts as delivered once the receiver acknowledges it."""

from contextlib import suppress

from vedette.utils.progress import say
from vedette.watching.outputs.worker import Unreachable, Worker
from vedette.watching.storage.events import Event, Store

_MOST_FAILURES = 10  # of one event, before a later one is tried to see whether the fault is that event's


class Rejected(Unreachable):
    """The other side will never take this event, though it may take others."""


class Failed(Unreachable):
    """The other side answered with an error that may be due to this event or to all."""


class Publisher(Worker):
    pause = 1.0

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store, self._failures = store, 0
        self._again: list[str] = []  # ids of events that were set aside

    def send(self, event: Event) -> None:
        """Returns once the event is acknowledged, and raises otherwise."""
        raise NotImplementedError

    def wants(self, event: Event) -> bool:
        return True

    def resend(self) -> None:
        """Tries once more each event that was set aside."""
        self._again = list(self._store.rejected[self.name])
        self.wake()

    def close(self, patience: float = 8.0) -> None:
        super().close(patience)
        if waiting := self._store.seq - self._store.cursors[self.name]:
            say(f"{waiting} event(s) for {self.name} stay in the store, and go out after the next start.")

    def _attempt(self, event: Event, later: list[Event]) -> Unreachable | None:
        """Sends an event. Returns the error if the other side takes others, but not this one."""
        try:
            self.send(event)
        except Rejected as error:
            return error
        except Failed:
            self._failures += 1
            if self._failures % _MOST_FAILURES or not later:
                raise
            self.send(later[-1])  # it is sent again in its turn
            try:
                self.send(event)
            except Failed as error:
                return error
        return None

    def turn(self) -> None:
        while batch := self._store.undelivered(self.name):
            reached, events = None, [event for _, event in batch if self.wants(event)]
            try:
                for seq, event in batch:
                    if self.wants(event) and (error := self._attempt(event, events := events[1:])):
                        say(f"Warning: {self.name}: {error} to event {event['id']}, which is set aside.")
                        self._store.set_aside(self.name, event["id"])
                    reached, self._failures = seq, 0
            finally:
                if reached:
                    self._store.delivered(self.name, reached)
        while self._again:
            with suppress(Rejected, Failed):
                if refused := self._store.event(self._again[0]):
                    self.send(refused)
                self._store.settle(self.name, self._again[0])
            del self._again[0]
