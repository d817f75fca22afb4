"""`predict`: detections for images, folders, videos and arrays, and annotated copies of them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from vedette.core.errors import VedetteError
from vedette.core.files import PathLike, claim, require_outside
from vedette.media.draw import annotate
from vedette.media.images import write_image
from vedette.media.planes import Planes
from vedette.runtime.model import Model, Result
from vedette.runtime.sources import Source
from vedette.workflows.load import load


def _protect(sources: Sequence[Source], out: Path) -> None:
    """Annotated copies take their sources' names, so they must never land among them."""
    for source in sources:
        if isinstance(source, list | tuple):
            _protect(source, out)
        elif isinstance(source, str | Path):
            if Path(source).is_dir():
                require_outside(out, Path(source))
            elif out.resolve() in (Path(source).parent.resolve(), Path(source).resolve().parent):
                raise VedetteError(
                    f"{out} holds {source}, which its copy could replace. Choose another --out."
                )


def _saving(results: Iterator[Result], out: Path) -> Iterator[Result]:
    taken: set[str] = set()
    add: Callable[[Planes, float], None]
    fault: BaseException | None = None
    with ExitStack() as video:
        try:
            for result in results:
                if result.frame == 0:
                    video.close()
                    source = Path(result.source)
                    stem = claim(source.stem, taken)
                if result.rate is None:
                    suffix = source.suffix if source.suffix.lower() in (".jpg", ".jpeg") else ".png"
                    annotate(image := result.picture.rgb().copy(), result.detections)
                    write_image(out / f"{stem}{suffix}", image)
                else:
                    if result.frame == 0:
                        from vedette.media.video_writer import write_video  # FFmpeg takes a while to load

                        add = video.enter_context(write_video(out / f"{stem}.mp4", result.rate))
                    annotate(planes := result.picture.planes(), result.detections)
                    add(planes, result.time)
                yield replace(result, picture=None)
        except (VedetteError, KeyboardInterrupt, GeneratorExit) as error:
            fault = error  # held back, so that the video so far is finished and kept
    if fault:
        raise fault


def results(
    model: PathLike | Model,
    sources: Sequence[Source],
    conf: float | None = None,
    out: PathLike | None = None,
    engine: str = "auto",
    exact: bool = False,
) -> Iterator[Result]:
    """`predict`, a result at a time."""
    loaded = model if isinstance(model, Model) else load(model, engine=engine)
    if out is None:
        return loaded.stream(*sources, conf=conf, exact=exact)
    _protect(sources, Path(out))
    return _saving(loaded.stream(*sources, conf=conf, keep=True), Path(out))


def predict(
    model: PathLike | Model,
    *sources: Source,
    conf: float | None = None,
    out: PathLike | None = None,
    engine: str = "auto",
    exact: bool = False,
) -> list[Result]:
    """A result per image or frame. With `out`, also writes annotated pictures and videos there."""
    return list(results(model, sources, conf, out, engine, exact))
