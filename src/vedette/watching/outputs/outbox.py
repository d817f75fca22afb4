"""Events leave the store in order, and count as delivered only once the other side has said so."""

from vedette.core.progress import say
from vedette.watching.outputs.worker import Worker
from vedette.watching.store import Event, Store


class Courier(Worker):
    pause = 1.0

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store

    def send(self, event: Event) -> None:
        """Returns once the event is acknowledged, and raises otherwise."""
        raise NotImplementedError

    def close(self, patience: float = 8.0) -> None:
        super().close(patience)
        if waiting := self._store.seq - self._store.cursors[self.name]:
            say(f"{waiting} event(s) for {self.name} stay in the store, and go out after the next start.")

    def turn(self) -> None:
        while batch := self._store.undelivered(self.name):
            reached = None
            try:
                for seq, event in batch:
                    self.send(event)
                    reached = seq
            finally:
                if reached:
                    self._store.delivered(self.name, reached)
