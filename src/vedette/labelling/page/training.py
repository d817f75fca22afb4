"""The page's Train button. Training has a process of its own, so the page stays quick and needs no torch."""

import json
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from typing import Any

from vedette.labelling.page.suggestions import suggest
from vedette.labelling.page.workspace import Workspace
from vedette.runtime.load import load
from vedette.utils import files
from vedette.utils.errors import Conflict, VedetteError
from vedette.utils.extras import require_training
from vedette.utils.progress import say

_OVERHEAD = 45.0  # seconds, about, that starting and exporting add


class Training:
    def __init__(self, workspace: Workspace, settings: Mapping[str, Any]) -> None:
        self._settings = [f"--set={key}={value}" for key, value in settings.items()]
        self._workspace, self._lock, self._stop = workspace, threading.Lock(), threading.Event()
        self._thread: threading.Thread | None = None
        self.state: dict[str, Any] = {"running": False}  # what the page shows
        self.run: str | None = None  # the folder of the last model

    def start(self, minutes: float) -> None:
        require_training("Training")
        with self._lock:
            if self.state["running"]:
                raise Conflict("A model is being trained already.")
            self._stop.clear()
            self.state = {"running": True, "stage": "Starting", "done": 0.0}
            self._thread = threading.Thread(target=self._work, args=(minutes,), daemon=True)
            self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        if self._thread:
            self._thread.join()

    def _train(self, minutes: float) -> dict[str, Any]:
        folder = self._workspace.folder.resolve()
        run = files.unused(folder.parent / "runs" / folder.name)
        options = [f"--minutes={minutes}", f"--out={run}", *self._settings, "--json"]
        command, start = (
            [sys.executable, "-P", "-m", "vedette", "train", str(folder), *options],
            time.monotonic(),
        )
        with (
            tempfile.TemporaryFile() as output,
            tempfile.TemporaryFile() as log,
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=log) as process,
        ):
            while process.poll() is None:
                if self._stop.wait(0.2):
                    process.kill()
                    raise VedetteError("Training was stopped.")
                elapsed = time.monotonic() - start
                stage = "Training" if elapsed < 60 * minutes else "Exporting"
                self.state |= {"stage": stage, "done": min(elapsed / (60 * minutes + _OVERHEAD), 0.95)}
            output.seek(0)
            log.seek(0)
            if process.returncode:
                _, refused, reason = (text := log.read().decode(errors="replace")).rpartition("Error: ")
                say(text)
                raise VedetteError(reason.strip() if refused else "Training failed. The terminal says why.")
            return dict(json.load(output))

    def _work(self, minutes: float) -> None:
        outcome: dict[str, Any] = {"error": "Training failed. The terminal says why."}
        try:
            result = self._train(minutes)
            self.run = result["run"]
            say(f"Trained {self.run}.")
            for done in suggest(self._workspace, load(result["model"])):
                self.state |= {"stage": "Labelling the rest", "done": 0.95 + 0.05 * done}
                if self._stop.is_set():
                    break
            outcome = {key: result[key] for key in ("run", "scores", "model_labelled", "advice")}
        except (VedetteError, OSError) as error:
            outcome = {"error": str(error)}
        finally:
            self.state = {"running": False, **outcome}
