"""Keeps secrets out of the errors of a site file, also where a typo has put one under another key."""

import re
from collections.abc import Iterator, Sequence

import yaml

from vedette.watching.config import site
from vedette.watching.config.fields import Section
from vedette.watching.outputs import NAMED_OUTPUTS, OUTPUTS, output_named
from vedette.watching.rules import RULES

HIDDEN = "***"
_SECRET_VALUES, _SECRET_TABLES = (
    ("source", "main_stream", "password", "token", "url", "on", "off"),
    ("options", "headers", "operators"),
)
# An address, or a key that has run into its value.
_SWALLOWED = re.compile(r"[:@=]|//|(password|token|\bsource|\burl|bearer)\W*\w{3}", re.IGNORECASE)
_BETWEEN = r"(?:\\[nrt]|[\W_])*"  # paths and `repr` change what lies between letters


def sections() -> Iterator[type[Section]]:
    """Every section of a site file. Outputs come last, as each loads its library."""
    yield from (kind for kind in vars(site).values() if isinstance(kind, type) and issubclass(kind, Section))
    yield from RULES.values()
    yield from (output_named(name).Settings for name in (*OUTPUTS, *NAMED_OUTPUTS))


def is_key(name: str) -> bool:
    return any(name.lower() in section.model_fields for section in sections())


def is_secret(place: Sequence[str | int]) -> bool:
    """Whether the value at a place in the file is one that is never shown."""
    keys = [str(key).lower() for key in place]
    keys = keys[2:3] if keys[:1] == ["cameras"] else keys  # cameras and rules may have any name
    short = keys[-1:] == ["webhook"] or (len(keys) in (2, 3) and keys[1] in NAMED_OUTPUTS)  # an address alone
    return short or any(key in _SECRET_VALUES + _SECRET_TABLES for key in keys)


def is_bare(value: yaml.Node) -> bool:
    """Whether nothing was written after a key."""
    return isinstance(value, yaml.ScalarNode) and not value.value and not value.style


class Redactor:
    """Is shown a site file's keys and values, and masks those that may hold a secret or a part of one."""

    def __init__(self) -> None:
        self._keys: set[str] = set()
        self._texts: dict[str, str] = {}  # each with what is shown instead

    def note_keys(self, table: yaml.MappingNode, place: Sequence[str | int]) -> None:
        # A secret that holds a comma or a colon falls apart into keys.
        in_secret = is_secret(place) and any(
            str(key).lower() in _SECRET_VALUES + _SECRET_TABLES for key in place
        )
        for key, value in table.value:
            name = str(key.value)
            if (in_secret or is_bare(value) or _SWALLOWED.search(name)) and not is_key(name):
                self._keys.add(name)
            self.note_value(name)
            unquoted = isinstance(value, yaml.ScalarNode) and not value.style
            in_secret |= bool(table.flow_style) and unquoted and is_secret((*place, name))

    def note_value(self, text: str, over_lines: bool = False) -> None:
        if over_lines or _SWALLOWED.search(text):
            self._texts[text] = HIDDEN

    def note_variable(self, name: str, value: str) -> None:
        self._texts[value] = f"${{{name}}}"

    def key(self, key: str | int) -> str:
        return HIDDEN if key in self._keys else str(key)

    def message(self, message: str) -> str:
        for text in sorted(self._texts, key=len, reverse=True):
            letters = re.findall(r"[^\W_]", text)
            if 2 < len(letters) <= len(message):
                pattern = rf"(?<![^\W_]){_BETWEEN.join(letters)}(?![^\W_])"
                message = re.sub(pattern, self._texts[text], message, flags=re.IGNORECASE)
        return message
