"""Training batches. Each depends on the seed and its step alone, so a resumed run sees the same ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from vedette.core.card import Card
from vedette.core.contrast import normalised
from vedette.core.letterbox import Size, size_of
from vedette.core.masks import scaled
from vedette.data.dataset import Sample
from vedette.data.transforms import EIGHTFOLD, View
from vedette.media.images import as_values, read_pixels, read_reduced
from vedette.tasks import task_named
from vedette.training import distributed
from vedette.training.augment import mosaic, random_view
from vedette.training.copy_paste import Cutout, cutouts, with_pasted
from vedette.training.input_size import picture_pixels, sides_seen
from vedette.training.settings import Settings

_Pixels = tuple[np.ndarray, np.ndarray | None]  # a picture and its mask, reduced to the input size
_WIDE_EVERY = 5  # steps between batches of fewer, wider crops, which show context and the largest objects
_CUT_FROM = 100  # pictures, at most, whose objects are pasted into others
_ROOM = 0.8  # the share of a crop that an object may fill
_MOST_REPEATS = 4.0  # how much more often a rare class may be drawn than the commonest


@dataclass(frozen=True)
class Batch:
    images: Tensor  # (batch, h, w, 3) uint8
    image_ids: Tensor  # (boxes,) the picture that each box is in
    xyxy: Tensor  # (boxes, 4)
    class_ids: Tensor  # (boxes,)
    ignored: Tensor  # (boxes,) bool
    masks: Tensor | None = None  # (batch, h, w) uint8

    @property
    def size(self) -> Size:
        return self.images.shape[2], self.images.shape[1]

    @property
    def objects(self) -> tuple[Tensor, ...]:
        """The pictures, boxes and classes of what is to be found."""
        return tuple(column[~self.ignored] for column in (self.image_ids, self.xyxy, self.class_ids))

    def to(self, device: torch.device) -> Batch:
        return Batch(*(tensor.to(device) for tensor in vars(self).values() if tensor is not None))


class Batches:
    def __init__(self, samples: Sequence[Sample], card: Card, settings: Settings) -> None:
        assert settings.size and settings.window and settings.batch
        self._samples, self._settings, self._masked = samples, settings, task_named(card.task).DENSE
        self._size, self._window, self._batch = settings.size, settings.window, settings.batch

        counts = np.bincount(
            np.concatenate([s.class_ids[~s.crowd] for s in samples]), minlength=len(card.classes)
        ).clip(1)
        self._class_weights = np.minimum((counts.max() / counts) ** settings.balance, _MOST_REPEATS)
        weights = np.array([self._class_weights[sample.class_ids].max(initial=1) for sample in samples])
        self._cumulative = weights.cumsum() / weights.sum()
        self._order = (-1, np.empty(0, int))

        depth = 3 + settings.normalise + self._masked  # bytes a pixel; grey to normalise is float32
        held = np.cumsum([depth * math.prod(min(s.size, settings.seen(s.size))) for s in samples])
        self._cacheable = int((held <= settings.cache_gb * 1e9).sum())
        self._cache: dict[int, _Pixels] = {}
        crops = max(1.0, picture_pixels(samples, settings) / math.prod(self._window))
        # A picture that must be decoded each time gives several crops, or decoding would outweigh learning.
        self._views = (
            1 if self._cacheable == len(samples) else min(self._batch if settings.tile else 4, round(crops))
        )
        # An epoch is as many pixels as the training pictures have at the input size.
        repeats = len(EIGHTFOLD) if settings.augment == "eightfold" else crops
        self.per_epoch = math.ceil(len(samples) * repeats / (self._batch * distributed.world_size()))
        self._cutouts = self._cut_out() if settings.paste and not (self._masked or settings.normalise) else []

    def _cut_out(self) -> list[Cutout]:
        indices = range(0, len(self._samples), 1 + len(self._samples) // _CUT_FROM)
        samples = [self._samples[index] for index in indices]
        scales = [self._settings.seen(sample.size)[0] / sample.size[0] for sample in samples]
        return cutouts(samples, [self._pixels(index)[0] for index in indices], scales)

    def _index(self, position: int) -> int:
        """The sample at a position of an endless run of shuffled passes, each weighted by class."""
        count = len(self._samples)
        number, order = self._order
        if number != position // count:
            random = np.random.default_rng([self._settings.seed, 0, position // count])
            order = random.permutation(
                self._cumulative.searchsorted((np.arange(count) + random.random()) / count)
            )
            self._order = position // count, order
        return min(int(order[position % count]), count - 1)

    def _image(self, sample: Sample) -> np.ndarray:
        """RGB, or float32 grey for random views to normalise. Tiles keep their full depth, as in use."""
        settings = self._settings
        grey = settings.normalise and settings.augment == "random"
        if grey and settings.tile:
            return as_values(read_pixels(sample.source))
        image = read_reduced(sample.source, sample.size if settings.tile else self._size)[0]
        return as_values(image) if grey else image

    def _pixels(self, index: int) -> _Pixels:
        if (pixels := self._cache.get(index)) is None:
            sample = self._samples[index]
            image = self._image(sample)
            pixels = (
                image,
                scaled(sample.mask.read(), size_of(image)) if self._masked and sample.mask else None,
            )
            if index < self._cacheable:
                self._cache[index] = pixels
        return pixels

    def _shape(self, step: int) -> tuple[Size, int, bool]:
        """A step's crop and batch, and whether it leaves the objects that it cannot hold to wider crops.

        The stump of such an object teaches the coarsest cells to box any clutter, and an input many times the
        crop has enough clutter for that to matter.
        """
        vast = math.prod(self._size) > 16 * math.prod(self._window)
        if self._window == self._size or (step + 1) % _WIDE_EVERY:
            return self._window, self._batch, vast
        times = 4 if vast and (step + 1) % (2 * _WIDE_EVERY) == 0 else 2
        wide = min(times * self._window[0], self._size[0]), min(times * self._window[1], self._size[1])
        return (
            wide,
            max(2, round(self._batch * math.prod(self._window) / math.prod(wide))),
            vast and times < 4,
        )

    def _held_by(self, window: Size, sample: Sample) -> Sample:
        """With the objects that are too large for a crop as neither object nor background."""
        too_large = (sides_seen(sample, self._settings) > _ROOM * np.array(window)).any(axis=1)
        return replace(sample, crowd=sample.crowd | too_large)

    def __call__(self, step: int) -> Batch:
        window, count, narrow = self._shape(step)
        step = step * distributed.world_size() + distributed.rank()
        random = np.random.default_rng([self._settings.seed, 1, step])
        settings, pixels = self._settings, cache(self._pixels)

        def crop(index: int, size: Size) -> View:
            sample = (
                self._held_by(window, self._samples[index])
                if narrow and not self._masked
                else self._samples[index]
            )
            return random_view(sample, *pixels(index), size, self._class_weights, settings, random)

        def view(position: int) -> View:
            index = self._index(position // self._views)
            if settings.augment == "eightfold":  # eight passes show each picture in each way once
                way = EIGHTFOLD[(index + position // len(self._samples)) % len(EIGHTFOLD)]
                seen = way.view(self._samples[index], *pixels(index), window, random)
                return replace(seen, image=normalised(seen.image)) if settings.normalise else seen
            if random.random() < settings.mosaic:
                four = [index, *random.integers(len(self._samples), size=3).tolist()]
                return mosaic(lambda number, size: crop(four[number], size), window, random)
            return crop(index, window)

        views = [view(step * self._batch + slot) for slot in range(count)]
        if self._cutouts:
            paste = partial(with_pasted, objects=self._cutouts, spread=settings.scale, flip=settings.flip)
            views = [paste(one, random=random) if random.random() < settings.paste else one for one in views]
        masks = [view.mask for view in views if view.mask is not None]
        columns = (
            np.stack([view.image for view in views]),
            np.repeat(np.arange(count), [len(view.xyxy) for view in views]),
            np.concatenate([view.xyxy for view in views], dtype=np.float32),
            np.concatenate([view.class_ids for view in views]),
            np.concatenate([view.ignored for view in views]),
            *([np.stack(masks)] if masks else []),
        )
        return Batch(*map(torch.from_numpy, columns))
