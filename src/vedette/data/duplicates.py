"""Finding near-duplicate pictures, such as neighbouring frames of a video."""

from collections.abc import Iterator

import cv2
import numpy as np

THUMBNAIL = (64, 64)
NEAR = 0.9  # the similarity above which two pictures count as the same view
_BIN, _ROUNDS = 1024, 10


def fingerprint(image: np.ndarray) -> np.ndarray:
    """A unit vector of coarse edges; the dot product of two is their pictures' similarity.

    Edges ignore exposure, and signed roots keep one strong horizon from making all seascapes alike.
    """
    grey = cv2.resize(image.mean(axis=2, dtype=np.float32), (13, 13), interpolation=cv2.INTER_AREA)
    edges = np.concatenate([np.diff(grey, axis=0).ravel(), np.diff(grey, axis=1).ravel()])
    edges = np.sign(edges) * (np.sqrt(np.abs(edges) + 1) - 1)
    edges = np.append(edges, 0.1)  # so that blank pictures resemble each other
    return (edges / np.linalg.norm(edges)).astype(np.float32)


def _bins(prints: np.ndarray) -> Iterator[np.ndarray]:
    """Sets of indices to compare all with all. In a small set that is the whole of it.

    A large one is halved along random directions, again and again, so that time grows with its size and not
    its square. Two pictures that are only just near then share a bin about 99 times in 100.
    """
    if len(prints) <= _BIN * _ROUNDS:
        yield np.arange(len(prints))
        return
    random, depth = np.random.default_rng(0), int(np.ceil(np.log2(len(prints) / _BIN)))
    for _ in range(_ROUNDS):
        bins = [np.arange(len(prints))]
        for along in random.standard_normal((depth, prints.shape[1]), np.float32) @ prints.T:
            bins = [
                half for one in bins for half in np.array_split(one[along[one].argsort(kind="stable")], 2)
            ]
        yield from bins


def twins(a: np.ndarray, b: np.ndarray) -> dict[int, int]:
    """For each fingerprint of `a` that has a near-duplicate in `b`, the index of the nearest."""
    best, nearest = np.full(len(a), NEAR, np.float32), np.full(len(a), -1)
    for members in _bins(np.concatenate([a, b])):
        ours, theirs = members[members < len(a)], members[members >= len(a)] - len(a)
        if len(ours) and len(theirs):
            similarities = a[ours] @ b[theirs].T
            closer = (top := similarities.max(axis=1)) > best[ours]
            best[ours[closer]], nearest[ours[closer]] = (
                top[closer],
                theirs[similarities.argmax(axis=1)[closer]],
            )
    return {index: twin for index, twin in enumerate(nearest.tolist()) if twin >= 0}


def groups(fingerprints: np.ndarray) -> list[np.ndarray]:
    """Indices, grouped so that near-duplicates are together."""
    parent = np.arange(len(fingerprints))

    def roots(indices: np.ndarray) -> np.ndarray:
        found = parent[indices]
        while (found != (above := parent[found])).any():
            found = above
        parent[indices] = found
        return found

    for members in _bins(fingerprints):
        prints = fingerprints[members]
        for start in range(0, len(members), _BIN):
            own = roots(members)
            near = (prints[start : start + _BIN] @ prints.T > NEAR) & (own[start : start + _BIN, None] != own)
            for row in np.flatnonzero(near.any(axis=1)):
                joined = roots(np.append(members[near[row]], members[start + row]))
                parent[joined] = joined.min()
    group = roots(np.arange(len(parent)))
    order = group.argsort(kind="stable")
    return np.split(order, np.flatnonzero(np.diff(group[order])) + 1)
