"""Adaptive anchors: k-means on the sizes of the training boxes."""

import numpy as np

_POINTS = 6000
_ROUNDS = 40


def fit_anchors(sides: np.ndarray, count: int, zoom: float) -> tuple[tuple[float, float], ...]:
    """`count` widths and heights, smallest first, for (n, 2) box sides that training scales by e^±`zoom`.

    Distances are between logarithms, since anchors match by ratio. The zoom also spreads the anchors of a set
    whose boxes are few or all alike.
    """
    random = np.random.default_rng(0)
    points = np.log(random.choice(sides.clip(min=2), _POINTS)) + random.uniform(-zoom, zoom, (_POINTS, 1))
    by_area = points[points.sum(axis=1).argsort()]
    centres = np.array([part.mean(axis=0) for part in np.array_split(by_area, count)])
    for _ in range(_ROUNDS):
        nearest = ((points[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
        for index in np.unique(nearest):
            centres[index] = points[nearest == index].mean(axis=0)
    return tuple(map(tuple, np.exp(centres[centres.sum(axis=1).argsort()]).round(1).tolist()))
