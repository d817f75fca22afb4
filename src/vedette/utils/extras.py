"""Checking for optional extras, and telling the user how to install them."""

import json
import shlex
import sys
from collections.abc import Sequence
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from vedette.utils.errors import VedetteError

_EXTRAS = {
    "train": ("torch", "torchvision", "timm", "torch_pruning", "nncf", "onnx", "onnxscript", "safetensors"),
    "cluster": ("distributed",),
    "ncnn": ("ncnn", "pnnx"),
}


def _requirement(extra: str) -> str:
    """The extra, from wherever this copy was installed: the name alone on PyPI is not this project."""
    origin = json.loads(distribution("vedette").read_text("direct_url.json") or "{}")
    url = urlsplit(origin.get("url", ""))
    if vcs := origin.get("vcs_info"):
        address = url._replace(
            netloc=url.netloc if url.scheme == "ssh" else url.netloc.rpartition("@")[2]
        ).geturl()
        return f"vedette[{extra}] @ {vcs['vcs']}+{address}@{vcs['commit_id']}"
    if url.scheme == "file" and (path := Path.from_uri(url.geturl())).exists():
        return f"{path}[{extra}]"
    return f".[{extra}]"


def require_extra(extra: str, job: str, also: Sequence[str] = ()) -> None:
    """`also` names modules of the extra that only this job needs."""
    if not all(map(find_spec, (*_EXTRAS[extra], *also))):
        requirement = _requirement(extra)
        place = " in Vedette's source folder" if requirement == f".[{extra}]" else ""
        command = shlex.join([sys.executable, "-m", "pip", "install", requirement])
        raise VedetteError(f"{job} needs the `{extra}` extra. Install it{place} with:\n\n    {command}")


def require_training(job: str) -> None:
    require_extra("train", job)
