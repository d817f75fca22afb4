"""What `train --find`, `frames --find` and `label` share: footage to chosen frames, and those to labels."""

import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from vedette.data.read import has_labels
from vedette.labelling.choosing import Burst, choose_frames, require_count
from vedette.labelling.find import BURST, FRAMES, Labelled, label_bursts
from vedette.labelling.queries import Words, parse_queries
from vedette.runtime.sources import expand
from vedette.utils import files
from vedette.utils.errors import VedetteError
from vedette.utils.extras import require_extra
from vedette.utils.files import PathLike
from vedette.utils.units import seconds
from vedette.watching.config.site_file import Source, live_source

if TYPE_CHECKING:
    from vedette.labelling.proposals import Teacher

_LONGEST_RECORDING = 3600.0  # seconds


def camera_at(source: PathLike) -> Source | None:
    """The live camera that `source` names, if it is no file or folder."""
    return None if Path(source).is_file() or Path(source).is_dir() else live_source(os.fspath(source))


def is_footage(source: PathLike) -> bool:
    """Whether `source` is anything but a labelled data set."""
    return not (Path(source).is_file() or Path(source).is_dir()) or not has_labels(source)


def name_of(source: PathLike) -> str:
    """For files and messages. A camera's address may hold a password, so it is never used."""
    if camera_at(source):
        return "camera"
    path = Path(os.path.abspath(source))  # noqa: PTH100 (resolving links would rename it)
    return path.name if path.is_dir() else files.split_name(path)[0]


@dataclass(frozen=True)
class Footage:
    """Videos, folders of videos or pictures, and live cameras."""

    sources: Sequence[PathLike]
    frames: int | None = None  # how many to choose
    record: float | str = "3min"  # of each live camera

    def __post_init__(self) -> None:
        """Refuses what is wrong before any long work."""
        self._seconds()
        require_count(1 if self.frames is None else self.frames)
        for source in self.sources:
            if not camera_at(source):
                if "://" in os.fspath(source):
                    raise VedetteError(
                        "A camera's address starts with rtsp://, rtsps://, http:// or https://."
                    )
                expand([source])

    def _seconds(self) -> float:
        try:
            if not 1 <= (length := seconds(self.record)) <= _LONGEST_RECORDING:
                raise ValueError("it runs from 1s to 1h")
        except ValueError as error:
            raise VedetteError(f"--record {self.record} will not do: {error}.") from error
        return length

    def choose(self, usual: int, burst: int, taken: set[str]) -> list[Burst]:
        """`usual` is the number of frames if none was asked for."""
        from vedette.watching.cameras.recording import record

        with tempfile.TemporaryDirectory(prefix="vedette-") as scratch:
            paths: list[Path] = []
            for source, name in zip(self.sources, files.numbered("camera"), strict=False):
                if camera := camera_at(source):
                    record(camera, self._seconds(), file := Path(scratch) / f"{name}.mp4")
                    paths.append(file)
                else:
                    paths += [path for path in expand([source]) if isinstance(path, Path)]
            return choose_frames(paths, self.frames or usual, burst, taken)


def labeller(
    footage: Footage, find: Words | None, examples: Words, teacher: PathLike | Words | None
) -> Callable[[set[str]], Labelled]:
    """Checks the words, and returns the long job. That takes the stems that new files must avoid."""
    queries = parse_queries(find, examples)
    require_extra("train", "--find", also=["transformers"])

    def label(taken: set[str]) -> Labelled:
        from vedette.nets.zero_shot import load_teachers

        teachers: Sequence[Teacher] = load_teachers(teacher, queries)
        return label_bursts(footage.choose(FRAMES, BURST, taken), teachers)

    return label
