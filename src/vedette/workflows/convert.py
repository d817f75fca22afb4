"""`convert`: a copy of a data set in another label format."""

import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from vedette.core.errors import unknown
from vedette.core.files import PathLike, require_empty, require_outside
from vedette.core.progress import say
from vedette.data.formats import WRITERS
from vedette.workflows.reading import read_and_tell


def convert(data: PathLike, *, to: str, out: PathLike) -> dict[str, Any]:
    """Writes the images, labels and splits of `data` to the new or empty folder `out`."""
    folder = Path(out)
    if to not in WRITERS:
        raise unknown("format", to, WRITERS)
    require_empty(folder)
    dataset = read_and_tell(data, "segment" if to == "masks" else "detect")
    require_outside(folder, dataset.root)
    if to != "coco" and (crowds := sum(sample.crowd.sum() for sample in dataset.samples)):
        say(f"Only COCO has crowd regions, so {crowds} of them become ordinary boxes.")

    folder.mkdir(parents=True, exist_ok=True)
    # A hidden folder first, so that a conversion cut short is not mistaken for a smaller set.
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
        WRITERS[to](dataset, Path(scratch))
        for part in Path(scratch).iterdir():
            part.rename(folder / part.name)
    return {
        "out": str(folder),
        "format": to,
        "splits": {split: len(samples) for split, samples in dataset.splits.items()},
        "problems": [asdict(problem) for problem in dataset.problems],
    }
