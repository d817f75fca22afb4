"""Sound-and-light alarms: on for as long as one of their alarms is open."""

from vedette.watching.alarms.manager import AlarmManager
from vedette.watching.config.site import Light
from vedette.watching.outputs.worker import Worker
from vedette.watching.storage.events import Event


class LightWorker(Worker):
    def __init__(self, light: Light, alarms: AlarmManager) -> None:
        super().__init__()
        self._light, self._alarms = light, alarms
        self._raised = False  # since the last turn

    def hear(self, event: Event) -> None:
        self._raised |= event["type"] == "start" and self._alarms.lights(self._light, event)
        self.wake()

    def states(self) -> list[bool]:
        """What to set now, in order. An alarm that has come and gone since the last turn still shows."""
        raised, self._raised = self._raised, False
        now = any(self._alarms.lights(self._light, alarm.start) for alarm in self._alarms.open())
        if not (now or self._alarms.restored):  # the light may be on for an alarm that cannot be read yet
            return []
        return [True, False] if raised and not now and not self.fault else [now]
