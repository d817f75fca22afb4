"""Frames to label from a video, without near-duplicates."""

import math
import os
from collections import deque
from collections.abc import Collection, Iterator
from pathlib import Path

import cv2
import numpy as np

from vedette.media.images import encode_image
from vedette.media.picture import Picture
from vedette.runtime.model import Model
from vedette.tasks import task_named
from vedette.utils import files
from vedette.utils.progress import progress

_THUMBNAIL = (160, 160)
_REMEMBERED = 200  # kept frames that a new one is held against
_CHANGED, FEWEST_CHANGED = 18, 12  # grey levels, and the thumbnail's pixels that must differ by as much


def thumbnail_of(picture: Picture) -> np.ndarray:
    """Without its mean brightness, so that a change of exposure is not a new view."""
    grey = cv2.GaussianBlur(picture.fit(_THUMBNAIL).mean(axis=2, dtype=np.float32), (0, 0), 0.7)
    return np.asarray((grey - grey.mean()).round(), np.int16)


def changed_pixels(a: np.ndarray, b: np.ndarray) -> int:
    """Between two thumbnails. On a fixed camera, one small object is all that tells two frames apart."""
    return int(np.count_nonzero(cv2.absdiff(a, b) > _CHANGED)) if a.shape == b.shape else max(a.size, b.size)


def _alike(a: np.ndarray, b: np.ndarray) -> bool:
    return changed_pixels(a, b) < FEWEST_CHANGED


def sampled(source: Path, gap: float) -> Iterator[tuple[int, Picture | None]]:
    """The number and picture of a frame every `gap` seconds. A near-duplicate's picture is None."""
    from vedette.media.video import read_video  # training imports this file, and needs no FFmpeg

    kept: deque[np.ndarray] = deque(maxlen=_REMEMBERED)
    due = 0.0
    with progress(source.name) as update:
        for frame in read_video(source):
            update(frame.index / max(frame.count, 1))
            if frame.time + 1e-6 < due:
                continue
            due = gap * (math.floor((frame.time + 1e-6) / gap) + 1) if gap else 0.0
            thumbnail = thumbnail_of(frame.picture)
            if new := not any(_alike(thumbnail, earlier) for earlier in reversed(kept)):
                kept.append(thumbnail)
            yield frame.index, frame.picture if new else None


def save_frame(file: Path, picture: Picture, model: Model | None, only: Collection[str] = ()) -> None:
    """Writes the picture and the model's labels, but keeps files that are there and may have been corrected.

    `only` limits a detector's labels to those classes.
    """
    if not os.path.lexists(file):
        files.write(file, encode_image(picture.rgb()))
    if not model:
        return
    task = task_named(model.card.task)
    if not os.path.lexists(path := task.label_file(file)):
        found = model.infer(picture, model.card.confidence, shared=False)
        if only:
            found = found.regions()[np.isin(found.regions().labels, list(only))]
        files.write(path, task.encode_labels(file, picture.size, found))
