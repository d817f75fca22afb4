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

from vedette.core.card import Card
from vedette.runtime.engines import joined
from vedette.runtime.engines.cache import checked_folder
from vedette.runtime.preprocess import tensors
from vedette.utils.progress import say
from vedette.utils.threads import cores
from vedette.utils.timing import time_interleaved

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


def open_session(
    source: bytes | str, provider: str, threads: int, log: str = "", optimise: bool = True, **settings: Any
) -> Any:
    """Given bytes and not a path, the library cannot follow links to other files."""
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = bool(log), log
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # its errors are raised as well
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Otherwise its threads keep the cores busy for a while after each picture.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Without VNNI, its usual INT8 sums saturate. This picks exact ones on such CPUs alone.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(
        source, options, providers=[(provider, settings)], enable_fallback=False
    )


class OnnxEngine:
    name = "onnxruntime"

    def __init__(self, source: bytes | str, card: Card) -> None:
        self._source, self.card, self._lock = source, card, threading.Lock()
        session = self._session(_CPU, cores())
        self.shapes = [port.shape for port in (*session.get_inputs(), *session.get_outputs())]
        gpu = self._gpu_session()
        self._sessions = {False: gpu, True: gpu} if gpu else {False: session}

    def _session(self, provider: str, threads: int, log: str = "", **settings: Any) -> Any:
        return open_session(self._source, provider, threads, log, **settings)

    def _infer(self, session: Any, image: np.ndarray) -> np.ndarray:
        return joined(session.run(getattr(self.card, "outputs", None), tensors(image, self.card)))

    def _tried(self, provider: str, **settings: Any) -> Any:
        session = self._session(provider, 1, **settings)
        if provider not in session.get_providers():  # the library falls back to the CPU with only a warning
            raise RuntimeError("its libraries could not be loaded")
        self._infer(session, np.zeros((*self.card.size[::-1], 3), np.uint8))
        return session

    def _tensorrt_session(self) -> Any:
        # It takes minutes to build an engine. Its cache knows a graph by its layers and not its weights, so
        # each model needs a folder.
        assert isinstance(self._source, bytes)
        with checked_folder(f"tensorrt-{sha256(self._source).hexdigest()[:16]}") as folder:
            cached = {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(folder)} if folder else {}
            return self._tried(_TENSORRT, trt_fp16_enable=True, **cached)

    def _gpu_session(self) -> Any:
        """The first GPU provider that gets through an inference; being listed is no guarantee."""
        # TensorRT rejects CPU-style INT8, and in FP16 would round the pixel coordinates in a foreign graph.
        suits_tensorrt = self.card.precision == "float" and not self.card.foreign
        for provider in (_TENSORRT, _CUDA) if suits_tensorrt else (_CUDA,):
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
            time_interleaved({"": partial(self._infer, session, image)}, 2)
            for event in json.loads(Path(session.end_profiling()).read_bytes()):
                if event["cat"] == "Node":
                    steps[event["name"]] += event["dur"]
        return steps

    def run(self, image: np.ndarray, shared: bool = False) -> np.ndarray:
        with self._lock:
            if shared not in self._sessions:
                self._sessions[shared] = self._session(_CPU, 1)
        return self._infer(self._sessions[shared], image)
