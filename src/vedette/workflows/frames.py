"""`frames`: pictures to label from a video, without near-duplicates."""

import math
from collections import deque
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from vedette.core import files
from vedette.core.errors import VedetteError
from vedette.core.files import PathLike
from vedette.core.masks import Segmentation
from vedette.core.progress import progress
from vedette.core.text import seconds
from vedette.data.formats.voc import annotation
from vedette.media.images import write_image
from vedette.media.mask_images import encode_mask
from vedette.media.video import read_video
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
    # Several videos may share a folder, but labels that someone has since corrected must not be replaced.
    taken = {file.stem.rpartition("-")[0].casefold() for file in folder.rglob("*")}
    stem = files.claim(files.split_name(source)[0], taken)
    loaded = load(model) if model else None
    kept: deque[np.ndarray] = deque(maxlen=_REMEMBERED)
    due, written, dropped = 0.0, 0, 0
    with progress(source.name) as update:
        for frame in read_video(source):
            update(frame.index / max(frame.count, 1))
            if frame.time + 1e-6 < due:
                continue
            due = gap * (math.floor((frame.time + 1e-6) / gap) + 1) if gap else 0.0
            picture: Any = frame.picture
            thumbnail = _thumbnail(picture)
            if any(_alike(thumbnail, earlier) for earlier in reversed(kept)):
                dropped += 1
                continue
            kept.append(thumbnail)
            write_image(file := folder / f"{stem}-{frame.index:06d}.jpg", picture.rgb())
            written += 1
            if loaded:
                found = loaded.look(picture, loaded.card.confidence, shared=False)
                if isinstance(found, Segmentation):
                    files.write(folder / "masks" / f"{file.stem}.png", encode_mask(found.mask))
                else:
                    labels = annotation(
                        file.name, picture.size, found.labels, found.xyxy.round(), source="model-labelled"
                    )
                    files.write(file.with_suffix(".xml"), labels)
    if loaded and not (listed := folder / "classes.txt").exists():
        names = ("background",) * (loaded.card.task == "segment") + loaded.card.classes
        files.write(listed, "".join(f"{name}\n" for name in names).encode())
    return {"out": str(folder), "frames": written, "dropped": dropped, "model_labelled": bool(loaded)}
