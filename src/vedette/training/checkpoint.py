"""last.safetensors: the latest weights, the optimiser's state and the run's progress."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor

from vedette.core.card import Card
from vedette.nets.weights import read_tensors, write_tensors
from vedette.training.trainer import Trainer
from vedette.utils.errors import VedetteError

FORMAT = 1


@dataclass
class RunState:
    """How far a run has come."""

    step: int = 0
    done: float = 0.0  # the share of the schedule
    seconds: float = 0.0
    best: float | None = None  # on the validation set, by the setting `best_by`
    validated: int = -1  # the step of the last validation
    history: list[dict[str, Any]] = field(default_factory=list)  # rows of `epoch`, and `losses` or `scores`


def write_checkpoint(path: Path, trainer: Trainer, run_state: RunState) -> None:
    write_tensors(
        path, trainer.state(), trainer.card, standing=json.dumps({"format": FORMAT, **asdict(run_state)})
    )


def read_checkpoint(path: Path) -> tuple[dict[str, Tensor], Card, RunState]:
    tensors, card, notes = read_tensors(path)
    fields = json.loads(notes.get("standing", "{}"))
    if fields.pop("format", None) != FORMAT:
        raise VedetteError(
            f"{path} is not a checkpoint that this Vedette can resume. Is it from a newer one?"
        )
    return tensors, card, RunState(**fields)
