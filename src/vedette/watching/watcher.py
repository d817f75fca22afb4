"""A running site: its cameras, store and outputs, started and stopped together."""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from vedette.core.errors import VedetteError
from vedette.core.files import alone_in
from vedette.core.text import legible
from vedette.runtime.model import Model
from vedette.watching.board import Board
from vedette.watching.camera import CameraWatch
from vedette.watching.models import ModelSlot
from vedette.watching.outputs.lights import CommandOutput, LightWorker
from vedette.watching.outputs.worker import Worker
from vedette.watching.recorder import Writer
from vedette.watching.reviews import Reviews
from vedette.watching.shapes import Shapes
from vedette.watching.shelf import Shelf
from vedette.watching.site import FAULTS, Position
from vedette.watching.site_file import SiteFile
from vedette.watching.store import Event, Store


class _Chore(Worker):
    def __init__(self, name: str, pause: float, *jobs: Callable[[], None]) -> None:
        super().__init__()
        self.name, self.pause, self._jobs = name, pause, jobs

    def turn(self) -> None:
        for job in self._jobs:
            job()


def _slots(
    file: SiteFile, locate: Callable[[Path], Path], load: Callable[[Path], Model]
) -> dict[str, ModelSlot]:
    """Each camera's model. Cameras that name the same file share it."""
    users: dict[Path, list[str]] = {}
    for name, camera in file.site.cameras.items():
        try:
            users.setdefault(locate(file.model_of(name)), []).append(name)
        except VedetteError as error:
            raise file.error(("cameras", name, "model") if camera.model else ("model",), error) from None

    def vet(names: list[str], model: Model) -> None:
        for name in names:
            file.require_labels(name, model.card.classes)

    slots = {path: ModelSlot(path, load, partial(vet, names)) for path, names in users.items()}
    return {name: slots[path] for path, names in users.items() for name in names}


class Watcher:
    def __init__(
        self, file: SiteFile, locate: Callable[[Path], Path], load: Callable[[Path], Model], stack: ExitStack
    ) -> None:
        """`locate` gives the file of a model or a run. Closing `stack` stops all that this starts."""
        self.site, self._stack, outputs = file.site, stack, file.site.outputs
        slots = _slots(file, locate, load)
        stack.enter_context(
            alone_in(
                file.storage, f"Another watcher uses {file.storage}. Give this one its own `storage.path`."
            )
        )
        self._shapes = Shapes(file.storage / "shapes.json", self.site)
        couriers = [name for name in ("mqtt", "webhook") if getattr(outputs, name)]
        self.store = stack.enter_context(closing(Store(file.storage / "events.sqlite", couriers)))
        self.shelf = Shelf(file.storage, self.site.storage, self.store)
        self.reviews, self.board = Reviews(self.shelf), Board(self.site, self.store)
        self.board.restore({name for name, source in file.sources.items() if not source.file})
        self.totals: Counter[tuple[str, str, str]] = (
            Counter()
        )  # events since the start, by camera, rule and type
        self.board.listeners.append(self._count)
        self.outputs = self._outputs(file.folder)
        self.slots = list(dict.fromkeys(slots.values()))
        self._chores = [
            _Chore("models", 1.0, *(slot.poll for slot in self.slots)),
            _Chore("storage", 10.0, self.shelf.tidy),
        ]
        self._writer = Writer(self.shelf)
        self.cameras = {
            name: CameraWatch(
                name, file, slots[name], self.board, self._writer, partial(self._position, camera.position)
            )
            for name, camera in self.site.cameras.items()
        }
        for name, camera in self.cameras.items():
            camera.judge.rules = self._shapes.rules(name)

    def _count(self, event: Event) -> None:
        self.totals[event["camera"], event["rule"], event["type"]] += 1

    def _outputs(self, folder: Path) -> dict[str, Any]:
        """Each protocol's library is loaded only if the site uses it."""
        settings, made = self.site.outputs, list[Worker]()
        places = [camera.position for camera in self.site.cameras.values() if camera.position]
        if settings.mqtt:
            from vedette.watching.outputs.mqtt import MqttOutput

            made.append(MqttOutput(settings.mqtt, self.store, [place.mqtt for place in places if place.mqtt]))
        if settings.webhook:
            from vedette.watching.outputs.webhook import WebhookOutput

            made.append(WebhookOutput(settings.webhook, self.store))
        if settings.modbus:
            from vedette.watching.outputs.modbus import ModbusOutput

            registers = [place for place in places if not place.mqtt]
            made.append(ModbusOutput(settings.modbus, self.board, self.is_watching, registers))
        if settings.command:
            made.append(CommandOutput(settings.command, self.board, folder))
        self.board.listeners += [one.hear if isinstance(one, LightWorker) else one.wake for one in made]
        return {one.name: one for one in made}

    def _position(self, place: Position | None) -> Any:
        assert place
        return (
            self.outputs["mqtt"].positions.get(place.mqtt)
            if place.mqtt
            else self.outputs["modbus"].positions.get(place)
        )

    def start(self) -> None:
        for part in (*self._chores, *self.outputs.values()):
            part.start()
            self._stack.callback(part.close)
        self._stack.callback(self._writer.close)
        for camera in self.cameras.values():
            camera.start()
            self._stack.callback(camera.close)
        for camera in self.cameras.values():
            self._stack.callback(camera.stop)  # all are told before any is waited for

    def is_watching(self) -> bool:
        """Whether every camera has been judged, and is still being."""
        return all(camera.responsive and camera.state != "starting" for camera in self.cameras.values())

    @property
    def finished(self) -> bool:
        return all(camera.finished for camera in self.cameras.values())

    def problems(self) -> list[str]:
        """All that keeps the site from working as its file says. An alarm of a rule is not that."""
        faults = [
            (name, state if (state := camera.state) in ("starting", *FAULTS) else None)
            for name, camera in self.cameras.items()
        ]
        faults += [(part.name, part.fault) for part in (*self.outputs.values(), *self._chores)]
        faults += [("model", slot.fault) for slot in self.slots] + [
            ("storage", one.fault) for one in (self.store, self.shelf)
        ]
        return [legible(f"{name}: {fault}") for name, fault in faults if fault]

    def draw(self, camera: str, rule: str, points: Any) -> None:
        self._shapes.draw(camera, rule, points)
        self.cameras[camera].judge.rules = self._shapes.rules(camera)
