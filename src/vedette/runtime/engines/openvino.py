"""OpenVINO, the fastest engine on x86."""

import io
import os
import threading
from contextlib import suppress
from functools import cached_property, partial
from hashlib import sha256
from itertools import pairwise
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
import openvino
import openvino.frontend

from vedette.core.card import Card, ForeignCard
from vedette.runtime.engines import joined
from vedette.runtime.engines.cache import cache_folder, read_entry, write_entry
from vedette.runtime.preprocess import tensors
from vedette.utils.threads import cores
from vedette.utils.timing import time_interleaved
from vedette.utils.version import VERSION

# OpenVINO's bindings deadlock when two threads pass their first arrays at once, so first calls take turns.
_FIRST_CALLS = threading.Lock()


def _machine(core: Any) -> list[str | None]:
    """All that decides which instructions OpenVINO uses, since a cache may move with its disk."""
    flags = None
    with suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        flags = next((line for line in lines if line.startswith("flags")), None)
    caps = [os.environ.get(f"{prefix}_MAX_CPU_ISA") for prefix in ("ONEDNN", "DNNL")]
    return [openvino.get_version(), core.get_property("CPU", "FULL_DEVICE_NAME"), flags, *caps]


def _with_slices(graph: Any) -> Any:
    """Splits of channels as slices, which cost nothing. A YOLO's splits take a twelfth of its time."""
    from openvino import opset13  # only foreign graphs need it

    for node in graph.get_ordered_ops():
        if node.get_type_name() not in ("Split", "VariadicSplit"):
            continue
        axis, shapes = node.input_value(1).get_node(), [part.get_partial_shape() for part in node.outputs()]
        by_channel = axis.get_type_name() == "Constant" and axis.data.ravel().tolist() == [1]
        if by_channel and all(shape.rank == 4 and shape[1].is_static for shape in shapes):
            ends = np.cumsum([0, *(shape[1].get_length() for shape in shapes)]).tolist()
            for part, (start, stop) in zip(node.outputs(), pairwise(ends), strict=True):
                part.replace(opset13.slice(node.input_value(0), [start], [stop], [1], [1]).output(0))
    return graph


class OnnxEngine:
    name = "openvino"

    def __init__(self, source: bytes | str, card: Card) -> None:
        self.card = card
        # Export's candidates are not worth caching, and a digest does not cover weights in other files.
        cached = isinstance(source, bytes) and (card.export or card.foreign) and source
        self._digest = sha256(cached).hexdigest() if cached else None
        # Naming the format saves OpenVINO from loading every other format's reader to try it.
        reader = openvino.frontend.FrontEndManager().load_by_framework("onnx")
        self._graph = reader.convert(reader.load(io.BytesIO(source) if isinstance(source, bytes) else source))
        ports = *self._graph.inputs, *self._graph.outputs
        self.shapes = [] if card.foreign else [[n.get_min_length() for n in p.partial_shape] for p in ports]
        self._compiled: dict[bool, Any] = {}
        self._idle: dict[bool, SimpleQueue[Any]] = {False: SimpleQueue(), True: SimpleQueue()}

    @cached_property
    def _runnable(self) -> Any:
        """The graph in a form that this CPU computes correctly and fast."""
        if self.card.foreign:
            return _with_slices(self._graph)
        if self.card.precision != "int8":
            return self._graph
        from vedette.runtime.engines.saturation import saturates, unsaturated  # a cached model needs neither

        return unsaturated(self._graph) if saturates() else self._graph

    def _compile(self, **config: object) -> Any:
        config["ENABLE_CPU_PINNING"] = False  # a pinned thread would queue behind the video decoder
        # In INT8, bfloat16 would only round the output and cost a pass. It cannot hold pixel coordinates.
        if self.card.precision == "int8" or self.card.foreign:
            config["INFERENCE_PRECISION_HINT"] = "f32"
        core = openvino.Core()
        if not (self._digest and (folder := cache_folder("openvino"))):
            return core.compile_model(self._runnable, "CPU", config)
        # Compiling would be a third of a cold start. OpenVINO's own cache does not notice damaged weights.
        key = repr([VERSION, self._digest, config, _machine(core)])
        entry = folder / f"{sha256(key.encode()).hexdigest()}.blob"
        if blob := read_entry(entry):
            with suppress(RuntimeError):
                return core.import_model(io.BytesIO(blob), "CPU", config)
        compiled = core.compile_model(self._runnable, "CPU", config)
        write_entry(entry, compiled.export_model().getvalue())
        return compiled

    def _new_request(self, shared: bool) -> Any:
        if shared not in self._compiled:
            threads = {"INFERENCE_NUM_THREADS": cores(), "ENABLE_HYPER_THREADING": True} if shared else {}
            self._compiled[shared] = self._compile(NUM_STREAMS=cores() if shared else 1, **threads)
        return self._compiled[shared].create_infer_request()

    def _infer(self, request: Any, image: np.ndarray) -> np.ndarray:
        """A request writes straight into the result and does not keep it alive, so only this may run one."""
        if isinstance(self.card, ForeignCard):  # its shapes may vary
            outputs = request.infer(tensors(image, self.card), share_inputs=True)
            return joined([outputs[name] for name in self.card.outputs])
        request.get_input_tensor().data[0] = image
        output = np.empty(self.shapes[1], np.float32)
        request.set_output_tensor(openvino.Tensor(output, shared_memory=True))
        request.infer(share_outputs=True)
        return output.squeeze(0)

    def profile(self, image: np.ndarray) -> dict[str, float]:
        request = self._compile(NUM_STREAMS=1, PERF_COUNT=True).create_infer_request()
        time_interleaved({"": partial(self._infer, request, image)}, 2, 30)  # its counters keep the mean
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
