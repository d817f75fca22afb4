"""More than one machine, for real, on loopback."""

import json
import os
import subprocess
import sys
import threading
from contextlib import ExitStack

import moon
import numpy as np
import pytest
import rig
from conftest import QUICK_OPTIONS, cli
from distributed import Client

import vedette
from vedette.surveying import blocks
from vedette.training.checkpoint import read_checkpoint


@pytest.fixture
def cluster(tmp_path):
    """A scheduler's address, and its two workers."""
    port, dask = rig.free_port(), [sys.executable, "-m", "dask"]
    common = ["--host", rig.HOST, "--no-dashboard", "--dashboard-address", f"{rig.HOST}:0"]
    with ExitStack() as stack:
        stack.enter_context(rig.Server(port, *dask, "scheduler", "--port", str(port), *common))
        address, workers = f"tcp://{rig.HOST}:{port}", []
        for _ in range(2):
            own = ["--no-nanny", "--nthreads", "1", "--local-directory", tmp_path / "dask"]
            workers.append(
                stack.enter_context(
                    subprocess.Popen([*dask, "worker", address, *common, *own], stderr=subprocess.DEVNULL)
                )
            )
            stack.callback(workers[-1].kill)
        with Client(address) as client:
            client.wait_for_workers(2, 60)
        yield address, workers


def test_a_cluster_gives_the_same_results_even_if_a_worker_is_killed(
    cluster, trained, segmenter, clip, blobs, tmp_path, monkeypatch
):
    address, workers = cluster
    for arguments in ((trained, clip), (segmenter, blobs / "images/0.png", "--tile")):
        local, remote = (
            cli("predict", *arguments, "--json", *more).stdout for more in ((), ("--cluster", address))
        )
        assert local == remote and "label" in local

    monkeypatch.setattr(blocks, "_SIDE", 400)
    circles = np.random.default_rng(0).uniform((0, 0, 12), (600, 600, 60), (25, 3))
    raster = moon.write(tmp_path / "moon.tif", np.tile(moon.shaded((600, 600), circles), (5, 5)))
    vedette.survey("craters", raster, out=tmp_path / "local")
    done_at_the_kill = []

    def kill_midway():
        done_at_the_kill.append(
            rig.until(lambda: (n := len(list((tmp_path / "remote/.work").glob("0-*.npz")))) > 5 and n)
        )
        workers[0].kill()

    (killer := threading.Thread(target=kill_midway)).start()
    result = vedette.survey("craters", raster, out=tmp_path / "remote", cluster=address)
    killer.join()
    assert done_at_the_kill[0] < 60 and result["craters"] > 200
    assert (tmp_path / "remote/craters.csv").read_bytes() == (tmp_path / "local/craters.csv").read_bytes()


# torch's own servers listen on every interface, so they get a network that has only loopback.
LOOPBACK_ONLY = """
import fcntl, socket, struct, subprocess, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS: up
nodes = [subprocess.Popen([word.replace("RANK", rank) for word in sys.argv[1:]]) for rank in "01"]
sys.exit(max(node.wait() for node in nodes))
"""
ISOLATED = ["unshare", "--net", *(["--map-root-user"] * bool(os.geteuid()))]


@pytest.mark.skipif(subprocess.run([*ISOLATED, "true"]).returncode != 0, reason="no network namespaces here")
def test_torchrun_trains_one_model_on_two_nodes(blobs, tmp_path):
    nodes = ["--nnodes", "2", "--node-rank", "RANK", "--master-addr", rig.HOST, "--master-port", "29500"]
    train = [
        "train",
        blobs,
        "--model",
        "p16-unet",
        "--epochs",
        "25",
        "--out",
        tmp_path / "run-RANK",
        "--json",
        *QUICK_OPTIONS,
    ]
    command = [
        *ISOLATED,
        sys.executable,
        "-c",
        LOOPBACK_ONLY,
        sys.executable,
        "-m",
        "torch.distributed.run",
        *nodes,
        "-m",
        "vedette",
        *train,
    ]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=200)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["scores"]["f1"] > 0.8 and not (tmp_path / "run-1").exists()
    _, card, run_state = read_checkpoint(tmp_path / "run-0/last.safetensors")
    assert run_state.step == 25 * -(-card.trained_on["images"] // 8)  # each took half of an epoch's batches
