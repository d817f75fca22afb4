"""Dataset and Sample: labelled pictures, independent of the format they were read from."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from hashlib import sha256
from pathlib import Path

import numpy as np

from vedette.core.letterbox import Size
from vedette.core.masks import histogram
from vedette.media.mask_images import decode_mask, encode_mask
from vedette.utils.errors import VedetteError

SPLITS = ("train", "val", "test")
_ADDED_SHARE, _MOST_REPEATS = 0.15, 10


@dataclass(frozen=True)
class Problem:
    file: str  # relative to the data set's folder
    message: str


@dataclass(frozen=True, eq=False)
class Mask:
    """A picture's class values, kept compressed."""

    png: bytes
    pixels: np.ndarray  # (256,) how many have each value

    @classmethod
    def of(cls, values: np.ndarray) -> Mask:
        return cls(encode_mask(values), histogram(values))

    def read(self) -> np.ndarray:
        return decode_mask(self.png)


@dataclass(frozen=True, eq=False)
class Sample:
    """One picture and its labels. Where it has a mask, its boxes are those of the mask's regions."""

    path: Path  # for an embedded picture, the name it would have
    size: Size  # as displayed
    xyxy: np.ndarray  # (n, 4) float64 pixels
    class_ids: np.ndarray  # (n,) indices into the data set's classes
    crowd: np.ndarray  # (n,) bool: a region of many objects, neither to be found nor held against a model
    areas: np.ndarray  # (n,) square pixels, which decide small, medium or large
    fingerprint: np.ndarray  # see `duplicates`
    embedded: bytes | None = None
    coco_id: int | str | None = None
    mask: Mask | None = None
    grey: bool = False
    labelled_by: str = ""  # the model whose labels it has, until a person confirms them

    @property
    def model_labelled(self) -> bool:
        return bool(self.labelled_by)

    @property
    def source(self) -> Path | bytes:
        return self.embedded or self.path


@dataclass(frozen=True)
class Dataset:
    root: Path
    format: str
    classes: tuple[str, ...]
    splits: dict[str, list[Sample]]  # none is empty
    problems: list[Problem]
    own_split: bool  # whether the set brought its own `val`
    coco_categories: dict[str, dict[str, int]] = field(default_factory=dict)  # split, class name, its id
    task: str = "detect"
    background: str = "background"  # the name of value 0 in masks
    added: int = 0  # how many training pictures came from other sets
    split_version: int | None = None  # of the method that held out `val`

    @property
    def samples(self) -> list[Sample]:
        return [sample for samples in self.splits.values() for sample in samples]

    def split(self, name: str) -> list[Sample]:
        """The samples of one split, or of `all`."""
        if name == "all":
            return self.samples
        if name not in self.splits:
            sizes = ", ".join(f"{split} ({len(samples)})" for split, samples in self.splits.items())
            raise VedetteError(f"{self.root} has no {name!r} images. It has: {sizes}.")
        return self.splits[name]

    def renumbered(self, classes: tuple[str, ...]) -> Dataset:
        """The same data under another order of classes, which must include all of its own."""
        ids = np.array([classes.index(name) for name in self.classes], int)
        if (ids == np.arange(len(ids))).all():
            return replace(self, classes=classes)
        values = np.arange(256, dtype=np.uint8)
        if self.task == "segment":
            values[1 : 1 + len(ids)] = ids + 1

        @cache  # a picture that is listed twice stays one
        def renumber(sample: Sample) -> Sample:
            mask = sample.mask and Mask.of(values[sample.mask.read()])
            return replace(sample, class_ids=ids[sample.class_ids], mask=mask)

        splits = {split: list(map(renumber, samples)) for split, samples in self.splits.items()}
        return replace(self, classes=classes, splits=splits)

    def joined(self, others: Sequence[Dataset]) -> Dataset:
        """Adds the other sets' pictures to `train`. A small set is repeated, so that it has an effect."""
        classes = tuple(dict.fromkeys(name for one in (self, *others) for name in one.classes))
        whole = self.renumbered(classes)
        added = [
            sample
            for other in others
            for sample in other.renumbered(classes).split("train" if other.own_split else "all")
        ]
        repeats = min(_MOST_REPEATS, math.ceil(_ADDED_SHARE * len(whole.split("train")) / len(added)))
        return replace(
            whole, splits=whole.splits | {"train": whole.split("train") + added * repeats}, added=len(added)
        )

    def digest(self, split: str = "train") -> str:
        """Returns a hash of a split's file names and labels. It does not depend on the folder's path."""
        rows = [
            (s.path.name, s.size, s.xyxy.round(2).tolist(), [self.classes[i] for i in s.class_ids])
            + ((s.areas.tolist(),) if s.mask else ())
            for s in self.split(split)
        ]
        return sha256(ascii(rows).encode()).hexdigest()[:16]

    def counts(self, split: str = "all") -> dict[str, int]:
        """Boxes per class, or for segmentation pixels."""
        if self.task == "segment":
            pixels = np.sum([sample.mask.pixels for sample in self.split(split) if sample.mask], axis=0)
            return dict(zip(self.classes, pixels[1:].tolist(), strict=False))
        seen = Counter(index for sample in self.split(split) for index in sample.class_ids.tolist())
        return {name: seen[index] for index, name in enumerate(self.classes)}


def classes_in(samples: Sequence[Sample]) -> set[int]:
    """Returns the ids of the classes that have labels, not counting crowd regions."""
    return {index for sample in samples for index in sample.class_ids[~sample.crowd].tolist()}


def evenly_spaced(samples: Sequence[Sample], count: int) -> list[Sample]:
    """Returns at most `count` evenly spaced samples, with swaps so that no class is left out."""
    count = min(count, len(samples))
    chosen = [samples[index * len(samples) // count] for index in range(count)]
    seen = Counter(index for sample in chosen for index in classes_in([sample]))
    for sample in samples:
        if any(not seen[index] for index in classes_in([sample])):
            for place in reversed(range(count)):
                if all(seen[index] > 1 for index in classes_in([chosen[place]])):
                    seen.subtract(classes_in([chosen[place]]))
                    seen.update(classes_in([sample]))
                    chosen[place] = sample
                    break
    return chosen
