"""Running Vedette and its peers as separate processes, and measuring those."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
PEERS = Path(os.environ.get("PEERS_ENV", HERE / ".peers"))
PEER_PACKAGES = ["ultralytics==8.4.190", "openvino", "nncf", "onnx", "onnxslim", "onnxscript", "onnxruntime"]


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


def peer(*arguments):
    """Runs peer.py with no network. Ultralytics is AGPL, so it gets its own environment, made once."""
    if not (PEERS / "bin/yolo").exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS], check=True)
        subprocess.run([PEERS / "bin/pip", "install", "--quiet", *PEER_PACKAGES], check=True)
    isolated = ["unshare", "-n"] if os.geteuid() == 0 else ["unshare", "-r", "-n"]
    offline = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(PEERS)}
    return measure(*isolated, PEERS / "bin/python", HERE / "peer.py", *arguments, env=offline)
