"""Runs a model in OpenVINO as a CPU with only AVX2 would. The cap is read once, so it takes a process."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

from vedette.runtime.engines import open_engine


def run(file, picture):
    """The output, and what was said on standard error."""
    done = subprocess.run(
        [sys.executable, __file__, file],
        input=pickle.dumps(picture),
        capture_output=True,
        env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"},
    )
    assert done.returncode == 0, done.stderr
    return pickle.loads(done.stdout), done.stderr.decode()


if __name__ == "__main__":
    engine = open_engine(Path(sys.argv[1]), "openvino")
    pickle.dump(engine.run(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
