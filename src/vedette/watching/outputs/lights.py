"""Sound-and-light alarms: on for as long as one of their alarms is open."""

import subprocess
import time
from pathlib import Path

from vedette.watching.alarms import AlarmManager
from vedette.watching.outputs.worker import Unreachable, Worker
from vedette.watching.site import Command, Light
from vedette.watching.store import Event

_COMMAND_TIME = 10  # seconds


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


class CommandOutput(LightWorker):
    name = "command"

    def __init__(self, settings: Command, alarms: AlarmManager, folder: Path) -> None:
        super().__init__(settings, alarms)
        self._settings, self._folder = settings, folder
        self._set: bool | None = None
        self._when = 0.0

    def turn(self) -> None:
        for on in self.states():
            stale = self._settings.repeat and time.monotonic() - self._when > self._settings.repeat
            if on == self._set and not stale:
                continue
            self._set, words = (
                None,
                [word.get_secret_value() for word in (self._settings.on if on else self._settings.off)],
            )
            silent = subprocess.DEVNULL  # standard output belongs to --json
            done = subprocess.run(words, cwd=self._folder, stdin=silent, stdout=silent, timeout=_COMMAND_TIME)
            if done.returncode:
                raise Unreachable(f"`{'on' if on else 'off'}` ended with status {done.returncode}")
            self._set, self._when = on, time.monotonic()
