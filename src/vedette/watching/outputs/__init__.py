"""Where events go. A new output is a file with `Settings`, `Output` and `probe`, and a name here."""

from importlib import import_module
from typing import Any

OUTPUTS = ("mqtt", "webhook", "modbus", "command")
NAMED_OUTPUTS = {"webhooks": "webhook", "notify": "notify"}  # tables of several by name, and their modules


def output_named(name: str) -> Any:
    """The output's module. Its protocol's library is loaded only if a site uses it."""
    kind = name.partition(".")[0]
    return import_module(f"{__name__}.{NAMED_OUTPUTS.get(kind, kind)}")
