"""What tamper detection has learned of a camera, and the file that keeps it over a restart."""

import base64
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from vedette.utils.errors import VedetteError
from vedette.utils.progress import say
from vedette.utils.versioned import read_versioned, write_versioned
from vedette.watching.cameras.tamper_view import Background
from vedette.watching.cameras.tamper_visibility import Baseline

_FORMAT = 1
_SHAPES = {"detail": (2, 3, 120), "band": (96, 160), "edges": (96, 160), "usual": (6, 10)}


def _packed(part: Baseline | Background | None) -> dict[str, Any] | None:
    if part is None:
        return None
    return {
        name: base64.b64encode(value.astype("<f2").tobytes()).decode() if name in _SHAPES else value
        for name, value in vars(part).items()
    }


def _unpacked(fields: dict[str, Any]) -> dict[str, Any]:
    def unpack(name: str, value: Any) -> Any:
        if name in _SHAPES:
            value = np.frombuffer(base64.b64decode(value), "<f2").reshape(_SHAPES[name]).astype(np.float32)
        if not np.all(np.abs(value) < (1e12 if name == "age" else 256)) or (name == "age" and value < 0):
            raise ValueError(name)
        return value

    return {name: unpack(name, value) for name, value in fields.items()}


@dataclass
class Memory:
    baseline: Baseline | None = None
    background: Background | None = None
    faulty: bool = False  # whether the last picture was black, covered, dark or veiled

    @classmethod
    def load(cls, file: Path) -> Self:
        """A file that is missing or of no use gives an empty memory, the latter with a warning."""
        try:
            with read_versioned(file, _FORMAT, "") as fields:
                baseline, background = fields.get("baseline"), fields.get("background")
                return cls(
                    None if baseline is None else Baseline(**_unpacked(baseline)),
                    None if background is None else Background(**_unpacked(background)),
                    bool(fields.get("faulty")),
                )
        except (VedetteError, OSError) as error:
            say(f"Warning: {str(error).strip()} The camera's present view is taken as its normal one.")
            return cls()

    def save(self, file: Path) -> None:
        write_versioned(
            file,
            _FORMAT,
            baseline=_packed(self.baseline),
            background=_packed(self.background),
            faulty=self.faulty,
        )
