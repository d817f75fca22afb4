"""Users' text files, and the limits on their size and nesting."""

import json
from functools import cache
from itertools import chain
from pathlib import Path

import yaml

from vedette.core.errors import Unreadable, VedetteError

# In bytes: a YAML file, a list of classes or images, one picture's labels, and a whole set's.
LARGEST_YAML, LARGEST_LIST, LARGEST_LABELS, LARGEST_TABLE = 10**6, 10**8, 10**8, 10**9
_MOST_VALUES, _DEEPEST = 1_000_000, 20  # YAML's aliases can make a small file endless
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


def read_lines(path: Path) -> list[str]:
    return [line.strip() for line in read_text(path).splitlines()]


def read_yaml(path: Path) -> yaml.Node | None:
    """A tree of text alone, so that a label such as `no` or `010` keeps its spelling.

    A comment may be in any encoding. No message quotes the file, which may hold a password.
    """

    @cache
    def values(node: yaml.Node, depth: int) -> int:
        if isinstance(node, yaml.ScalarNode):
            if "\ufffd" in node.value:
                raise Unreadable(path, f"line {node.start_mark.line + 1} {_NOT_UNICODE}")
            return 1
        if depth == _DEEPEST:
            raise RecursionError
        parts = chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
        return sum(values(part, depth + 1) for part in parts)

    try:
        tree: yaml.Node | None = yaml.compose(read_text(path, LARGEST_YAML, "replace"), yaml.BaseLoader)
        if tree and values(tree, 0) > _MOST_VALUES:
            raise Unreadable(path, f"its aliases expand to over {_MOST_VALUES:,} values")
    except RecursionError:
        raise Unreadable(path, f"nests over {_DEEPEST} deep") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise VedetteError(
            f"{path}, line {line}: this is not valid YAML. Indent with spaces, check the brackets, and put "
            "single quotes round values that hold ${...}, #, a backslash, or a colon and a space."
        ) from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise Unreadable(path, "holds characters that YAML does not allow") from None
    return tree
