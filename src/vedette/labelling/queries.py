"""What `--find` and `--example` ask a teacher to look for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from vedette.core import boxes
from vedette.core.letterbox import size_of
from vedette.data.folder import class_name
from vedette.media.images import read_image
from vedette.utils.errors import VedetteError
from vedette.utils.files import exists

Words = str | Sequence[str]
_MOST_PHRASES, _MOST_EXAMPLES, _LONGEST_PHRASE = 100, 20, 200
_NUMBER = r"\s*(\d+\.?\d*)\s*"


@dataclass(frozen=True, eq=False)
class Example:
    image: np.ndarray  # (h, w, 3) uint8
    xyxy: np.ndarray  # (4,) the object in it


@dataclass
class Query:
    """One class, with the phrases that describe it and the examples that show it."""

    name: str
    phrases: list[str] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)


def listed(words: Words) -> list[str]:
    """Splits at commas, also the full-width ones of Chinese keyboards, and drops empty items."""
    text = words if isinstance(words, str) else ",".join(words)
    return [item.strip() for item in re.split(r"[,\uff0c\u3001]", text) if item.strip()]


def _example(written: str) -> tuple[str, Example]:
    if not (match := re.fullmatch(rf"([^=]+)=(.+):{','.join([_NUMBER] * 4)}", written)):
        raise VedetteError(
            f"--example takes CLASS=PICTURE:X1,Y1,X2,Y2, such as plate=a.jpg:20,80,60,190, not {written!r}."
        )
    if not exists(file := Path(match[2])):
        raise VedetteError(f"The example's picture {file} does not exist.")
    image, xyxy = read_image(file), np.array(match.groups()[2:], float)
    width, height = size_of(image)
    if (xyxy[2:] - xyxy[:2] < 2).any() or (boxes.clip(xyxy, width, height) != xyxy).any():
        raise VedetteError(
            f"In --example {written}, give the box's top-left and bottom-right corners, "
            f"in pixels of that {width}x{height} picture."
        )
    return class_name(match[1]), Example(image, xyxy)


def parse_queries(find: Words | None, examples: Words = ()) -> list[Query]:
    """Each item of `find` is a word, `word|other phrase`, or `class=phrase|other phrase`."""
    queries: dict[str, Query] = {}
    for item in listed(find or ""):
        name, named, rest = item.partition("=")
        phrases = [class_name(one) for one in (rest if named else name).split("|") if one.strip()]
        if not (phrases and name.strip()) or max(map(len, phrases)) > _LONGEST_PHRASE:
            raise VedetteError(f"--find takes short phrases, such as person,truck=truck|lorry, not {item!r}.")
        name = class_name(name) if named else phrases[0]
        query = queries.setdefault(name, Query(name))
        query.phrases = list(dict.fromkeys(query.phrases + phrases))
    asked = [phrase.casefold() for query in queries.values() for phrase in query.phrases]
    examples = [examples] if isinstance(examples, str) else examples
    if len(asked) > _MOST_PHRASES or len(examples) > _MOST_EXAMPLES:
        raise VedetteError(f"Give at most {_MOST_PHRASES} phrases and {_MOST_EXAMPLES} examples.")
    if repeated := next((phrase for phrase in asked if asked.count(phrase) > 1), None):
        raise VedetteError(f"--find has {repeated!r} twice. A phrase can describe only one class.")
    for name, example in map(_example, examples):
        queries.setdefault(name, Query(name)).examples.append(example)
    if not queries:
        raise VedetteError("--find needs at least one word, such as --find person,car.")
    return list(queries.values())
