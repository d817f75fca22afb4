"""What differs between detection and segmentation. A new task is a file like theirs, and a name here."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from vedette.utils.errors import unknown

if TYPE_CHECKING:  # the command line reads this file before it needs NumPy
    import numpy as np

    from vedette.core.letterbox import Size
    from vedette.data.dataset import Sample
    from vedette.data.transforms import Transform
    from vedette.media.canvas import YuvCanvas
    from vedette.media.picture import Picture
    from vedette.metrics.evaluation import Evaluation
    from vedette.runtime.model import Model
    from vedette.tasks.scoring import Scorer
    from vedette.utils.text import Table

TASKS = ("detect", "segment")


class Task(Protocol):
    """What a task's file defines. `found` is its model's prediction, and images are RGB."""

    DENSE: bool  # whether it labels every pixel
    OUTPUT: str  # what a model gives, in a word
    UNIT: str  # what its scores count, and that count's key
    HEADLINES: dict[str, str]  # each score's key and title; the first picks the best weights
    COMPARED: tuple[str, ...]  # the scores in a comparison's table
    COMPARED_ALTERED: tuple[str, ...]  # and those under simulated conditions
    CONDITIONS: dict[str, Transform]  # what `eval --robustness` simulates
    CAPTIONS: dict[str, str]  # for the report
    DEFAULT_NETWORK: str
    SMALLEST_WINDOW: int  # pixels along a side of a training crop
    UNLISTED_CLASSES: tuple[str, ...]  # the names before a model's own in a classes.txt

    def pixels_needed(self, samples: Sequence[Sample], native: float) -> float:
        """The input's area at which the labels can be learned, for pictures of `native` pixels."""

    def pixels_for_tiny(self, samples: Sequence[Sample], native: float) -> float:
        """A larger area that pays for its time because most objects are tiny, or 0."""

    def evaluate(self, scorer: Scorer, model: Model, max_detections: int) -> Evaluation: ...

    def class_table(self, summary: Mapping[str, Any]) -> Table: ...

    def draw_labels(self, image: np.ndarray, sample: Sample, classes: Sequence[str]) -> None:
        """On a preview of the sample, in place."""

    def draw_errors(self, image: np.ndarray, sample: Sample, found: Any) -> None:
        """Likewise, the prediction against the labels."""

    def annotated(self, picture: Picture, found: Any) -> np.ndarray: ...

    def annotated_frame(self, picture: Picture, found: Any) -> YuvCanvas: ...

    def label_file(self, image: Path) -> Path: ...

    def encode_labels(self, image: Path, size: Size, found: Any) -> bytes:
        """A prediction as the content of a label file, marked as model-labelled where the format allows."""


def task_named(name: str) -> Task:
    if name not in TASKS:
        raise unknown("task", name, TASKS)
    task: Any = import_module(f"vedette.tasks.{name}")
    return task


def main_score(task: str) -> str:
    return next(iter(task_named(task).HEADLINES))
