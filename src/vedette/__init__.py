"""From a folder of labelled images to a small, fast model that watches cameras on a CPU."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# These libraries report usage over the network unless told otherwise before their first import.
os.environ.update(
    ORT_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1", NNCF_CI="1", HF_HUB_DISABLE_TELEMETRY="1"
)

# Each name is imported on first use, so that a command pays only for the libraries it needs.
_HOMES = {
    "Detections": "core.detections",
    "VedetteError": "core.errors",
    "bench": "workflows.bench",
    "check": "workflows.check",
    "compare": "workflows.compare",
    "convert": "workflows.convert",
    "demo": "workflows.demo",
    "eval": "workflows.evaluate",
    "export": "workflows.export",
    "frames": "workflows.frames",
    "load": "workflows.load",
    "models": "workflows.models",
    "predict": "workflows.predict",
    "shrink": "workflows.shrink",
    "survey": "workflows.survey",
    "train": "workflows.train",
    "watch": "workflows.watch",
    "weights": "workflows.models",
}

if TYPE_CHECKING:
    from vedette.core.detections import Detections as Detections
    from vedette.core.errors import VedetteError as VedetteError
    from vedette.workflows.bench import bench as bench
    from vedette.workflows.check import check as check
    from vedette.workflows.compare import compare as compare
    from vedette.workflows.convert import convert as convert
    from vedette.workflows.demo import demo as demo
    from vedette.workflows.evaluate import eval as eval
    from vedette.workflows.export import export as export
    from vedette.workflows.frames import frames as frames
    from vedette.workflows.load import load as load
    from vedette.workflows.models import models as models
    from vedette.workflows.models import weights as weights
    from vedette.workflows.predict import predict as predict
    from vedette.workflows.shrink import shrink as shrink
    from vedette.workflows.survey import survey as survey
    from vedette.workflows.train import train as train
    from vedette.workflows.watch import watch as watch


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'vedette' has no attribute {name!r}")
    return getattr(import_module(f"vedette.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
