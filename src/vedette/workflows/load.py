"""`load`: from a run folder or a model file to a model."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vedette.core.errors import VedetteError
from vedette.core.files import PathLike, exists
from vedette.core.run import READY, Run, locate
from vedette.runtime import engines
from vedette.runtime.model import Model
from vedette.workflows.extras import require_extra, require_training


def model_file(model: PathLike, engine: str = "auto") -> Path:
    """The file to run. Of a run's files, INT8 goes only to OpenVINO: ONNX Runtime is faster with float."""
    path = locate(model)
    if path.is_file():
        return path
    if not exists(path):
        raise VedetteError(
            f"{model} does not exist. Give a run folder, a model.onnx, or one of: {', '.join(READY)}."
        )
    run = Run(path)
    exported = [run.onnx] if engines.choose(engine) == "openvino" else [run.float_onnx, run.onnx]
    for file in (*exported, run.weights):
        if file.is_file():
            return file
    raise VedetteError(f"{model} holds no model.onnx. Give a folder that `vedette train` wrote.")


def load(model: PathLike, *, engine: str = "auto", tile: bool | None = None) -> Model:
    """Opens a run folder, a model.onnx, a ready-trained model or, with torch, a model.safetensors."""
    file = model_file(model, engine)
    if file.suffix != ".safetensors":
        return Model(engines.open_engine(file, engine), tile, file)

    require_training(f"{file} has not been exported, and running it")
    from vedette.nets.engine import TorchEngine
    from vedette.nets.store import read_net

    return Model(TorchEngine(*read_net(file)), tile, file)


@contextmanager
def placed(model: PathLike | Model, engine: str, tile: bool | None, cluster: str | None) -> Iterator[Model]:
    """The model, on this machine or on the Dask cluster at that address."""
    loaded = (model if isinstance(model, Model) else load(model, engine=engine)).tiling(tile)
    if cluster is None:
        yield loaded
        return
    require_extra("cluster", "--cluster")
    from vedette.runtime.cluster import on_cluster

    with on_cluster(loaded, cluster) as remote:
        yield remote
