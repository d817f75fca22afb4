"""Copying a data set's pictures for the writers."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from vedette.core.files import claim
from vedette.data.dataset import Dataset, Sample


def copy_images(dataset: Dataset, out: Path, by_split: bool = True) -> Iterator[tuple[str, Sample, Path]]:
    """Copies each picture byte for byte, under a stem of its own, and yields its split, sample and copy."""
    taken: dict[Path, set[str]] = {}
    for split, samples in dataset.splits.items():
        folder = out / split if by_split else out
        folder.mkdir(parents=True, exist_ok=True)
        for sample in samples:
            copy = folder / f"{claim(sample.path.stem, taken.setdefault(folder, set()))}{sample.path.suffix}"
            if sample.embedded:
                copy.write_bytes(sample.embedded)
            else:
                shutil.copyfile(sample.path, copy)
            yield split, sample, copy
