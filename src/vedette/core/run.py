"""The files of a run folder."""

from dataclasses import dataclass
from pathlib import Path

from vedette.core.errors import VedetteError
from vedette.core.files import PathLike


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
    def notes(self) -> Path:
        """What concerns only the machine that trained it."""
        return self.folder / "run.json"

    @property
    def report(self) -> Path:
        return self.folder / "report.html"


def find_weights(model: PathLike) -> Path:
    """The trainable weights of a run folder, or the weights file itself."""
    path = Run(Path(model)).weights if Path(model).is_dir() else Path(model)
    if not path.is_file():
        raise VedetteError(f"{path} does not exist. Give a folder that `vedette train` wrote.")
    if path.suffix != ".safetensors":
        raise VedetteError(
            f"{path} holds no trainable weights. Give its run folder or its model.safetensors."
        )
    return path
