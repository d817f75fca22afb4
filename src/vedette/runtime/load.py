"""`load`: from a run folder or a model file to a model."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vedette.core.card import Card
from vedette.core.run import READY, Run, locate, refuse_pickles
from vedette.runtime import engines
from vedette.runtime.model import Model
from vedette.utils.errors import VedetteError
from vedette.utils.extras import require_extra, require_training
from vedette.utils.files import PathLike, exists


def _are_twins(run: Run) -> bool:
    """Whether the float file is of the same export as model.onnx, which may have been replaced since."""
    if not (run.float_onnx.is_file() and run.onnx.is_file()):
        return not run.onnx.is_file()
    ours, other = (Card.in_onnx(file.read_bytes(), file) for file in (run.onnx, run.float_onnx))
    return bool(ours and other and (ours.export, ours.trained_on) == (other.export, other.trained_on))


def model_file(model: PathLike, engine: str = "auto") -> Path:
    """The file to run. Of a run's files, INT8 goes only to OpenVINO: ONNX Runtime is faster with float."""
    path = locate(model)
    refuse_pickles(path)
    if path.is_file():
        return path
    if not exists(path):
        raise VedetteError(
            f"{model} does not exist. Give a run folder, an ONNX file, or one of: {', '.join(READY)}."
        )
    run = Run(path)
    as_float = engines.choose(engine) != "openvino" and _are_twins(run)
    exported = [run.float_onnx, run.onnx] if as_float else [run.onnx]
    for file in (*exported, run.weights):
        if file.is_file():
            return file
    raise VedetteError(f"{model} holds no model.onnx. Give a folder that `vedette train` wrote.")


def load(model: PathLike, *, engine: str = "auto", tile: bool | None = None) -> Model:
    """Opens a run, a ready-trained model, any tool's ONNX detector or, with torch, a model.safetensors."""
    file = model_file(model, engine)
    if file.suffix != ".safetensors":
        return Model(engines.open_engine(file, engine), tile, file)

    require_training(f"{file} has not been exported, and running it")
    from vedette.nets.engine import TorchEngine
    from vedette.nets.weights import read_net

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
