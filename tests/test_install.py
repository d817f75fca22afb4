"""`make` finds its Python, and the recorded versions are ones that the project accepts."""

import shutil
import subprocess
import sys
import tomllib
from itertools import chain

import pytest
from conftest import ROOT, needs
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

VERSION = "{}.{}".format(*sys.version_info)
pytestmark = needs("make")


def script(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"#!/bin/sh\n{text}\n")
    file.chmod(0o755)


@pytest.fixture
def make(tmp_path):
    """Runs `make` in a copy of the project, on a machine whose only Python is of another version."""
    for name in ("Makefile", "pyproject.toml", "constraints.txt", ".ci/python"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / ".python-version").write_text(VERSION)
    script(tmp_path / "bin/python3", "exit 1")
    for name in ("make", "cat", "dirname", "sed", "rm"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    environment = {"PATH": str(tmp_path / "bin"), "HOME": str(tmp_path)}
    return lambda *words: subprocess.run(
        ["make", *words], cwd=tmp_path, env=environment, capture_output=True, text=True
    )


def test_without_the_right_python_one_line_says_what_to_install(make):
    done = make("demo")
    assert done.returncode and not done.stdout
    (line,) = done.stderr.splitlines()
    assert f"needs Python {VERSION}" in line and f"pyenv install {VERSION}" in line


@pytest.mark.parametrize("place", [f"bin/python{VERSION}", f".pyenv/versions/{VERSION}.1/bin/python"])
def test_a_stale_environment_is_made_again_with_the_right_python(place, make, tmp_path):
    script(tmp_path / place, f'exec "{sys.executable}" "$@"')
    script(tmp_path / ".venv/bin/python", "echo 3.10")
    (tmp_path / ".venv/.ready").touch()
    planned = make("--dry-run", "test").stdout
    assert f'"{sys._base_executable}" -m venv --clear .venv' in planned and "constraints.txt" in planned

    script(tmp_path / ".venv/bin/python", f"echo {VERSION}")
    assert "install" not in make("--dry-run", "test").stdout


@pytest.mark.parametrize("status", [0, 1])
def test_the_versions_are_renewed_only_if_the_tests_pass(status, make, tmp_path):
    script(
        tmp_path / "build/lock/bin/python",
        f'case "$2 $3" in pytest*) exit {status} ;; "pip list") echo torch==99+cpu ;; esac',
    )
    before = (tmp_path / "constraints.txt").read_text()
    assert bool(make("lock", "new_venv=").returncode) == bool(status)
    after = (tmp_path / "constraints.txt").read_text()
    assert after == before if status else after.splitlines()[1:] == ["torch==99"]


def test_every_dependency_has_a_recorded_version_within_its_bounds():
    pins = dict(line.split("==") for line in (ROOT / "constraints.txt").read_text().splitlines()[1:])
    pins = {canonicalize_name(name, validate=True): version for name, version in pins.items()}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for wanted in map(
        Requirement, chain(project["dependencies"], *project["optional-dependencies"].values())
    ):
        if not wanted.marker or wanted.marker.evaluate():
            assert pins[canonicalize_name(wanted.name)] in wanted.specifier
