"""A picture of each mistake, and the page that shows them."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from vedette.media.draw import annotate
from vedette.media.images import data_url, encode_image
from vedette.media.video import read_frames, read_layout
from vedette.watching.replay.recording import Seen
from vedette.watching.replay.scoring import Score
from vedette.watching.rules.base import Rule

MOST = 60  # pictures for each camera
_SIZE = (640, 640)


def listed(scores: Mapping[str, Score]) -> list[dict[str, Any]]:
    """In order of time. A missed incident is shown at its middle."""
    rows = [
        {"rule": rule, "mistake": mistake, "time": round(time, 2)}
        for rule, score in scores.items()
        for mistake, times in (
            ("missed", [(one.start + one.end) / 2 for one in score.missed]),
            ("false", [one.time for one in score.false]),
        )
        for time in times
    ]
    return sorted(rows, key=lambda row: row["time"])


def pictured(
    file: Path, seen: Sequence[Seen], rules: Mapping[str, Rule], confidence: float, rows: list[dict[str, Any]]
) -> Iterator[dict[str, Any]]:
    """The first rows, each with a `url` of its frame. A miss also shows the boxes below the threshold."""
    times = [one.time for one in seen]
    moments = [(row, seen[min(bisect_left(times, row["time"] - 0.01), len(seen) - 1)]) for row in rows[:MOST]]
    for frame in read_frames(file, read_layout(file), (one.index for _, one in moments)):
        for row, one in (pair for pair in moments if pair[1].index == frame.index):
            image, rule = frame.picture.fit(_SIZE).copy(), rules[row["rule"]]
            found = one.found[
                one.found.scores > rule.threshold(confidence) / (1 + (row["mistake"] == "missed"))
            ]
            if rule.shape:
                outline = (np.array(rule.shape) * image.shape[1::-1]).round().astype(np.int32)
                cv2.polylines(image, [outline], True, (255, 255, 255), 2, cv2.LINE_AA)
            annotate(image, replace(found, xyxy=found.xyxy * image.shape[1] / one.size[0]))
            yield row | {"url": data_url("jpeg", encode_image(image, quality=80))}
