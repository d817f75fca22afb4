"""Holding out a validation set, and finding leaks in one that was given."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import batched, groupby

import numpy as np

from vedette.data import duplicates
from vedette.data.dataset import Dataset, Sample

VAL_SHARE = 0.2
# A model's card names the version that split its data. Version 1 could leave a class out of `val`, and
# version 2 did not tell confirmed pictures from model-labelled ones.
SPLIT_VERSION = 3
FEWEST_CONFIRMED = 5  # pictures from which a mixed set is validated on its confirmed ones alone
_NEIGHBOURS = 2  # the frames on each side of a confirmed `val` picture that are too like it to train on
Group = list[Sample]  # pictures that stay on one side


def _fingerprints(samples: list[Sample]) -> np.ndarray:
    return np.stack([sample.fingerprint for sample in samples])


def frame_order(path: object) -> list[str]:
    """A sort key that puts frame 9 before frame 10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]


def _in_frame_order(sample: Sample) -> list[str]:
    return frame_order(sample.path)


def _draw(group: Group) -> bytes:
    return sha256(ascii(group[0].path.stem).encode()).digest()


def _choose(groups: list[Group], samples: list[Sample], wanted: int) -> set[Sample]:
    """Whole groups, up to about `wanted` samples, leaving every class something to train on.

    They are taken in the order of a hash of their names, so adding data moves few images across.
    """
    left = Counter(index for sample in samples for index in sample.class_ids.tolist())
    val: set[Sample] = set()
    for group in sorted(groups, key=_draw):
        taken = Counter(index for sample in group for index in sample.class_ids.tolist())
        fits = len(val) + len(group) <= (1.5 * wanted if val else len(samples) / 2)
        useful = taken or len(val) + len(group) < wanted or any(len(s.class_ids) for s in val)
        if len(val) < wanted and fits and useful and all(count < left[i] for i, count in taken.items()):
            val.update(group)
            left -= taken
    return val


def _labels(samples: Iterable[Sample]) -> Counter[int]:
    return Counter(index for sample in samples for index in sample.class_ids[~sample.crowd].tolist())


def _cover(groups: list[Group], val: set[Sample], wanted: int) -> set[Sample]:
    """Moves groups so that each class is trained on and, if another group holds it too, is in `val`."""
    groups = sorted(groups, key=_draw)
    labels = [_labels(group) for group in groups]
    total = _labels(sample for group in groups for sample in group)
    held = {number for number, group in enumerate(groups) if group[0] in val}
    first, scored = set(held), _labels(val)

    def flip(number: int) -> None:
        (scored.subtract if number in held else scored.update)(labels[number])
        held.symmetric_difference_update({number})

    def trains_all(number: int) -> bool:
        return all(scored[index] + count < total[index] for index, count in labels[number].items())

    def is_spare(number: int) -> bool:
        return all(scored[index] > count for index, count in labels[number].items())

    rarest_first = sorted(total, key=lambda index: (total[index], index))
    for index in rarest_first:
        if scored[index] == total[index]:
            flip(max(sorted(held), key=lambda number: labels[number][index]))
    for index in (index for index in rarest_first if not scored[index]):
        if options := [number for number, one in enumerate(labels) if one[index] and trains_all(number)]:
            # Training keeps most of the class's labels, and `val` stays small, where there is a choice.
            flip(min(options, key=lambda n: (2 * labels[n][index] > total[index], len(groups[n]) > wanted)))
    size = sum(len(groups[number]) for number in held)
    for number in sorted(held & first, reverse=True):  # makes room for what was added
        if size - len(groups[number]) >= len(val) and is_spare(number):
            flip(number)
            size -= len(groups[number])
    return {sample for number in held for sample in groups[number]} or val


def _stretches(ordered: list[Sample], val: set[Sample], length: int) -> list[Group]:
    """Runs of up to `length` consecutive frames that show the same classes and lie on one side."""
    runs = groupby(ordered, lambda sample: (set(_labels([sample])), sample in val))
    return [list(stretch) for _, run in runs for stretch in batched(run, length, strict=False)]


def _hold_out(samples: list[Sample], share: float, cover: bool) -> set[Sample]:
    """About `share` of them, with near-duplicates on one side. With `cover`, of every class."""
    ordered = sorted(samples, key=_in_frame_order)
    wanted = max(1, round(len(samples) * share))
    prints = _fingerprints(ordered)
    groups = [[ordered[index] for index in group] for group in duplicates.groups(prints)]
    val = _choose(groups, samples, wanted)
    if len(val) < wanted / 2 and len(samples) > 1:
        # One view throughout, as from a fixed camera. Its last stretch leaks less than scattered frames,
        # and the cut goes where the picture changes most.
        cuts = range(max(1, len(samples) - wanted * 3 // 2), len(samples) - wanted * 2 // 3)
        cut = min(cuts, key=lambda cut: float(prints[cut - 1] @ prints[cut]))
        val = set(ordered[cut:])
        groups = _stretches(ordered, val, max(1, wanted // 4))
    return _cover(groups, val, wanted) if cover else val


def last_stretches(recordings: list[list[Group]], share: float) -> set[Sample]:
    """About `share` of the groups, from the end of each recording, with swaps to cover every class."""
    groups = [group for recording in recordings for group in recording]
    late = [group for one in recordings for group in one[len(one) - round(share * len(one)) :]]
    val = {sample for group in late or groups[1:][-1:] for sample in group}
    return _cover(groups, val, len(val)) if val else val


def _confirmed_held_out(samples: list[Sample], share: float) -> dict[str, list[Sample]]:
    """Validates on confirmed pictures alone. Model-labelled neighbours of those are set aside as `test`."""
    val = _hold_out([sample for sample in samples if not sample.model_labelled], share, cover=True)
    ordered = sorted(samples, key=_in_frame_order)
    near = {
        other
        for index, sample in enumerate(ordered)
        if sample in val
        for other in ordered[max(index - _NEIGHBOURS, 0) : index + _NEIGHBOURS + 1]
        if other.model_labelled
    }
    train = [sample for sample in samples if sample not in val and sample not in near]
    return {
        "train": train,
        "val": [one for one in samples if one in val],
        "test": sorted(near, key=_in_frame_order),
    }


def held_out(
    splits: dict[str, list[Sample]], val_share: float, test_share: float, version: int
) -> dict[str, list[Sample]]:
    """The splits with a `val` taken from `train`, and a `test` too if one is wanted and missing."""
    train, test = splits["train"], splits["test"]
    confirmed = sum(not sample.model_labelled for sample in train)
    if version > 2 and FEWEST_CONFIRMED <= confirmed < len(train) and not (test or test_share):
        return _confirmed_held_out(train, val_share)
    if test_share and not test:
        chosen = _hold_out(train, test_share, cover=False)
        train, test = [one for one in train if one not in chosen], [one for one in train if one in chosen]
        val_share /= 1 - test_share
    chosen = _hold_out(train, val_share, cover=version > 1)
    train, val = [one for one in train if one not in chosen], [one for one in train if one in chosen]
    return {"train": train, "val": val, "test": test}


def leaks(dataset: Dataset) -> Iterator[tuple[str, Sample, Sample]]:
    """Each held-out picture that has a near-duplicate in `train`: its split, itself and that twin."""
    train = dataset.splits.get("train")
    for split, samples in dataset.splits.items():
        if train and split != "train":
            for index, twin in duplicates.twins(_fingerprints(samples), _fingerprints(train)).items():
                yield split, samples[index], train[twin]
