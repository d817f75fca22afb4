"""Copying a data set's pictures for the writers."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from vedette.data.dataset import Dataset, Sample
from vedette.utils.files import claim
from vedette.utils.text import legible


def _listable(stem: str) -> str:
    """With percent escapes for what a label file or a list could not name a picture by."""
    return "".join(
        one if one == legible(one) and one not in "\\\n\u2028\u2029" else quote(os.fsencode(one))
        for one in stem
    )


def copy_images(dataset: Dataset, out: Path, by_split: bool = True) -> Iterator[tuple[str, Sample, Path]]:
    """Copies each picture byte for byte, under a stem of its own, and yields its split, sample and copy."""
    taken: dict[Path, set[str]] = {}
    for split, samples in dataset.splits.items():
        folder = out / split if by_split else out
        folder.mkdir(parents=True, exist_ok=True)
        for sample in samples:
            copy = (
                folder
                / f"{claim(_listable(sample.path.stem), taken.setdefault(folder, set()))}{sample.path.suffix}"
            )
            if sample.embedded:
                copy.write_bytes(sample.embedded)
            else:
                shutil.copyfile(sample.path, copy)
            yield split, sample, copy
