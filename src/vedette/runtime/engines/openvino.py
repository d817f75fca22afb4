"""OpenVINO, the fastest engine on x86."""

import threading
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
import openvino
import openvino.frontend

from vedette.core.card import KEY, Card
from vedette.core.errors import VedetteError
from vedette.core.threads import cores
from vedette.runtime.engines.cache import cache_folder
from vedette.runtime.timing import race

# OpenVINO's bindings deadlock when two threads pass their first arrays at once, so first calls take turns.
_FIRST_CALLS = threading.Lock()


class OnnxEngine:
    name = "openvino"

    def __init__(self, file: Path) -> None:
        try:
            # Naming the format saves OpenVINO from loading every other format's reader to try it.
            reader = openvino.frontend.FrontEndManager().load_by_framework("onnx")
            self._graph = reader.convert(reader.load(str(file)))
        except Exception as error:  # its failures share no base class
            raise VedetteError(f"{file} is not an ONNX model, or is damaged.") from error
        place = ["framework", KEY]
        text = self._graph.get_rt_info(place).astype(str) if self._graph.has_rt_info(place) else None
        self.card = Card.loads(text, file)
        ports = *self._graph.inputs, *self._graph.outputs
        self.shapes = [[side.get_min_length() for side in port.partial_shape] for port in ports]
        self._compiled: dict[bool, Any] = {}
        self._idle: dict[bool, SimpleQueue[Any]] = {False: SimpleQueue(), True: SimpleQueue()}

    def _compile(self, **config: object) -> Any:
        config["ENABLE_CPU_PINNING"] = False  # a pinned thread would queue behind the video decoder
        if self.card.precision == "int8":
            config["INFERENCE_PRECISION_HINT"] = (
                "f32"  # bfloat16 would only round the output, and cost a pass
            )
        if self.card.export and (cache := cache_folder("openvino")):
            config["CACHE_DIR"] = str(cache)  # compiling would be a third of a cold start
        return openvino.Core().compile_model(self._graph, "CPU", config)

    def _new_request(self, shared: bool) -> Any:
        if shared not in self._compiled:
            threads = {"INFERENCE_NUM_THREADS": cores(), "ENABLE_HYPER_THREADING": True} if shared else {}
            self._compiled[shared] = self._compile(NUM_STREAMS=cores() if shared else 1, **threads)
        return self._compiled[shared].create_infer_request()

    def _infer(self, request: Any, image: np.ndarray) -> np.ndarray:
        """A request writes straight into the result and does not keep it alive, so only this may run one."""
        request.get_input_tensor().data[0] = image
        output = np.empty(self.shapes[1], np.float32)
        request.set_output_tensor(openvino.Tensor(output, shared_memory=True))
        request.infer(share_outputs=True)
        return output.squeeze(0)

    def profile(self, image: np.ndarray) -> dict[str, float]:
        request = self._compile(NUM_STREAMS=1, PERF_COUNT=True).create_infer_request()
        race({"": partial(self._infer, request, image)}, 2, 30)  # its counters keep the mean
        return {step.node_name: step.real_time.total_seconds() for step in request.profiling_info}

    def run(self, image: np.ndarray, shared: bool = False) -> np.ndarray:
        try:
            request = self._idle[shared].get_nowait()
        except Empty:
            with _FIRST_CALLS:
                request = self._new_request(shared)
                output = self._infer(request, image)
        else:
            output = self._infer(request, image)
        self._idle[shared].put(request)
        return output
