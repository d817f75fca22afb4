"""`predict`: detections or masks for images, folders, videos and arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from vedette.core.run import find_weights
from vedette.reports.mot import saving_tracks, track_files
from vedette.reports.predictions import protect, require_room, saving
from vedette.runtime.load import placed
from vedette.runtime.model import Model, Result
from vedette.runtime.sources import Source
from vedette.utils.errors import VedetteError
from vedette.utils.extras import require_training
from vedette.utils.files import PathLike


def results(
    model: PathLike | Model,
    sources: Sequence[Source],
    conf: float | None = None,
    out: PathLike | None = None,
    engine: str = "auto",
    exact: bool = False,
    features: bool = False,
    tile: bool | None = None,
    cluster: str | None = None,
    track: bool = False,
    mot: PathLike | None = None,
) -> Iterator[Result]:
    """`predict`, a result at a time."""
    drawer = None
    if features:
        if out is None or isinstance(model, Model):
            raise VedetteError("--features needs a run folder as the model, and --out DIR for its pictures.")
        weights = find_weights(model)
        require_training("Drawing features")
        from vedette.nets.feature_maps import feature_drawer

        drawer = feature_drawer(weights)
    if out is not None:
        protect(sources, Path(out))
    with placed(model, engine, tile, cluster) as loaded:
        if out is not None:
            require_room(sources, Path(out), loaded.card, features)
        stream = loaded.stream(
            *sources, conf=conf, exact=exact, keep=out is not None, track=track or bool(mot)
        )
        stream = saving_tracks(stream, track_files(sources, Path(mot))) if mot else stream
        yield from stream if out is None else saving(stream, Path(out), loaded.card, drawer)


def predict(
    model: PathLike | Model,
    *sources: Source,
    conf: float | None = None,
    out: PathLike | None = None,
    engine: str = "auto",
    exact: bool = False,
    features: bool = False,
    tile: bool | None = None,
    cluster: str | None = None,
    track: bool = False,
    mot: PathLike | None = None,
) -> list[Result]:
    """A result per image or frame.

    With `out`, also writes annotated pictures and videos there, a segmenter's masks and, with `features`,
    the network's feature and attention maps. `tile` turns tiling on or off, and `cluster` is a Dask
    scheduler's address. `track` follows objects through each video, and `mot` is a folder for their tracks.
    """
    # A copy has no full-size mask cached, which for a long video would fill the memory.
    stream = results(model, sources, conf, out, engine, exact, features, tile, cluster, track, mot)
    return [replace(result, found=replace(result.found)) for result in stream]
