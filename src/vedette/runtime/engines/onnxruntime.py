"""ONNX Runtime: any CPU, and NVIDIA GPUs through TensorRT or CUDA."""

import json
import tempfile
import threading
from collections import defaultdict
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from vedette.core.card import KEY, Card
from vedette.core.errors import VedetteError
from vedette.core.progress import say
from vedette.core.threads import cores
from vedette.runtime.engines.cache import checked_folder
from vedette.runtime.timing import race

_CPU, _CUDA, _TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"

# An ONNX graph of one Identity node on one float, in opset 18.
_EMPTY_MODEL = bytes.fromhex(
    "08083a370a100a017812017922084964656e746974791201675a0f0a0178120a0a08080112040a02"
    "0801620f0a0179120a0a08080112040a02080142040a001012"
)


@cache
def has_gpu() -> bool:
    """Whether CUDA starts. A GPU build lists it even if the driver or a library is missing."""
    if _CUDA not in onnxruntime.get_available_providers():
        return False
    try:
        session = onnxruntime.InferenceSession(_EMPTY_MODEL, providers=[_CUDA], enable_fallback=False)
    except Exception:  # its failures share no base class
        return False
    return _CUDA in session.get_providers()


class OnnxEngine:
    name = "onnxruntime"

    def __init__(self, file: Path) -> None:
        self._content = file.read_bytes()  # given bytes, the library cannot follow links to other files
        self._lock = threading.Lock()
        try:
            session = self._session(_CPU, cores())
        except Exception as error:  # its failures share no base class
            raise VedetteError(f"{file} is not an ONNX model, or is damaged.") from error
        self.card = Card.loads(session.get_modelmeta().custom_metadata_map.get(KEY), file)
        self.shapes = [port.shape for port in (*session.get_inputs(), *session.get_outputs())]
        gpu = self._gpu_session()
        self._sessions = {False: gpu, True: gpu} if gpu else {False: session}

    def _session(self, provider: str, threads: int, log: str = "", **settings: Any) -> Any:
        options = onnxruntime.SessionOptions()
        options.enable_profiling, options.profile_file_prefix = bool(log), log
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        # Otherwise its threads keep the cores busy for a while after each picture.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # Without VNNI, its usual INT8 sums saturate. This picks exact ones on such CPUs alone.
        options.add_session_config_entry("session.x64quantprecision", "1")
        return onnxruntime.InferenceSession(
            self._content, options, providers=[(provider, settings)], enable_fallback=False
        )

    def _tried(self, provider: str, **settings: Any) -> Any:
        session = self._session(provider, 1, **settings)
        if provider not in session.get_providers():  # the library falls back to the CPU with only a warning
            raise RuntimeError("its libraries could not be loaded")
        session.run(None, {"image": np.zeros((1, *self.card.size[::-1], 3), np.uint8)})
        return session

    def _tensorrt_session(self) -> Any:
        # It takes minutes to build an engine. Its cache knows a graph by its layers and not its weights, so
        # each model needs a folder.
        with checked_folder(f"tensorrt-{sha256(self._content).hexdigest()[:16]}") as folder:
            cached = {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(folder)} if folder else {}
            return self._tried(_TENSORRT, trt_fp16_enable=True, **cached)

    def _gpu_session(self) -> Any:
        """The first GPU provider that gets through an inference; being listed is no guarantee."""
        # TensorRT rejects CPU-style INT8.
        for provider in (_TENSORRT, _CUDA) if self.card.precision == "float" else (_CUDA,):
            if provider not in onnxruntime.get_available_providers():
                continue
            try:
                return self._tensorrt_session() if provider == _TENSORRT else self._tried(provider)
            except Exception as error:
                say(f"{provider} is installed but does not work, so it is not used: {error}")
        return None

    def profile(self, image: np.ndarray) -> dict[str, float]:
        steps: dict[str, float] = defaultdict(float)
        with tempfile.TemporaryDirectory(prefix="vedette-") as scratch:
            session = self._session(_CPU, cores(), f"{scratch}/profile")
            race({"": partial(session.run, None, {"image": image[None]})}, 2)
            for event in json.loads(Path(session.end_profiling()).read_bytes()):
                if event["cat"] == "Node":
                    steps[event["name"]] += event["dur"]
        return steps

    def run(self, image: np.ndarray, shared: bool = False) -> np.ndarray:
        with self._lock:
            if shared not in self._sessions:
                self._sessions[shared] = self._session(_CPU, 1)
        output: np.ndarray = self._sessions[shared].run(None, {"image": image[None]})[0][0]
        return output
