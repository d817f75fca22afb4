"""`load`: from a run folder or a model file to a model."""

from pathlib import Path

from vedette.core.errors import VedetteError
from vedette.core.files import PathLike
from vedette.core.run import Run
from vedette.runtime import engines
from vedette.runtime.model import Model


def model_file(model: PathLike, engine: str = "auto") -> Path:
    """The file to run. Of a run's files, INT8 goes only to OpenVINO: ONNX Runtime is faster with float."""
    path = Path(model)
    if path.is_file():
        return path
    if not path.is_dir():
        raise VedetteError(f"{model} does not exist. Give a run folder or a model.onnx.")
    run = Run(path)
    exported = [run.onnx] if engines.choose(engine) == "openvino" else [run.float_onnx, run.onnx]
    for file in (*exported, run.weights):
        if file.is_file():
            return file
    raise VedetteError(f"{model} holds no model.onnx. Give a folder that `vedette train` wrote.")


def load(model: PathLike, *, engine: str = "auto") -> Model:
    """Opens a run folder, a model.onnx or, with the training extra, a model.safetensors."""
    file = model_file(model, engine)
    if file.suffix != ".safetensors":
        return Model(engines.open_engine(file, engine))

    from vedette.workflows.extras import require_training

    require_training(f"{file} has not been exported, and running it")
    from vedette.nets.engine import TorchEngine
    from vedette.nets.store import read_net

    return Model(TorchEngine(*read_net(file)))
