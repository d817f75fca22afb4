"""A light that a program switches, such as one for a GPIO line."""

import shutil
import subprocess
import time
from pathlib import Path
from typing import Annotated

from pydantic import Field, SecretStr

from vedette.watching.config.fields import Seconds
from vedette.watching.config.site import Light
from vedette.watching.outputs.light import LightWorker
from vedette.watching.outputs.worker import Context, Unreachable

_COMMAND_TIME = 10  # seconds


class Settings(Light):
    on: Annotated[list[SecretStr], Field(min_length=1)]
    off: Annotated[list[SecretStr], Field(min_length=1)]
    repeat: Annotated[Seconds, Field(ge=1)] | None = None


def probe(settings: Settings, folder: Path) -> str:
    """Runs nothing, so that no light changes."""
    for key, words in (("on", settings.on), ("off", settings.off)):
        program = words[0].get_secret_value()
        if not shutil.which(folder / program if Path(program).name != program else program):
            raise Unreachable(f"the program of `{key}` is missing, or may not be run")
    return "its programs are there; they were not run"


class Output(LightWorker):
    name = "command"

    def __init__(self, settings: Settings, site: Context) -> None:
        super().__init__(settings, site.alarms)
        self._settings, self._folder = settings, site.folder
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
