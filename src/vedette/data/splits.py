"""Holding out a validation set, and finding leaks in one that was given."""

import re
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256

import numpy as np

from vedette.data import duplicates
from vedette.data.dataset import Dataset, Sample

VAL_SHARE = 0.2


def _fingerprints(samples: list[Sample]) -> np.ndarray:
    return np.stack([sample.fingerprint for sample in samples])


def _in_frame_order(sample: Sample) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(sample.path))]


def _choose(groups: list[list[Sample]], samples: list[Sample], wanted: int) -> set[Sample]:
    """Whole groups, up to about `wanted` samples, leaving every class something to train on.

    They are taken in the order of a hash of their names, so adding data moves few images across.
    """
    left = Counter(index for sample in samples for index in sample.class_ids.tolist())
    val: set[Sample] = set()
    for group in sorted(groups, key=lambda group: sha256(ascii(group[0].path.stem).encode()).digest()):
        taken = Counter(index for sample in group for index in sample.class_ids.tolist())
        fits = len(val) + len(group) <= (1.5 * wanted if val else len(samples) / 2)
        useful = taken or len(val) + len(group) < wanted or any(len(s.class_ids) for s in val)
        if len(val) < wanted and fits and useful and all(count < left[i] for i, count in taken.items()):
            val.update(group)
            left -= taken
    return val


def hold_out(samples: list[Sample], share: float = VAL_SHARE) -> tuple[list[Sample], list[Sample]]:
    """What is left and what is held out, with near-duplicates on one side."""
    ordered = sorted(samples, key=_in_frame_order)
    wanted = max(1, round(len(samples) * share))
    prints = _fingerprints(ordered)
    groups = duplicates.groups(prints)
    val = _choose([[ordered[index] for index in group] for group in groups], samples, wanted)
    if len(val) < wanted / 2 and len(samples) > 1:
        # One view throughout, as from a fixed camera. Its last stretch leaks less than scattered frames,
        # and the cut goes where the picture changes most.
        cuts = range(max(1, len(samples) - wanted * 3 // 2), len(samples) - wanted * 2 // 3)
        cut = min(cuts, key=lambda cut: float(prints[cut - 1] @ prints[cut]))
        val = set(ordered[cut:])
    return [sample for sample in samples if sample not in val], [
        sample for sample in samples if sample in val
    ]


def leaks(dataset: Dataset) -> Iterator[tuple[str, Sample, Sample]]:
    """Each held-out picture that has a near-duplicate in `train`: its split, itself and that twin."""
    train = dataset.splits.get("train")
    for split, samples in dataset.splits.items():
        if train and split != "train":
            for index, twin in duplicates.twins(_fingerprints(samples), _fingerprints(train)).items():
                yield split, samples[index], train[twin]
