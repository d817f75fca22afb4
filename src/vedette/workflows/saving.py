"""What `predict --out` writes: annotated copies, a segmenter's masks, and feature maps."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from vedette.core import files
from vedette.core.errors import VedetteError
from vedette.core.masks import Segmentation
from vedette.media.draw import annotate, overlay
from vedette.media.images import opened, write_image
from vedette.media.mask_images import encode_mask
from vedette.media.planes import Planes
from vedette.runtime.model import Result
from vedette.runtime.sources import Source

_OVERLAYS, _FEATURES = "overlays", "features"
_SIGNATURE = {"Software": "vedette predict"}


def protect(sources: Sequence[Source], out: Path) -> None:
    """Outputs take their sources' names, so they must never land among them."""
    folders = [folder.resolve() for folder in (out, out / _OVERLAYS, out / _FEATURES)]
    for source in sources:
        if isinstance(source, list | tuple):
            protect(source, out)
        elif isinstance(source, str | Path):
            if Path(source).is_dir():
                for folder in folders:
                    files.require_outside(folder, Path(source))
            elif {Path(source).parent.resolve(), Path(source).resolve().parent} & set(folders):
                raise VedetteError(
                    f"{out} holds {source}, which its copy could replace. Choose another --out."
                )


def _write_mask(path: Path, mask: np.ndarray) -> None:
    """Predicted masks are named like labelled ones, so only those with our signature are replaced."""
    if path.exists():
        with opened(path) as old:
            if not _SIGNATURE.items() <= old.info.items():
                raise VedetteError(
                    f"{path} was not written by `predict`, so it is kept. Choose another --out."
                )
    files.write(path, encode_mask(mask, **_SIGNATURE))


def _drawn(result: Result) -> np.ndarray:
    image: np.ndarray = result.picture.rgb().copy()
    if isinstance(result.found, Segmentation):
        overlay(image, result.found.mask, result.found.classes)
    else:
        annotate(image, result.found)
    return image


def _drawn_frame(result: Result) -> Planes:
    if isinstance(result.found, Segmentation):
        return Planes.from_rgb(_drawn(result))
    annotate(planes := result.picture.planes(), result.found)
    return planes


def saving(
    results: Iterator[Result], out: Path, features: Callable[[np.ndarray], np.ndarray] | None = None
) -> Iterator[Result]:
    """Passes the results on, having written each. `features` draws each source's first picture."""
    taken: set[str] = set()
    add: Callable[[Planes, float], None]
    fault: BaseException | None = None
    with ExitStack() as video:
        try:
            for result in results:
                copies = out if result.mask is None else out / _OVERLAYS
                if result.frame == 0:
                    video.close()
                    stem, ending = files.split_name(Path(result.source))
                    stem = files.claim(stem, taken)
                    if features:
                        write_image(out / _FEATURES / f"{stem}.jpg", features(result.picture.rgb()))
                if result.mask is not None:
                    name = f"{stem}.png" if result.rate is None else f"{stem}/{result.frame:06d}.png"
                    _write_mask(out / name, result.mask)
                if result.rate is None:
                    suffix = ending if ending.lower() in (".jpg", ".jpeg") else ".png"
                    write_image(copies / f"{stem}{suffix}", _drawn(result))
                else:
                    if result.frame == 0:
                        from vedette.media.video_writer import write_video  # FFmpeg takes a while to load

                        add = video.enter_context(write_video(copies / f"{stem}.mp4", result.rate))
                    add(_drawn_frame(result), result.time)
                yield replace(result, picture=None)
        except (VedetteError, KeyboardInterrupt, GeneratorExit) as error:
            fault = error  # held back, so that the video so far is finished and kept
    if fault:
        raise fault
