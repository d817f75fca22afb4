"""Reading a data set for a verb that goes on to use it."""

from vedette.core.card import Card
from vedette.core.errors import VedetteError
from vedette.core.files import PathLike
from vedette.core.progress import say
from vedette.data.dataset import Dataset
from vedette.data.read import read_dataset

_SHOWN = 10


def read_and_tell(data: PathLike) -> Dataset:
    """Reads a data set and says what was wrong with it, so that nothing is left out in silence."""
    dataset = read_dataset(data)
    for problem in dataset.problems[:_SHOWN]:
        say(f"Problem: {problem.file}: {problem.message}")
    if len(dataset.problems) > _SHOWN:
        say(f"There are {len(dataset.problems) - _SHOWN} more problems; `vedette check` lists them all.")
    return dataset


def require_shared_class(card: Card, dataset: Dataset) -> None:
    if not set(dataset.classes) & set(card.classes):
        raise VedetteError(
            f"The model finds {', '.join(card.classes)}, but {dataset.root} labels "
            f"{', '.join(dataset.classes) or 'nothing'}. Classes are matched by name."
        )
