"""Running Vedette and its peers as separate processes, and measuring those."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
PEERS = Path(os.environ.get("PEERS_ENV", HERE / ".peers"))
PEER_PACKAGES = [
    "ultralytics==8.4.190",
    "torch==2.14.1",  # Ultralytics' OpenVINO export calls torch.jit.trace
    "openvino",
    "nncf",
    "onnx",
    "onnxslim",
    "onnxscript",
    "onnxruntime",
    "ncnn",
    "segmentation-models-pytorch",
]


@dataclass
class Measured:
    output: str
    seconds: float
    megabytes: float  # peak resident memory


def measure(*command, env=None):
    """Runs a command to its end. GNU time reads its memory, which would otherwise include this process's."""
    with tempfile.NamedTemporaryFile("r") as peak:
        start = time.perf_counter()
        wrapped = ["time", "-f", "%M", "-o", peak.name, *map(str, command)]
        done = subprocess.run(wrapped, capture_output=True, text=True, env=os.environ | (env or {}))
        seconds = time.perf_counter() - start
        if done.returncode:
            sys.exit(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-4000:]}")
        return Measured(done.stdout, seconds, int(peak.read()) * 1024 / 1e6)


def ours(*arguments):
    return measure(Path(sys.executable).with_name("vedette"), *arguments)


def peer(*arguments, script="peer.py"):
    """Runs a script with no network. Ultralytics is AGPL, so peers get their own environment, made once."""
    if not (PEERS / "bin/yolo").exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS], check=True)
        subprocess.run([PEERS / "bin/pip", "install", "--quiet", *PEER_PACKAGES], check=True)
    isolated = ["unshare", "-n"] if os.geteuid() == 0 else ["unshare", "-r", "-n"]
    offline = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(PEERS)}
    return measure(*isolated, PEERS / "bin/python", HERE / script, *arguments, env=offline)


def peer_networks(folder, picture):
    """A call per peer network, engine and precision, each with its input already in place."""
    import onnxruntime
    import openvino

    planes = np.ascontiguousarray(picture.transpose(2, 0, 1)[None] / np.float32(255))
    core, jobs = openvino.Core(), {}
    has_bf16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    for file in sorted(folder.glob("*_openvino_model/*.xml")):
        for hint in ("f32", "bf16") if has_bf16 else ("f32",):
            request = core.compile_model(
                file, "CPU", {"INFERENCE_PRECISION_HINT": hint}
            ).create_infer_request()
            request.get_input_tensor().data[:] = planes
            jobs[f"{file.stem} openvino {'int8+' * ('int8' in file.parent.name)}{hint}"] = partial(
                request.infer, share_outputs=True
            )
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or it slows the next contestant
    for file in sorted(folder.glob("*.onnx")):
        session = onnxruntime.InferenceSession(file, options)
        jobs[f"{file.stem} onnxruntime f32"] = partial(session.run, None, {"images": planes})
    return jobs


def table(title, figures, best):
    """Prints the figures, ours first, and how ours compares with the best of the others."""
    print(f"\n{title}")
    for name, value in figures.items():
        print(f"  {name:36} {value:8.2f}")
    own, *others = figures.values()
    print(f"  {'against the best peer':36} {own / max(others) if best is max else min(others) / own:8.2f}x")
