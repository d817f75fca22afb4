"""`convert`: a copy of a data set in another label format."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from vedette.data.formats import WRITERS
from vedette.data.load import load_dataset
from vedette.utils import files
from vedette.utils.errors import unknown
from vedette.utils.files import PathLike
from vedette.utils.progress import say


def convert(data: PathLike, *, to: str, out: PathLike) -> dict[str, Any]:
    """Writes the images, labels and splits of `data` to the new or empty folder `out`."""
    folder = Path(out)
    if to not in WRITERS:
        raise unknown("format", to, WRITERS)
    files.require_empty(folder, "convert")
    dataset = load_dataset(data, "segment" if to == "masks" else "detect")
    files.require_outside(folder, dataset.root)
    if to != "coco" and (crowds := sum(sample.crowd.sum() for sample in dataset.samples)):
        say(f"Only COCO has crowd regions, so {crowds} of them become ordinary boxes.")

    with files.job(folder, "convert", f"Another command is writing to {folder}.") as journal:
        files.start_again(journal)
        # Hidden until it is whole, so that a conversion cut short is not mistaken for a smaller set.
        with files.staged(folder) as scratch:
            WRITERS[to](dataset, scratch)
    return {
        "out": str(folder),
        "format": to,
        "splits": {split: len(samples) for split, samples in dataset.splits.items()},
        "problems": [asdict(problem) for problem in dataset.problems],
    }
