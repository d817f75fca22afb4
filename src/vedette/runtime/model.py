"""A loaded model: pictures in, detections or masks out."""

import copy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from vedette.core.detections import MAX_DETECTIONS, Detections
from vedette.core.masks import Prediction, Segmentation
from vedette.media.picture import Picture
from vedette.runtime import tiles
from vedette.runtime.decoders import decode
from vedette.runtime.engines import Engine
from vedette.runtime.preprocess import preprocess, reduce
from vedette.runtime.sources import Item, Source, expand, is_still, pictures
from vedette.utils.errors import VedetteError
from vedette.utils.threads import cores, parallel_map


@dataclass(frozen=True, eq=False)
class Result:
    """What was found in one image or video frame."""

    source: str
    frame: int
    time: float  # seconds from the video's first frame
    found: Prediction
    rate: Fraction | None = None  # a video's frames per second
    frames: int = 1  # how many the source says it has; 0 if it does not say
    picture: Picture | None = None  # if it was kept
    tracked: Detections | None = None  # with their tracks

    @cached_property
    def detections(self) -> Detections:
        return self.found.regions() if self.tracked is None else self.tracked

    @property
    def mask(self) -> np.ndarray | None:
        """A segmenter's class values."""
        return self.found.mask if isinstance(self.found, Segmentation) else None

    def to_json(self) -> dict[str, Any]:
        place = {"source": self.source, "frame": self.frame, "time": round(self.time, 6)}
        pixels = {"pixels": self.found.pixels} if isinstance(self.found, Segmentation) else {}
        return {**place, "detections": self.detections.to_json(), **pixels}


def _tracked(results: Iterable[Result], confidence: float) -> Iterator[Result]:
    """Follows each video's objects, and drops the weak boxes that served only that."""
    from vedette.runtime.tracker import Tracker

    tracker = Tracker()
    for result in results:
        tracker = tracker if result.frame else Tracker()
        found, _ = tracker.follow(result.found.regions(), result.time, confidence)
        found = found[found.scores > confidence]
        yield replace(
            result, found=found if isinstance(result.found, Detections) else result.found, tracked=found
        )


def _whole(model: Model, picture: Picture, confidence: float, shared: bool, most: int) -> Prediction:
    image, placement = preprocess(picture, model.card)
    return decode(model.engine.run(image, shared), model.card, placement, confidence, most)


def _by_tiles(model: Model, pixels: np.ndarray, confidence: float, shared: bool, most: int) -> Prediction:
    return tiles.infer(partial(model.engine.run, shared=shared), model.card, pixels, confidence, most)


class Model:
    def __init__(self, engine: Engine, tile: bool | None = None, file: Path | None = None) -> None:
        """With `tile`, pictures are seen at their own scale. None leaves that to the card."""
        self.engine, self.card, self.file = engine, engine.card, file
        self.tiled = self.card.tiled if tile is None else tile
        self.workers = cores()  # how many calls of `delegate` keep the machines busy

    def tiling(self, tile: bool | None) -> Model:
        """The same model with tiling on or off; None leaves it as it is."""
        if tile is None:
            return self
        other = copy.copy(self)
        other.tiled = tile
        return other

    def delegate[T](self, job: Callable[..., T], *arguments: Any) -> T:
        """Calls `job(model, *arguments)` where this model runs, which may be on another machine."""
        return job(self, *arguments)

    def confidence(self, conf: float | None) -> float:
        if conf is not None and not 0 <= conf <= 1:
            raise VedetteError(f"The confidence threshold runs from 0 to 1, so {conf} will not do. Try 0.25.")
        return self.card.confidence if conf is None else conf

    def infer(
        self, picture: Picture, confidence: float, shared: bool = True, most: int = MAX_DETECTIONS
    ) -> Prediction:
        """Runs the model on one picture. `shared` keeps to one core, for parallel callers.

        `most` bounds the boxes of the picture, or of each tile.
        """
        if self.tiled:
            pixels = picture.values() if self.card.normalises else picture.rgb()
            return self.delegate(_by_tiles, pixels, confidence, shared, most)
        return self.delegate(_whole, reduce(picture, self.card), confidence, shared, most)

    def predict(self, image: Source, conf: float | None = None, tile: bool | None = None) -> Prediction:
        """The objects in one image, or its segmentation. It is a file, an RGB or grey array, or Pillow's."""
        found = expand([image])
        if len(found) != 1 or not is_still(found[0]):
            raise VedetteError(
                "`predict` takes one image. For videos, folders and lists, loop over `stream`."
            )
        return self.tiling(tile).infer(Picture(found[0]), self.confidence(conf), shared=False)

    def stream(
        self,
        *sources: Source,
        conf: float | None = None,
        keep: bool = False,
        exact: bool = False,
        track: bool = False,
    ) -> Iterator[Result]:
        """A result for each image and frame, in order, with decoding and inference overlapped.

        A file that cannot be read does not stop the others; an error at the end names it. Video far
        larger than the input is decoded without deblocking, unless `exact` is set or `keep` asks for
        the pictures too. With `track`, each of a video's detections has its track.
        """
        confidence, found = self.confidence(conf), expand(sources)
        shared = len(found) > 1 or not all(map(is_still, found))
        faults: list[VedetteError] = []
        floor = confidence
        if track:
            from vedette.runtime.tracker import lowest_score  # SciPy takes a while to load

            floor = lowest_score(self.card, confidence)

        def work(item: Item) -> Result | None:
            picture = item.picture
            try:
                seen = self.infer(picture, floor, shared)
            except VedetteError as error:
                faults.append(error)
                return None
            kept = picture if keep else None
            return Result(item.source, item.frame, item.time, seen, item.rate, item.frames, kept)

        items = pictures(found, None if keep or exact or self.tiled else self.card, faults.append)
        results = filter(None, parallel_map(work, items, self.workers, ahead=2))
        yield from _tracked(results, confidence) if track else results
        if faults:
            raise VedetteError("\n".join(map(str, faults)))
