"""Writing `predict --out`: annotated copies, a segmenter's masks, and feature maps."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vedette.core.card import Card
from vedette.media.canvas import YuvCanvas
from vedette.media.draw import annotate
from vedette.media.images import encode_image
from vedette.media.mask_images import encode_mask
from vedette.runtime.model import Result
from vedette.runtime.sources import Source, expand, is_still
from vedette.tasks import task_named
from vedette.utils import files
from vedette.utils.errors import VedetteError

_OVERLAYS, _FEATURES = "overlays", "features"
_WRITER = "predict"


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


@dataclass(frozen=True)
class _Outputs:
    """Where one source's results go."""

    copy: Path
    mask: Path  # for a video, a folder with one per frame
    features: Path

    @classmethod
    def of(cls, source: str | Path, still: bool, masked: bool, out: Path, taken: set[str]) -> _Outputs:
        stem, ending = files.split_name(Path(source))
        stem = files.claim(stem, taken)
        suffix = ".mp4" if not still else ending if ending.lower() in (".jpg", ".jpeg") else ".png"
        copy = (out / _OVERLAYS if masked else out) / f"{stem}{suffix}"
        return cls(copy, out / (f"{stem}.png" if still else stem), out / _FEATURES / f"{stem}.jpg")


def require_room(sources: Sequence[Source], out: Path, card: Card, features: bool) -> None:
    """Refuses, before any picture is read, if an output would replace a file that is not an earlier one."""
    if files.is_empty(out):
        return
    taken: set[str] = set()
    masked = task_named(card.task).DENSE
    for number, source in enumerate(expand(sources)):
        name, still = source if isinstance(source, Path) else f"array-{number}", is_still(source)
        outputs = _Outputs.of(name, still, masked, out, taken)
        paths = [outputs.copy, *[outputs.features] * features]
        if masked and still:
            paths.append(outputs.mask)
        elif masked:
            paths += [_frame_mask(outputs, 0), *outputs.mask.glob("[0-9]" * 6 + ".png")]
        for path in paths:
            files.require_replaceable(path, _WRITER)


def _frame_mask(outputs: _Outputs, frame: int) -> Path:
    return outputs.mask / f"{frame:06d}.png"


def _write_picture(path: Path, image: np.ndarray) -> None:
    files.write(path, encode_image(image, path.suffix), _WRITER)


def saving(
    results: Iterator[Result],
    out: Path,
    card: Card,
    features: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Iterator[Result]:
    """Passes the results on, having written each. `features` draws each source's first picture."""
    taken: set[str] = set()
    task = task_named(card.task)
    add: Callable[[YuvCanvas, float], None]
    fault: BaseException | None = None
    with ExitStack() as video:
        try:
            for result in results:
                assert result.picture
                still = result.rate is None
                if result.frame == 0:
                    video.close()
                    outputs = _Outputs.of(result.source, still, result.mask is not None, out, taken)
                    if features:
                        _write_picture(outputs.features, features(result.picture.rgb()))
                if result.mask is not None:
                    path = outputs.mask if still else _frame_mask(outputs, result.frame)
                    files.write(path, encode_mask(result.mask), _WRITER)
                if result.rate is None:
                    _write_picture(outputs.copy, task.annotated(result.picture, result.found))
                else:
                    if result.frame == 0:
                        from vedette.media.video_writer import write_video  # FFmpeg takes a while to load

                        add = video.enter_context(write_video(outputs.copy, result.rate, by=_WRITER))
                    canvas = task.annotated_frame(result.picture, result.found)
                    if task.DENSE and result.tracked is not None:
                        annotate(canvas, result.tracked)
                    add(canvas, result.time)
                yield replace(result, picture=None)
        except (VedetteError, KeyboardInterrupt, GeneratorExit) as error:
            fault = error  # held back, so that the video so far is finished and kept
    if fault:
        raise fault
