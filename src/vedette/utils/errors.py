"""The one exception that means a user's mistake."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class VedetteError(Exception):
    """Something the user can put right. The message names the cause and, where there is one, the cure."""


class Conflict(VedetteError):
    """A change that would overwrite someone else's."""


class Unreadable(VedetteError):
    """A fault of one file, for which a reader of many files leaves out only that one."""

    def __init__(self, source: Path | bytes, reason: str) -> None:
        super().__init__(f"{source if isinstance(source, Path) else 'An embedded image'}: {reason}")
        self.source, self.reason = source, reason


def unknown(kind: str, word: str, choices: Iterable[str]) -> VedetteError:
    """The error for a word that is not among `choices`, naming the nearest."""
    choices = list(choices)
    nearest = get_close_matches(word, choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return VedetteError(f"Unknown {kind} {word!r}.{hint} Choose from: {', '.join(choices)}.")
