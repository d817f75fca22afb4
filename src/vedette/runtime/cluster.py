"""A model whose work is done on a Dask cluster. Pixels and the model travel, so no disk is shared."""

import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker

from vedette.core.card import Card
from vedette.runtime.engines import Engine, is_self_contained, open_engine
from vedette.runtime.model import Model
from vedette.utils.errors import VedetteError
from vedette.utils.version import VERSION

_PATIENCE = 15  # seconds to wait for the scheduler, and for a first worker
_opened: dict[str, Engine] = {}  # on a worker: the last model that it was sent
_opening = threading.Lock()


def _on_worker[T](
    content: bytes, name: str, engine: str, card: Card, version: str, job: Callable[..., T], *arguments: Any
) -> T:
    if version != VERSION:
        raise VedetteError(f"A worker has Vedette {VERSION}, and this machine has {version}.")
    with _opening:
        if name not in _opened:
            with tempfile.TemporaryDirectory(prefix="vedette-") as scratch:
                (file := Path(scratch) / "model.onnx").write_bytes(content)
                _opened.clear()
                _opened[name] = open_engine(file, engine, card)
        model = Model(_opened[name])
    return job(model, *arguments)


class _Remote(Model):
    def __init__(self, model: Model, client: Any) -> None:
        super().__init__(model.engine, model.tiled, model.file)
        assert model.file
        content = model.file.read_bytes()
        if not is_self_contained(content):
            raise VedetteError(f"--cluster needs one file, but {model.file} keeps its weights in another.")
        digest = sha256(content + model.card.dumps().encode()).hexdigest()
        self._client, self._name = client, f"vedette-{digest}-{model.engine.name}"
        # A task and not scattered data, so that the scheduler can make it again when a worker dies.
        self._content = client.submit(bytes, content, key=self._name)
        self.workers = 2 * sum(client.nthreads().values())  # half of the jobs travel while the others run

    def delegate[T](self, job: Callable[..., T], *arguments: Any) -> T:
        model = self._content, self._name, self.engine.name, self.card, VERSION
        try:
            result: T = self._client.submit(_on_worker, *model, job, *arguments, pure=False).result()
        except (KilledWorker, CancelledError) as error:
            raise VedetteError(f"The cluster could not finish a job ({type(error).__name__}).") from error
        return result


@contextmanager
def on_cluster(model: Model, address: str) -> Iterator[Model]:
    if not model.file or model.file.suffix != ".onnx":
        raise VedetteError("--cluster needs an exported model.")
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise VedetteError(f"No Dask scheduler answers at {address}. Give it as tcp://HOST:8786.") from error
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            client.wait_for_workers(1, _PATIENCE)
        except TimeoutError as error:
            raise VedetteError(f"The cluster at {address} has no workers.") from error
        yield _Remote(model, client)
