"""From a camera's video or labelled images to a small, fast model that watches cameras on a CPU."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from vedette.utils.version import VERSION

__version__ = VERSION

# These libraries report usage over the network unless told otherwise before their first import.
os.environ.update(
    ORT_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1", NNCF_CI="1", HF_HUB_DISABLE_TELEMETRY="1"
)

# Each name is imported on first use, so that a command pays only for the libraries it needs.
_HOMES = {
    "Detections": "core.detections",
    "VedetteError": "utils.errors",
    "bench": "api.bench",
    "check": "api.check",
    "compare": "api.compare",
    "convert": "api.convert",
    "demo": "api.demo",
    "eval": "api.evaluate",
    "export": "api.export",
    "frames": "api.frames",
    "label": "api.label",
    "load": "runtime.load",
    "models": "api.models",
    "predict": "api.predict",
    "replay": "api.replay",
    "shrink": "api.shrink",
    "survey": "api.survey",
    "train": "api.train",
    "watch": "api.watch",
    "weights": "api.models",
}

if TYPE_CHECKING:
    from vedette.api.bench import bench as bench
    from vedette.api.check import check as check
    from vedette.api.compare import compare as compare
    from vedette.api.convert import convert as convert
    from vedette.api.demo import demo as demo
    from vedette.api.evaluate import eval as eval
    from vedette.api.export import export as export
    from vedette.api.frames import frames as frames
    from vedette.api.label import label as label
    from vedette.api.models import models as models
    from vedette.api.models import weights as weights
    from vedette.api.predict import predict as predict
    from vedette.api.replay import replay as replay
    from vedette.api.shrink import shrink as shrink
    from vedette.api.survey import survey as survey
    from vedette.api.train import train as train
    from vedette.api.watch import watch as watch
    from vedette.core.detections import Detections as Detections
    from vedette.runtime.load import load as load
    from vedette.utils.errors import VedetteError as VedetteError


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'vedette' has no attribute {name!r}")
    return getattr(import_module(f"vedette.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
