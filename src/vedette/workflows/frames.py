"""`frames`: pictures to label from a video, without near-duplicates."""

import math
import os
from collections import deque
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from vedette.core import files
from vedette.core.errors import VedetteError
from vedette.core.files import PathLike
from vedette.core.progress import progress
from vedette.core.text import seconds
from vedette.media.images import encode_image
from vedette.media.video import read_video
from vedette.runtime.model import Model
from vedette.tasks import task_named
from vedette.workflows.load import load

_THUMBNAIL = (160, 160)
_REMEMBERED = 200  # kept frames that a new one is held against
_CHANGED, _FEWEST_CHANGED = 18, 12  # grey levels, and the thumbnail's pixels that must differ by as much


def _thumbnail(picture: Any) -> np.ndarray:
    """Without its mean brightness, so that a change of exposure is not a new view."""
    grey = cv2.GaussianBlur(picture.fit(_THUMBNAIL).mean(axis=2, dtype=np.float32), (0, 0), 0.7)
    return np.asarray(grey - grey.mean())


def _alike(a: np.ndarray, b: np.ndarray) -> bool:
    """Pixel by pixel, because on a fixed camera one small object is all that tells two frames apart."""
    return a.shape == b.shape and int(np.count_nonzero(cv2.absdiff(a, b) > _CHANGED)) < _FEWEST_CHANGED


def _sampled(source: Path, gap: float) -> Iterator[tuple[int, Any]]:
    """The number and picture of a frame every `gap` seconds. A near-duplicate's picture is None."""
    kept: deque[np.ndarray] = deque(maxlen=_REMEMBERED)
    due = 0.0
    with progress(source.name) as update:
        for frame in read_video(source):
            update(frame.index / max(frame.count, 1))
            if frame.time + 1e-6 < due:
                continue
            due = gap * (math.floor((frame.time + 1e-6) / gap) + 1) if gap else 0.0
            thumbnail = _thumbnail(frame.picture)
            if new := not any(_alike(thumbnail, earlier) for earlier in reversed(kept)):
                kept.append(thumbnail)
            yield frame.index, frame.picture if new else None


def _save(file: Path, picture: Any, model: Model | None) -> None:
    """Writes the picture and its labels, but for those that are there already and may have been corrected."""
    if not os.path.lexists(file):
        files.write(file, encode_image(picture.rgb()))
    if not model:
        return
    task = task_named(model.card.task)
    if not os.path.lexists(path := task.label_file(file)):
        found = model.look(picture, model.card.confidence, shared=False)
        files.write(path, task.encode_labels(file, picture.size, found))


def _stem_of(file: Path) -> str:
    return file.stem.rpartition("-")[0]


def frames(
    video: PathLike, *, out: PathLike, every: float | str = "1s", model: PathLike | None = None
) -> dict[str, Any]:
    """Writes a frame every so often to `out`, unless it is like an earlier one. `model` pre-labels them."""
    try:
        gap = seconds(every)
    except ValueError as error:
        raise VedetteError(f"--every {every} will not do: {error}.") from error
    source, folder = Path(video), Path(out)
    if not (files.exists(source) and source.is_file()):
        raise VedetteError(f"{video} is not a video file.")
    loaded = load(model) if model else None
    terms = ascii((source.resolve(), (stat := source.stat()).st_size, stat.st_mtime_ns, gap, str(model)))
    slot = sha256(terms.encode()).hexdigest()[:16]  # several videos may go to one folder at the same time
    written, dropped = 0, 0
    with files.job(folder, slot, f"Another command is writing {video} to {folder}.", slot) as journal:
        if journal.interrupted:
            stem = _stem_of(journal.paths[0])
        else:  # a second video of the same name gets a number
            taken = {_stem_of(file).casefold() for file in [*folder.rglob("*"), *folder.glob("masks/*")]}
            stem = files.claim(files.split_name(source)[0], taken)
        for index, picture in _sampled(source, gap):
            if picture is None:
                dropped += 1
            else:
                _save(folder / f"{stem}-{index:06d}.jpg", picture, loaded)
                written += 1
        if loaded and not os.path.lexists(listed := folder / "classes.txt"):
            names = dict.fromkeys(task_named(loaded.card.task).UNLISTED_CLASSES + loaded.card.classes)
            files.write(listed, "".join(f"{name}\n" for name in names).encode())
    return {"out": str(folder), "frames": written, "dropped": dropped, "model_labelled": bool(loaded)}
