import json
import os
import subprocess
import sys
from pathlib import Path

import browsing
import harbour
import pytest
import rig
import sets
from filelock import FileLock
from huggingface_hub.constants import HF_HOME

import vedette
from vedette.utils import files

ROOT = Path(__file__).resolve().parents[1]
RELEASED, SHARED = ROOT / "tests/released", ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data in ../shared is not here")
# Random weights and a small input: enough to test the machinery in seconds, with no download.
QUICK = {"pretrained": False, "size": "128x64", "batch": 4, "precision": "float"}
QUICK_OPTIONS = [word for key, value in QUICK.items() for word in ("--set", f"{key}={value}")]


def pytest_configure():
    """Parallel workers keep to cores of their own, as threads that share one mostly wait for each other."""
    if (worker := os.environ.get("PYTEST_XDIST_WORKER")) and hasattr(os, "sched_setaffinity"):
        cores, count = sorted(os.sched_getaffinity(0)), int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
        os.sched_setaffinity(0, own := cores[int(worker.removeprefix("gw")) :: count] or cores)
        os.environ["OMP_NUM_THREADS"] = str(len(own))


def needs(*programs):
    """Skips a test if one of its real parts is missing, except under .ci/run, where it must run."""
    missing = [name for name in programs if not rig.program(name)]
    return pytest.mark.skipif(
        bool(missing) and not os.environ.get("VEDETTE_ALL_PARTS"), reason=f"{missing} is not installed"
    )


def command(*arguments):
    return [sys.executable, "-m", "vedette", *map(str, arguments)]


def cli(*arguments, status=0, **options):
    done = subprocess.run(command(*arguments), capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def cli_json(*arguments):
    return json.loads(cli(*arguments, "--json").stdout)


class Killed(BaseException):
    pass


def dying(monkeypatch, name, verb, *arguments, **options):
    """Stops `verb` just before the file `name` would appear. It spares a new process the import of torch."""

    def move(source, path, by=None, real=files.move):
        if path == options["out"] / name:
            raise Killed
        real(source, path, by)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(files, "move", move)
        verb(*arguments, **options)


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
def once(tmp_path_factory):
    """Makes a folder once for all workers."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def made(name, make):
        with FileLock(base / f"{name}.lock"):
            if not (base / name).exists():
                make(base / name)
        return base / name

    return made


@pytest.fixture(scope="session")
def drawn(once):
    return once("harbour", lambda folder: harbour.draw_set(folder, 100))


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "tiny"
    harbour.draw_set(folder, 15)
    return folder


@pytest.fixture(scope="session")
def trained(drawn, once):
    """A run with every default, so with the real starting weights, exported as INT8 beside float."""
    return once("trained", lambda run: vedette.train(drawn, epochs=25, out=run, set={"precision": "int8"}))


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "clip.mp4"
    harbour.draw_clip(path, seconds=1, seed=5)
    return path


@pytest.fixture(scope="session")
def blobs(once):
    return once("blobs", lambda folder: sets.blobs(folder, 40))


@pytest.fixture(scope="session")
def segmenter(blobs, once):
    return once("segmenter", lambda run: vedette.train(blobs, epochs=20, out=run, set={"precision": "int8"}))


@pytest.fixture(scope="session")
def passage(tmp_path_factory):
    """A ship crosses the middle at 6 s. A buoy shows from 2 s to 8 s, except from 4 s to 6 s."""

    def picture(time):
        return harbour.staged(time, ship=76 + 30 * time, buoy=100 if 2 <= time < 4 or 6 <= time < 8 else None)

    return harbour.film(tmp_path_factory.mktemp("video") / "passage.mp4", 12.5, picture, rate=10)


@pytest.fixture(scope="module")
def browser():
    with browsing.chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    with browsing.pages(browser) as visit:
        yield visit
