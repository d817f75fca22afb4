import json
import subprocess
import sys
from pathlib import Path

import pytest
import sets
from huggingface_hub.constants import HF_HOME

import vedette
from vedette.workflows import harbour

SHARED = Path(__file__).resolve().parents[2] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data in ../shared is not here")
# Random weights and a small input: enough to test the machinery in seconds, with no download.
QUICK = {"pretrained": False, "size": "128x64", "batch": 4, "precision": "float"}
QUICK_OPTIONS = [word for key, value in QUICK.items() for word in ("--set", f"{key}={value}")]


def command(*arguments):
    return [sys.executable, "-m", "vedette", *map(str, arguments)]


def cli(*arguments, status=0, **options):
    done = subprocess.run(command(*arguments), capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def cli_json(*arguments):
    return json.loads(cli(*arguments, "--json").stdout)


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Keeps compiled test models out of the user's cache, while starting weights stay where they are."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", HF_HOME)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "harbour"
    harbour.draw_set(folder, 100)
    return folder


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "tiny"
    harbour.draw_set(folder, 15)
    return folder


@pytest.fixture(scope="session")
def trained(drawn, tmp_path_factory):
    """A run with every default, so with the real starting weights, exported as INT8 beside float."""
    run = tmp_path_factory.mktemp("runs") / "trained"
    vedette.train(drawn, epochs=25, out=run, set={"precision": "int8"})
    return run


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "clip.mp4"
    harbour.draw_clip(path, seconds=1, seed=5)
    return path


@pytest.fixture(scope="session")
def blobs(tmp_path_factory):
    return sets.blobs(tmp_path_factory.mktemp("data") / "blobs", 40)


@pytest.fixture(scope="session")
def segmenter(blobs, tmp_path_factory):
    run = tmp_path_factory.mktemp("runs") / "segmenter"
    vedette.train(blobs, epochs=20, out=run, set={"precision": "int8"})
    return run
