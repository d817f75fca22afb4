"""Simulated two-way traffic, as a flawed detector would report it, with the true count of crossings."""

from collections import Counter

import numpy as np

from vedette.core.boxes import area, intersection
from vedette.core.detections import Detections
from vedette.watching.rules.crossing import Crossing
from vedette.watching.rules.engine import RuleEngine

SIZE, CLASSES = (1280, 720), ("ship", "ferry", "boat")


def _vessels(seconds, random):
    """Rows of class, start time, lane, velocity, width and height."""
    rows, time = [], 0.0
    while (time := time + random.exponential(4)) < seconds - 35:
        way, width = random.choice([-1, 1]), random.uniform(50, 160)
        lane = random.uniform(120, 330) + 270 * (way > 0)
        rows.append(
            (
                random.integers(3),
                time,
                lane,
                way * random.uniform(45, 140),
                width,
                width / random.uniform(2, 3.5),
            )
        )
    return np.array(rows)


def count(seconds, fps, seed):
    """The true and the counted crossings of a line down the middle, by class and direction.

    Each side of a box jitters by 4% of its size. 15% of boxes are missed and 10% have the wrong class. A
    vessel is hidden while a nearer one covers 60% of it, and for up to two seconds at a random place. There
    is a false box every two seconds, and a buoy that sways on the line.
    """
    random = np.random.default_rng(seed)
    kinds, starts, lanes, speeds, widths, heights = _vessels(seconds, random).T
    hidden_from = starts + random.uniform(0.1, 0.9, len(starts)) * SIZE[0] / abs(speeds)
    hidden_until = hidden_from + random.uniform(0, 2, len(starts))
    truth = Counter(
        (CLASSES[int(k)], "forward" if v > 0 else "backward") for k, v in zip(kinds, speeds, strict=True)
    )
    engine, counted = RuleEngine({"line": Crossing(crossing=[[0.5, 0], [0.5, 1]])}), Counter()
    for clock in np.arange(0, seconds, 1 / fps):
        x = np.where(speeds > 0, 0, SIZE[0]) + speeds * (clock - starts)
        here = (x > 0) & (x < SIZE[0])
        xyxy = np.stack([x - widths / 2, lanes - heights, x + widths / 2, lanes], axis=1)[here]
        covered = (intersection(xyxy[:, None], xyxy) > 0.6 * area(xyxy)[:, None]) & (
            xyxy[:, None, 3] < xyxy[:, 3]
        )
        shown = ~covered.any(axis=1) & ~((clock > hidden_from) & (clock < hidden_until))[here]
        extra = [np.array([615, 660, 665, 700]) + np.array([6, 0, 6, 0]) * np.sin(clock)]
        if random.random() < 0.5 / fps:
            extra.append(np.tile(random.uniform(0, SIZE), 2) + np.array([0, 0, *random.uniform(30, 120, 2)]))
        xyxy, ids = (
            np.vstack([xyxy[shown], *extra]),
            np.append(kinds[here][shown], [2] * len(extra)).astype(int),
        )
        xyxy += random.normal(0, 0.04, xyxy.shape) * np.tile(xyxy[:, 2:] - xyxy[:, :2], 2)
        ids = np.where(random.random(len(ids)) < 0.1, (ids + random.integers(1, 3, len(ids))) % 3, ids)
        found = Detections(xyxy, random.uniform(0.4, 1, len(ids)), ids, CLASSES)[
            random.random(len(ids)) > 0.15
        ]
        counted.update(
            (one.details["label"], one.details["direction"])
            for one in engine.follow(found, SIZE, clock).crossings
        )
    return truth, counted
