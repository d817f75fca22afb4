"""Telling near-duplicate pictures, such as neighbouring frames of a video."""

from collections.abc import Iterator

import cv2
import numpy as np

THUMBNAIL = (64, 64)
NEAR = 0.9  # the similarity above which two pictures count as the same view
_BLOCK = 512


def fingerprint(image: np.ndarray) -> np.ndarray:
    """A unit vector of coarse edges; the dot product of two is their pictures' similarity.

    Edges ignore exposure, and signed roots keep one strong horizon from making all seascapes alike.
    """
    grey = cv2.resize(image.mean(axis=2, dtype=np.float32), (13, 13), interpolation=cv2.INTER_AREA)
    edges = np.concatenate([np.diff(grey, axis=0).ravel(), np.diff(grey, axis=1).ravel()])
    edges = np.sign(edges) * (np.sqrt(np.abs(edges) + 1) - 1)
    edges = np.append(edges, 0.1)  # so that blank pictures resemble each other
    return (edges / np.linalg.norm(edges)).astype(np.float32)


def _similarities(a: np.ndarray, b: np.ndarray) -> Iterator[np.ndarray]:
    """For each row of `a`, its similarity to every row of `b`, in bounded memory."""
    for start in range(0, len(a), _BLOCK):
        yield from a[start : start + _BLOCK] @ b.T


def twins(a: np.ndarray, b: np.ndarray) -> dict[int, int]:
    """For each fingerprint of `a` that has a near-duplicate in `b`, the index of the nearest."""
    return {index: int(row.argmax()) for index, row in enumerate(_similarities(a, b)) if row.max() > NEAR}


def groups(fingerprints: np.ndarray) -> list[np.ndarray]:
    """Indices, grouped so that any two near-duplicates are together."""
    group = np.arange(len(fingerprints))
    for row in _similarities(fingerprints, fingerprints):
        near = group[row > NEAR]
        if len(near) > 1 and near.min() != near.max():
            group[np.isin(group, near)] = near.min()
    order = group.argsort(kind="stable")
    return np.split(order, np.flatnonzero(np.diff(group[order])) + 1)
