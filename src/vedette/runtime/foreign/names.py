"""A foreign model's class names, from its metadata or from a file beside it."""

import ast
import re
from pathlib import Path
from typing import Any, NamedTuple

from vedette.utils.documents import read_lines
from vedette.utils.errors import VedetteError

_LONGEST_LITERAL, _MOST_CLASSES = 1_000_000, 100_000
_SHARED_FILES = ("labels.txt", "classes.txt", "labelmap.txt")


class Names(NamedTuple):
    classes: tuple[str, ...]
    origin: str  # for a message


def literal(text: str | None) -> Any:
    """A Python or JSON literal from the metadata, parsed and never evaluated. None if it is not one."""
    try:
        return ast.literal_eval(text) if text and len(text) <= _LONGEST_LITERAL else None
    except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
        return None


def listed(table: Any, origin: str) -> Names | None:
    """From a list of names, or a mapping of ids to names. An id that has no name stands for itself."""
    rows = dict(enumerate(table)) if isinstance(table, list | tuple) else table
    if not (isinstance(rows, dict) and rows and all(re.fullmatch(r"[0-9]{1,9}", str(key)) for key in rows)):
        return None
    named = {int(key): str(name) for key, name in rows.items()}
    if max(named) >= _MOST_CLASSES:
        return None
    return Names(tuple(named.get(index, str(index)) for index in range(max(named) + 1)), origin)


def in_metadata(metadata: dict[str, str]) -> Names | None:
    return listed(literal(metadata.get("names") or metadata.get("id2label")), "its metadata")


def in_text_file(model: Path) -> Names | None:
    """A name on each line, or an id and a name, as in Frigate's label maps."""
    files = model.with_suffix(".txt"), model.with_suffix(".names"), *map(model.with_name, _SHARED_FILES)
    if not (file := next(filter(Path.is_file, files), None)):
        return None
    lines = list(filter(None, read_lines(file)))
    pairs = [(match[1], match[2]) for line in lines if (match := re.fullmatch(r"([0-9]+):?\s+(.+)", line))]
    numbered = len(dict(pairs)) == len(lines) and any(int(number) <= 1 for number, _ in pairs)
    return listed(dict(pairs) if numbered else lines, str(file))


def required(names: Names | None, model: Path, *counts: int) -> tuple[str, ...]:
    """The names, of which the graph wants one of `counts`, if it says how many."""
    wanted = " or ".join(map(str, counts))
    if not names:
        raise VedetteError(
            f"{model} does not name its classes. Put their {wanted + ' ' * bool(counts)}names in "
            f"{model.with_suffix('.txt')}, one on each line, in the model's order."
        )
    if counts and len(names.classes) not in counts:
        raise VedetteError(
            f"{model} gives scores for {wanted} class(es), but {names.origin} names {len(names.classes)}."
        )
    return names.classes
