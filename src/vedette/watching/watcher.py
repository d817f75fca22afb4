"""A running site: its cameras, store and outputs, started and stopped together."""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from vedette.runtime.model import Model
from vedette.utils.errors import VedetteError
from vedette.utils.files import alone_in
from vedette.utils.progress import say
from vedette.utils.text import legible
from vedette.watching.alarms.manager import AlarmManager
from vedette.watching.cameras.camera import CameraWatch, Shared
from vedette.watching.cameras.health import HUNG
from vedette.watching.cameras.model_slot import ModelSlot, never_found
from vedette.watching.cameras.overload import Overload
from vedette.watching.config.site import Position
from vedette.watching.config.site_file import SiteFile
from vedette.watching.outputs import output_named
from vedette.watching.outputs.publisher import Publisher
from vedette.watching.outputs.worker import Context, Worker
from vedette.watching.storage.events import Event, Store
from vedette.watching.storage.media import MediaStore
from vedette.watching.storage.reviews import Reviews
from vedette.watching.storage.shapes import Shapes
from vedette.watching.storage.writer import MediaWriter


class _Periodic(Worker):
    def __init__(self, name: str, pause: float, *jobs: Callable[[], None]) -> None:
        super().__init__()
        self.name, self.pause, self._jobs = name, pause, jobs

    def turn(self) -> None:
        for job in self._jobs:
            job()


def open_models(
    file: SiteFile, locate: Callable[[Path], Path], load: Callable[[Path], Model]
) -> dict[str, ModelSlot]:
    """Each camera's model. Cameras that name the same one share it. `locate` gives its file or run folder."""
    users: dict[Path, list[str]] = {}
    for name, camera in file.site.cameras.items():
        try:
            users.setdefault(locate(file.model_of(name)), []).append(name)
        except VedetteError as error:
            raise file.error(("cameras", name, "model") if camera.model else ("model",), error) from None

    def vet(names: list[str], model: Model) -> None:
        for name in names:
            file.require_labels(name, model.card.classes)
            if missed := never_found(model.card, file.site.cameras[name]):
                raise file.error(
                    ("cameras", name, "rules"),
                    f"The model found no {', '.join(missed)} in its validation pictures, so these rules "
                    "could not be trusted. Train it for longer or on more labels.",
                )

    slots = {path: ModelSlot(path, load, partial(vet, names)) for path, names in users.items()}
    return {name: slots[path] for path, names in users.items() for name in names}


class Watcher:
    def __init__(self, file: SiteFile, slots: dict[str, ModelSlot], stack: ExitStack) -> None:
        """`slots` has each camera's model. Closing `stack` stops all that this starts."""
        self.site, self._stack = file.site, stack
        refusal = f"Another watcher uses {file.storage}. Give this one its own `storage.path`."
        stack.enter_context(alone_in(file.storage, refusal))
        self._shapes = Shapes(file.storage / "shapes.json", self.site)
        publishers = [
            name for name in self.site.used_outputs if issubclass(output_named(name).Output, Publisher)
        ]
        longest_break = max(self.site.storage.keep / 10, 60)
        self.store = stack.enter_context(
            closing(Store(file.storage / "events.sqlite", publishers, longest_break))
        )
        self.alarms = AlarmManager(self.site, self.store)
        self.media_store = MediaStore(
            file.storage,
            self.site.storage,
            self.store,
            lambda: {one.start["id"] for one in self.alarms.open()},
        )
        self.reviews = Reviews(self.media_store)
        self.totals = Counter[tuple[str, str, str]]()  # events since the start, by camera, rule and type
        self.alarms.listeners.append(self._count)
        self.outputs = self._outputs(file.folder)
        self.slots = list(dict.fromkeys(slots.values()))
        self.writer = MediaWriter(self.media_store, overload := Overload())
        self.reload_fault: str | None = None
        shared = Shared(file, self.store, self.alarms, self.writer, overload)
        self.cameras = {
            name: CameraWatch(
                name, shared, slots[name], self._shapes.rules(name), partial(self._position, camera.position)
            )
            for name, camera in self.site.cameras.items()
        }
        self._restore()
        self._periodic = [
            _Periodic("models", 1.0, *(slot.poll for slot in self.slots)),
            _Periodic("event store", 1.0, self.store.retry, self._restore),
            _Periodic("storage", 10.0, self.media_store.tidy),
        ]
        self._supervisor = _Periodic("supervisor", 0.2, *(one.supervise for one in self.cameras.values()))

    def _restore(self) -> None:
        if self.store.available and not self.alarms.restored:
            live = {name for name, camera in self.cameras.items() if not camera.source.file}
            for alarm in self.alarms.restore(live):
                self.cameras[alarm.start["camera"]].monitor.adopt(alarm)

    def _count(self, event: Event) -> None:
        self.totals[event["camera"], event["rule"], event["type"]] += 1

    def _outputs(self, folder: Path) -> dict[str, Any]:
        places = [camera.position for camera in self.site.cameras.values() if camera.position]
        site = Context(self.store, self.alarms, folder, places, self.health, self.is_watching, self._is_hung)
        made = {
            name: output_named(name).Output(settings, site)
            for name, settings in self.site.used_outputs.items()
        }
        self.alarms.listeners += [output.hear for output in made.values()]
        return made

    def _position(self, place: Position | None) -> Any:
        assert place
        return (
            self.outputs["mqtt"].positions.get(place.mqtt)
            if place.mqtt
            else self.outputs["modbus"].positions.get(place)
        )

    def _report_start(self) -> None:
        for name, camera in self.cameras.items():
            if classes := camera.unmeasured:
                say(f"Warning: {name}: its model has no validation score for {', '.join(classes)}.")
            if not self.alarms.restored:
                camera.monitor.lack_store()

    def start(self) -> None:
        self._report_start()
        for part in (*self._periodic, *self.outputs.values(), self.writer, *self.cameras.values()):
            part.start()
            self._stack.callback(part.close)
        for camera in self.cameras.values():
            self._stack.callback(camera.stop)  # all are told before any is waited for
        self._supervisor.start()
        self._stack.callback(self._supervisor.close)

    def is_watching(self) -> bool:
        """Whether the watcher does its part for every camera."""
        return all(camera.health.is_watched for camera in self.cameras.values())

    def _is_hung(self) -> bool:
        return any(HUNG in camera.health.faults for camera in self.cameras.values())

    @property
    def finished(self) -> bool:
        return all(camera.monitor.finished for camera in self.cameras.values())

    def problems(self) -> list[str]:
        """All that keeps the site from working as its file says. An alarm of a rule is not that."""
        faults = [(name, camera.problem) for name, camera in self.cameras.items()]
        faults += [
            (one.name, one.fault) for one in (*self.outputs.values(), *self._periodic, self._supervisor)
        ]
        faults += [
            (output, f"{len(names)} event(s) were refused, and are set aside")
            for output, names in self.store.rejected.items()
            if names
        ]
        faults += [("model", slot.fault) for slot in self.slots] + [("site file", self.reload_fault)]
        faults += [
            ("storage", fault) for fault in (self.store.fault, self.media_store.fault, self.writer.fault)
        ]
        return [legible(f"{name}: {fault}") for name, fault in faults if fault]

    def health(self) -> dict[str, Any]:
        problems = self.problems()
        states = {name: camera.state for name, camera in self.cameras.items()}
        faults = {name: camera.health.faults for name, camera in self.cameras.items() if camera.problem}
        return {"ok": not problems, "problems": problems, "cameras": states} | (
            {"faults": faults} if faults else {}
        )

    def draw(self, camera: str, rule: str, points: Any) -> None:
        self._shapes.draw(camera, rule, points)
        self.cameras[camera].rules = self._shapes.rules(camera)
