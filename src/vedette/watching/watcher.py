"""A running site: its cameras, store and outputs, started and stopped together."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from vedette.runtime.model import Model
from vedette.utils.errors import VedetteError
from vedette.utils.files import alone_in
from vedette.utils.progress import say
from vedette.utils.text import legible
from vedette.watching.alarms.arming import Arming
from vedette.watching.alarms.manager import AlarmManager
from vedette.watching.cameras.camera import CameraWatch, Shared
from vedette.watching.cameras.health import HUNG
from vedette.watching.cameras.model_slot import ModelSlot, never_found
from vedette.watching.cameras.overload import Overload
from vedette.watching.config.site import Position, Site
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


def _publishers(site: Site) -> list[str]:
    return [name for name in site.used_outputs if issubclass(output_named(name).Output, Publisher)]


def _live(cameras: Mapping[str, CameraWatch]) -> set[str]:
    return {name for name, camera in cameras.items() if not camera.source.file}


def _close(cameras: Collection[CameraWatch]) -> None:
    for camera in cameras:
        camera.stop()  # all are told before any is waited for
    for camera in cameras:
        camera.close()


def _places(site: Site) -> list[Position]:
    return [camera.position for camera in site.cameras.values() if camera.position]


class Watcher:
    """`cameras` and `outputs` are replaced whole when the site file changes, as other threads read them."""

    def __init__(self, file: SiteFile, slots: dict[str, ModelSlot], stack: ExitStack) -> None:
        """`slots` has each camera's model. Closing `stack` stops all that this starts."""
        self.site, self._stack = file.site, stack
        refusal = f"Another watcher uses {file.storage}. Give this one its own `storage.path`."
        stack.enter_context(alone_in(file.storage, refusal))
        self._shapes = Shapes(file.storage / "shapes.json", self.site)
        longest_break = max(self.site.storage.keep / 10, 60)
        self.store = stack.enter_context(
            closing(Store(file.storage / "events.sqlite", _publishers(self.site), longest_break))
        )
        self.alarms = AlarmManager(self.site, self.store)
        self.arming = Arming(file.storage / "arming.json", self.site, self.store)
        self.media_store = MediaStore(
            file.storage,
            self.site.storage,
            self.store,
            lambda: {one.start["id"] for one in self.alarms.open()},
        )
        self.reviews = Reviews(self.media_store)
        self.totals = Counter[tuple[str, str, str]]()  # events since the start, by camera, rule and type
        self.alarms.listeners.append(self._heard)
        self.outputs = self._outputs(file)
        self._overload = Overload()
        self.writer = MediaWriter(self.media_store, self._overload)
        self.reload_fault: str | None = None
        self.cameras = {
            name: self._camera(file, name, slots[name], self._shapes) for name in self.site.cameras
        }
        self._restore()
        self._periodic = [
            _Periodic("models", 1.0, self._poll_models),
            _Periodic("event store", 1.0, self.store.retry, self._restore),
            _Periodic("storage", 10.0, self.media_store.tidy),
        ]
        self._supervisor = _Periodic("supervisor", 0.2, self._supervise)

    @property
    def slots(self) -> list[ModelSlot]:
        return list(dict.fromkeys(camera.slot for camera in self.cameras.values()))

    def _camera(self, file: SiteFile, name: str, slot: ModelSlot, shapes: Shapes) -> CameraWatch:
        shared = Shared(file, self.store, self.alarms, self.writer, self._overload, self.arming)
        position = partial(self._position, file.site.cameras[name].position)
        return CameraWatch(name, shared, slot, shapes.rules(name), position)

    def _poll_models(self) -> None:
        for slot in self.slots:
            slot.poll()

    def _supervise(self) -> None:
        for camera in self.cameras.values():
            camera.supervise()

    def _restore(self) -> None:
        if self.store.available and not self.alarms.restored:
            for alarm in self.alarms.restore(_live(self.cameras)):
                self.cameras[alarm.start["camera"]].monitor.adopt(alarm)

    def take_up(self, file: SiteFile, slots: dict[str, ModelSlot]) -> None:
        """Follows an edited site file with the same storage. Cameras whose settings are unchanged run on."""
        old, new = self.site, file.site
        shapes = Shapes(file.storage / "shapes.json", new, tidy=False)
        same = (old.used_outputs, _places(old)) == (new.used_outputs, _places(new))
        outputs = self.outputs if same else self._outputs(file)
        kept = {name: one for name, one in self.cameras.items() if new.cameras.get(name) == one.settings}
        fresh = {name: self._camera(file, name, slots[name], shapes) for name in new.cameras.keys() - kept}
        # Nothing below refuses the file, so a bad edit has changed nothing.
        stopped = {name: one for name, one in self.cameras.items() if name not in kept}
        _close(stopped.values())
        self.site, self._shapes = new, Shapes(file.storage / "shapes.json", new)
        self.arming.follow(new)
        if not same:
            for output in self.outputs.values():
                output.close()
            self.store.follow(_publishers(new))
            self.outputs = outputs
        for alarm in self.alarms.follow(new, stopped, _live(stopped) & _live(fresh)):
            fresh[alarm.start["camera"]].monitor.adopt(alarm)
        for name, camera in kept.items():
            camera.slot = slots[name]
        self.cameras = {name: (kept | fresh)[name] for name in new.cameras}
        for part in (*(() if same else outputs.values()), *fresh.values()):
            part.start()

    def _heard(self, event: Event) -> None:
        self.totals[event["camera"], event["rule"], event["type"]] += 1
        for output in self.outputs.values():
            output.hear(event)

    def described(self) -> list[dict[str, Any]]:
        return [camera.to_json() for camera in self.cameras.values()]

    def _outputs(self, file: SiteFile) -> dict[str, Any]:
        site = Context(
            self.store,
            self.alarms,
            file.folder,
            _places(file.site),
            self.health,
            self.is_watching,
            self._is_hung,
            self.media_store.folder,
            lambda: self.site,
            self.described,
            self.arming.obey,
        )
        made = {name: output_named(name).Output(one, site) for name, one in file.site.used_outputs.items()}
        for name, output in made.items():
            output.name = name
        return made

    def _position(self, place: Position | None) -> Any:
        assert place
        return self.outputs["mqtt" if place.mqtt else "modbus"].positions.get(place.mqtt or place)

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
        for periodic in self._periodic:
            self._stack.callback(periodic.close)
        self._stack.callback(lambda: [output.close() for output in self.outputs.values()])
        self._stack.callback(self.writer.close)
        self._stack.callback(lambda: _close(self.cameras.values()))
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
        streams = ((name, camera.main_stream) for name, camera in self.cameras.items())
        faults += [(f"main stream of {name}", stream.problem) for name, stream in streams if stream]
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
