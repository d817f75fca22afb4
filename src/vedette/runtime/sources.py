"""Expanding `predict`'s sources into one stream of pictures."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from vedette.core.card import Card
from vedette.media.images import as_channels, is_image
from vedette.media.picture import Picture
from vedette.runtime.preprocess import reduce
from vedette.utils.errors import VedetteError
from vedette.utils.files import PathLike, exists, walk
from vedette.utils.progress import say

Source = PathLike | np.ndarray | Image.Image
_VIDEO_ENDINGS = "mp4 m4v mov mkv webm avi mpg mpeg ts mts m2ts wmv asf flv 3gp ogv mxf vob "
_VIDEO_ENDINGS += "dav h264 264 h265 265 hevc mjpeg"
VIDEO_SUFFIXES = {f".{name}" for name in _VIDEO_ENDINGS.split()}
_LABELS = (".txt", ".xml", ".json", ".yaml", ".yml", ".csv")  # what lies beside pictures and is none


@dataclass(frozen=True)
class Item:
    source: str
    picture: Picture
    frame: int = 0
    time: float = 0.0
    rate: Fraction | None = None
    frames: int = 1


@cache
def _passing_over(folder: Path, count: int, first: str) -> None:
    say(f"{folder}: {count} file(s), such as {first}, are not named like images or videos; left out.")


def expand(sources: Iterable[Source]) -> list[Path | np.ndarray]:
    """Files and arrays, with folders replaced by their images and videos."""
    found: list[Path | np.ndarray] = []
    for source in sources:
        if isinstance(source, Image.Image):
            upright = ImageOps.exif_transpose(source)
            found.append(
                as_channels(np.asarray(upright if upright.mode[0] in "IF" else upright.convert("RGB")))
            )
        elif isinstance(source, np.ndarray):
            found.append(as_channels(source))
        elif isinstance(source, list | tuple):
            found += expand(source)
        elif (path := Path(source)).is_dir():
            every = walk(path)
            inside = [file for file in every if is_image(file) or file.suffix.lower() in VIDEO_SUFFIXES]
            if others := [
                file for file in sorted(set(every) - set(inside)) if file.suffix.lower() not in _LABELS
            ]:
                _passing_over(path, len(others), others[0].name)
            if not inside:
                raise VedetteError(f"{path} holds no images or videos.")
            found += inside
        elif exists(path) and path.is_file():
            found.append(path)
        else:
            raise VedetteError(f"{source} does not exist.")
    return found


def is_still(source: Path | np.ndarray) -> bool:
    return isinstance(source, np.ndarray) or is_image(source)


def pictures(
    sources: list[Path | np.ndarray],
    card: Card | None,
    fault: Callable[[VedetteError], None],
    threads: int | None = None,
) -> Iterator[Item]:
    """Every picture of every source. `fault` hears of bad videos.

    With a `card`, a video's pictures may hold only the pixels that its network takes.
    """
    for number, source in enumerate(sources):
        if isinstance(source, np.ndarray):
            yield Item(f"array-{number}", Picture(source))
        elif is_image(source):
            yield Item(str(source), Picture(source))
        else:
            from vedette.media.video import Reduction, read_video  # FFmpeg takes a while to load

            reduction = Reduction(card.size, partial(reduce, card=card)) if card else None
            try:
                for frame in read_video(source, reduction, threads):
                    yield Item(str(source), frame.picture, frame.index, frame.time, frame.rate, frame.count)
            except VedetteError as error:
                fault(error)
