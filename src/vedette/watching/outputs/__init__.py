"""Where events and alarms go. A new output is a file with `Settings` and `Output`, and a name here."""

from importlib import import_module
from typing import Any

OUTPUTS = ("mqtt", "webhook", "modbus", "command")


def output_named(name: str) -> Any:
    """The output's module. Its protocol's library is loaded only if a site uses it."""
    return import_module(f"{__name__}.{name}")
