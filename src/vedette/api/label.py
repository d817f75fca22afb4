"""`label`: a page for drawing boxes and for correcting a model's."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from vedette.api.footage import Footage, camera_at, is_footage, labeller, name_of
from vedette.core.run import Run
from vedette.data.folder import Folder
from vedette.data.load import load_dataset
from vedette.labelling.page import intake
from vedette.labelling.page.server import serving
from vedette.labelling.page.suggestions import suggest
from vedette.labelling.page.training import Training
from vedette.labelling.page.workspace import NOTES, Workspace
from vedette.labelling.queries import Words, listed
from vedette.media.images import is_image
from vedette.runtime.load import load
from vedette.runtime.sources import VIDEO_SUFFIXES
from vedette.utils import files
from vedette.utils.errors import VedetteError
from vedette.utils.files import PathLike
from vedette.utils.progress import progress, say
from vedette.web.access import Access

_FRAMES, _BURST = 150, 5  # taken from videos by default, and together, so that boxes can be carried


def _take(workspace: Workspace, source: PathLike, frames: int | None, record: float | str) -> None:
    """Copies in a data set, every picture of a folder, and the chosen frames of videos."""
    path, videos = Path(source), [source]
    inside = files.walk(path) if path.is_dir() else [path] * is_image(path)
    pictures = list(filter(is_image, inside))
    if not is_footage(source):
        labelled = intake.take_set(workspace, dataset := load_dataset(source, "detect"))
        pictures = [one for one in Folder(dataset.root).images if one not in labelled] if inside else []
    if inside or not is_footage(source):
        videos = [file for file in inside if file.suffix.lower() in VIDEO_SUFFIXES]
    intake.take_pictures(workspace, pictures)
    if videos:
        bursts = Footage(videos, frames, record).choose(_FRAMES, _BURST, intake.stems_in(workspace))
        intake.take_frames(workspace, bursts)


def _folder(first: PathLike, out: PathLike | None) -> Path:
    if out is None and (Path(first) / NOTES).is_file():
        return Path(first)
    run = Run(Path(first).absolute().parent)  # a run's own set is named after the run
    name = name_of(run.folder if run.labelled.name == Path(first).name else first)
    folder = Path(f"{name}-labelled" if out is None else out)
    if not (files.is_empty(folder) or (folder / NOTES).is_file()):
        raise VedetteError(f"{folder} already holds something. Choose a new or empty folder as --out.")
    return folder


def label(
    data: PathLike | Sequence[PathLike],
    *,
    out: PathLike | None = None,
    classes: Words = (),
    model: PathLike | None = None,
    find: Words | None = None,
    example: Words = (),
    teacher: PathLike | Words | None = None,
    frames: int | None = None,
    record: float | str = "3min",
    set: Mapping[str, Any] | None = None,
    host: str = "127.0.0.1",
    port: int | None = None,
    token: str | None = None,
    certificate: PathLike | None = None,
    key: PathLike | None = None,
    on_ready: Callable[[str], object] | None = None,
    stop: threading.Event | None = None,
) -> dict[str, Any]:
    """Serves the labelling page until `stop` is set or Ctrl-C is pressed, and returns what the folder holds.

    `data` is a data set, pictures, a video, a live camera, or a list of them. It is copied to `out`,
    where every change is saved, and the same call goes on there. `model` pre-labels the frames, and so does
    `find`. `set` holds settings for the page's Train button.
    `on_ready` is called with the page's address.
    """
    sources = [data] if isinstance(data, str | os.PathLike) else list(data)
    try:
        access = Access(
            host, port, token, Path(certificate) if certificate else None, Path(key) if key else None
        )
    except ValueError as error:
        raise VedetteError(f"The page cannot be served: {error}.") from error
    Footage(list(filter(is_footage, sources)), frames, record)  # refuses a missing one
    folder, loaded = _folder(sources[0], out), load(model) if model else None
    places = [
        ("camera" if camera_at(one) else os.fspath(Path(one).resolve()), one)
        for one in sources
        if Path(one).resolve() != folder.resolve()
    ]
    for _, source in places:
        files.require_outside(folder, Path(source))

    with files.alone_in(folder, f"Another `vedette label` is using {folder}."):
        workspace = Workspace(folder)
        workspace.add_classes(listed(classes))
        for place, source in places:
            if place in workspace.sources and not camera_at(source):
                continue
            with workspace.taking_in(place):
                if (find is not None or example) and is_footage(source):
                    found = labeller(Footage([source], frames, record), find, example, teacher)
                    labelled = found(intake.stems_in(workspace))
                    intake.take_set(workspace, labelled.dataset, labelled.doubts)
                    for line in labelled.advice:
                        say(line)
                else:
                    _take(workspace, source, frames, record)
        if not workspace.frames:
            raise VedetteError(f"{name_of(sources[0])} has no picture that can be read.")
        with progress("Labelling") as update:
            for done in suggest(workspace, loaded) if loaded else ():
                update(done)

        training = Training(workspace, set or {})
        try:
            with serving(workspace, training, access) as address:
                say(
                    f"The page is at {address} Changes are saved in {folder}. Press Ctrl-C when you are done."
                )
                if on_ready:
                    on_ready(address)
                (stop or threading.Event()).wait()
        except KeyboardInterrupt:
            pass  # the usual way to end
        finally:
            training.stop()
    return {
        "out": str(folder),
        "frames": workspace.counts(),
        "classes": workspace.classes,
        "run": training.run,
    }
