"""Users' text files, and the limits on their size and nesting."""

import csv
import io
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from vedette.utils.errors import Unreadable, VedetteError

# In bytes: a YAML file, a list of classes or images, one picture's labels, and a whole set's.
LARGEST_YAML, LARGEST_LIST, LARGEST_LABELS, LARGEST_TABLE = 10**6, 10**8, 10**8, 10**9
_MOST_VALUES, _DEEPEST = 1_000_000, 20  # YAML's aliases can make a small file endless
_TOO_DEEP = f"nests over {_DEEPEST} deep"
_NOT_UNICODE = "is not UTF-8 or UTF-16 text, so save it again as UTF-8"


def read_bytes(path: Path, largest: int) -> bytes:
    if (size := path.stat().st_size) > largest:
        raise Unreadable(path, f"has {size:,} bytes, over the limit of {largest // 10**6:,} MB")
    return path.read_bytes()


def _decoded(content: bytes, errors: str) -> str:
    return content.decode(json.detect_encoding(content), errors)


def opening(path: Path) -> str:
    """Enough of a file to tell its kind by."""
    with path.open("rb") as file:
        return _decoded(file.read(4096), "replace")


def read_text(path: Path, largest: int = LARGEST_LIST, errors: str = "strict") -> str:
    try:
        return _decoded(read_bytes(path, largest), errors)
    except UnicodeDecodeError as error:
        raise Unreadable(path, _NOT_UNICODE) from error


def csv_rows(text: str) -> Any:
    """A `csv.reader`, with the comma, semicolon or tab that the first line has most of."""
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    return csv.reader(io.StringIO(text.lstrip(), newline=""), delimiter=delimiter, skipinitialspace=True)


def read_lines(path: Path) -> list[str]:
    return [line.strip() for line in read_text(path).splitlines()]


@dataclass(slots=True)
class _Extent:
    """Of a YAML value, with its aliases expanded."""

    values: int = 1
    depth: float = 0


def _line(mark: Any) -> int:
    return mark.line + 1 if mark else 1


def _check_yaml(path: Path, text: str) -> None:
    """From the parser's events, since building the tree is slow, and deep nesting would crash it."""
    scalar, endless = _Extent(), _Extent(depth=math.inf)
    anchored: dict[str | None, _Extent] = {}
    within: list[tuple[str | None, _Extent]] = [(None, _Extent())]
    for event in yaml.parse(text, yaml.CBaseLoader):
        part = scalar
        if isinstance(event, yaml.ScalarEvent):
            if "\ufffd" in event.value:
                raise Unreadable(path, f"line {_line(event.start_mark)} {_NOT_UNICODE}")
        elif isinstance(event, yaml.AliasEvent):
            part = anchored.get(event.anchor, scalar)
        elif isinstance(event, yaml.CollectionStartEvent):
            anchored[event.anchor] = endless  # until its end, an alias would put it inside itself
            within.append((event.anchor, _Extent(values=0)))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, part = within.pop()
            anchored[anchor], part.depth = part, part.depth + 1
        whole = within[-1][1]
        whole.values, whole.depth = whole.values + part.values, max(whole.depth, part.depth)
        if len(within) - 1 + part.depth > _DEEPEST:
            raise Unreadable(path, _TOO_DEEP)
        if whole.values > _MOST_VALUES:
            raise Unreadable(path, f"its aliases expand to over {_MOST_VALUES:,} values")


def read_yaml(path: Path) -> yaml.Node | None:
    """A tree of text alone, so that a label such as `no` or `010` keeps its spelling.

    A comment may be in any encoding. No message quotes the file, which may hold a password.
    """
    text = read_text(path, LARGEST_YAML, "replace")
    try:
        _check_yaml(path, text)
        tree: yaml.Node | None = yaml.compose(text, yaml.CBaseLoader)
    except yaml.MarkedYAMLError as error:
        if "nesting" in str(error.problem):  # libyaml looks ahead, and may reach its own limit first
            raise Unreadable(path, _TOO_DEEP) from None
        line = _line(error.problem_mark)
        raise VedetteError(
            f"{path}, line {line}: this is not valid YAML. Indent with spaces, check the brackets, and put "
            "single quotes round values that hold ${...}, #, a backslash, or a colon and a space."
        ) from None
    except yaml.YAMLError, ValueError, OverflowError:
        raise Unreadable(path, "holds characters that YAML does not allow") from None
    return tree
