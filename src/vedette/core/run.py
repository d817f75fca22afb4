"""The files of a run folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from vedette.utils.errors import VedetteError
from vedette.utils.files import PAGE, PathLike, exists, require_replaceable
from vedette.utils.versioned import read_versioned, write_versioned

_NOTES, _NOTES_FORMAT = "run.json", 1
READY = ("craters", "ships")  # the models that come with the package
READY_FOLDER = Path(__file__).parents[1] / "ready"


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def weights(self) -> Path:
        """The weights that scored best on the validation set."""
        return self.folder / "model.safetensors"

    @property
    def checkpoint(self) -> Path:
        """The last weights, with all that resuming needs."""
        return self.folder / "last.safetensors"

    @property
    def onnx(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def float_onnx(self) -> Path:
        """There only when `onnx` is INT8."""
        return self.folder / "model.float.onnx"

    @property
    def teacher(self) -> Run:
        """Where a recipe trains this run's teacher."""
        return Run(self.folder / "teacher")

    @property
    def labelled(self) -> Path:
        """The data set that a teacher labelled for this run."""
        return self.folder / "model-labelled"

    def write_places(self, **places: PathLike | None) -> None:
        """Remembers where the data and the teacher are. The card gets no paths, since models travel."""
        known = {name: os.fspath(Path(place).absolute()) for name, place in places.items() if place}
        write_versioned(self.folder / _NOTES, _NOTES_FORMAT, **known)

    def place(self, name: str) -> str | None:
        with read_versioned(
            self.folder / _NOTES, _NOTES_FORMAT, "Delete it, and give the paths that it held."
        ) as notes:
            return os.fspath(notes[name]) if name in notes else None

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    def require_room(self) -> None:
        """Refuses, before the long work, if any of a run's names holds a file that must not be replaced."""
        for file in (self.weights, self.checkpoint, self.folder / _NOTES):
            require_replaceable(file)
        self.require_room_to_export()

    def require_room_to_export(self) -> None:
        require_replaceable(self.onnx)
        require_replaceable(self.float_onnx)
        require_replaceable(self.report, PAGE)


def refuse_pickles(path: Path) -> None:
    if path.suffix.lower() in (".pt", ".pth", ".ckpt", ".pkl"):
        raise VedetteError(
            f"{path} is a PyTorch checkpoint. Opening one can run any code, so Vedette never does. Export it "
            f"to ONNX with the tool that made it, as with `yolo export model={path.name} format=onnx`."
        )


def locate(model: PathLike) -> Path:
    """The path as given, or a ready-trained model's folder if that is its name and no model lies there."""
    run = Run(Path(model))
    if os.fspath(model) in READY and not (run.folder.is_file() or run.onnx.exists() or run.weights.exists()):
        return READY_FOLDER / model
    return run.folder


def find_weights(model: PathLike) -> Path:
    """The trainable weights of a run folder, or the weights file itself."""
    path = Run(place).weights if (place := locate(model)).is_dir() else place
    if not exists(path):
        raise VedetteError(f"{path} does not exist. Give a folder that `vedette train` wrote.")
    refuse_pickles(path)
    if path.suffix != ".safetensors":
        raise VedetteError(
            f"{path} holds no trainable weights. Give its run folder or its model.safetensors."
        )
    return path


def run_named(run: PathLike) -> Run:
    folder = Run((weights := find_weights(run)).parent)
    if weights != folder.weights:
        raise VedetteError(
            f"Give the run folder {folder.folder}, whose {folder.weights.name} is the one used."
        )
    return folder


def data_of(run: Run, given: PathLike | None) -> PathLike:
    data = given or run.place("data")
    if data is None or not Path(data).exists():
        place = f"is not at {data}" if data else "it does not name"
        raise VedetteError(f"This needs the model's data set, which {place}. Give it with --data.")
    return data
