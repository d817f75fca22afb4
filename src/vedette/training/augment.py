"""Random views of labelled pictures: each is a warp, and a change of colour or a normalisation."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from vedette.core.boxes import centres
from vedette.core.contrast import as_grey, cell_means, normalised
from vedette.core.letterbox import PAD, Size, resize
from vedette.data.dataset import Sample
from vedette.data.transforms import Random, View, resample, turn, warped
from vedette.training.settings import Settings

_LUMA = np.array([0.3, 0.59, 0.11])
_CONTEXT = 24  # pixels around a crop that its normalisation also sees


def _recolour(image: np.ndarray, settings: Settings, random: Random) -> np.ndarray:
    """Brightness, contrast, saturation and a slight tint. Hue may tell classes apart, so it is opt-in."""
    strength = settings.colour
    gain = np.exp(strength * (random.uniform(-0.3, 0.3) + random.uniform(-0.06, 0.06, 3)))
    saturation = 1 + strength * random.uniform(-0.5, 0.5)
    mix = (saturation * np.eye(3) + (1 - saturation) * _LUMA) * gain[:, None]
    offset = (1 - gain.mean()) * random.uniform(0, 128)
    if settings.hue:  # a turn about the axis of greys
        mix = mix @ cv2.Rodrigues(np.full(3, 2 * np.pi * settings.hue * random.uniform(-1, 1) / 3**0.5))[0]
    if settings.contrast:
        stretch = np.exp(settings.contrast * random.uniform(-1, 0.5))
        mix, offset = mix * stretch, offset + (1 - stretch) * gain.mean() * image[::8, ::8].mean()
    return cv2.transform(image, np.column_stack([mix, np.full(3, offset)]).astype(np.float32))


def _degraded(values: np.ndarray, chance: float, random: Random) -> np.ndarray:
    """Float32 pixels with blur, noise and few grey levels, each by chance, and scaled to their texture."""
    blur, noise, steps = random.random(3) < chance
    if not (blur or noise or steps):
        return values
    if blur:
        values = cv2.GaussianBlur(values, (5, 5), random.uniform(0.4, 1.2))
    slopes = np.abs(np.diff(cell_means(values), axis=1))
    texture = float(np.median(slopes[slopes > 0])) if (slopes > 0).any() else 1.0
    if noise:
        white = random.standard_normal(values.shape[:2], np.float32)
        grain = cv2.GaussianBlur(white, (3, 3), random.uniform(0.1, 0.7))
        values = (values.T + grain.T * (texture * random.uniform(0.1, 1.2) / float(grain.std()))).T
    if steps:
        step = texture * random.uniform(0.5, 4)
        values = np.floor(values / step + random.random()) * step
    return values


def _normalised_crop(
    sample: Sample, image: np.ndarray, matrix: np.ndarray, window: Size, settings: Settings, random: Random
) -> np.ndarray:
    """As in use, a tile is normalised at its own scale and then enlarged."""
    zoom = settings.zoom if settings.tile else 1
    width, height = (max(1, round(side / zoom)) for side in window)
    matrix = matrix * np.divide((width, height), window)[:, None] + [0, 0, _CONTEXT]
    around = width + 2 * _CONTEXT, height + 2 * _CONTEXT
    crop = as_grey(resample(image, sample.size, matrix, around, cv2.INTER_CUBIC, np.nan))
    crop = normalised(_degraded(crop, settings.degrade, random))[_CONTEXT:-_CONTEXT, _CONTEXT:-_CONTEXT]
    # Brightness no longer matters, but the local contrast is only an estimate.
    gain = np.exp(0.3 * settings.colour * random.uniform(-1, 1))
    return resize(cv2.addWeighted(crop, gain, crop, 0, PAD * (1 - gain)), window)


def _centre(
    sample: Sample, reach: np.ndarray, class_weights: np.ndarray, focus: float, random: Random
) -> np.ndarray:
    """The middle of a crop that covers `reach` picture pixels: mostly near an object, sometimes anywhere."""
    picture = np.array(sample.size)
    chances = class_weights[sample.class_ids] * ~sample.crowd * (np.sqrt(sample.areas) if sample.mask else 1)
    if chances.any() and random.random() < focus:
        box = random.choice(sample.xyxy, p=chances / chances.sum())
        spot = random.uniform(box[:2], box[2:]) if sample.mask else centres(box)
        centre = spot + random.uniform(-0.4, 0.4, 2) * reach
    else:
        centre = random.uniform(0, picture)
    margin = np.minimum(reach, picture) / 2
    return np.clip(centre, margin, picture - margin)


def random_view(
    sample: Sample,
    image: np.ndarray,
    mask: np.ndarray | None,
    window: Size,
    class_weights: np.ndarray,
    settings: Settings,
    random: Random,
) -> View:
    """A `window` of the picture at about the scale the network will see it. The arrays may be reduced."""
    picture, frame = np.array(sample.size), np.array(window)
    zoom = settings.scale * random.uniform(-1, 1) + settings.stretch * random.uniform(-1, 1) * np.array(
        [1, -1]
    )
    scale = np.array(settings.seen(sample.size)) / picture * np.exp(zoom)
    if window == settings.size and not settings.tile:
        centre = picture * (0.5 + settings.shift * random.uniform(-1, 1, 2))
    else:
        centre = _centre(sample, frame / scale, class_weights, settings.focus, random)
    scale *= np.where(random.random(2) < (settings.flip, settings.vertical_flip), -1, 1)
    linear = np.diag(scale)[:: -1 if settings.transpose and random.random() < settings.transpose else 1]
    if settings.rotate and random.random() < settings.rotate:
        linear = turn(random.uniform(0, 360)) @ linear
    matrix = np.column_stack([linear, frame / 2 - linear @ centre])
    view = warped(sample, image, mask, matrix, window)
    if settings.normalise:
        return replace(view, image=_normalised_crop(sample, image, matrix, window, settings, random))
    if settings.degrade:
        values = _degraded(view.image.astype(np.float32), settings.degrade, random)
        view = replace(view, image=values.round().clip(0, 255).astype(np.uint8, order="C"))
    return replace(view, image=_recolour(view.image, settings, random))


def mosaic(draw: Callable[[int, Size], View], window: Size, random: Random) -> View:
    """Four views that meet at a random point. `draw` takes a number from 0 to 3 and the size to fill."""
    x, y = (random.uniform(0.25, 0.75, 2) * window).astype(int).tolist()
    corners = (0, 0), (x, 0), (0, y), (x, y)
    sizes = (x, y), (window[0] - x, y), (x, window[1] - y), (window[0] - x, window[1] - y)
    parts = [draw(number, size) for number, size in enumerate(sizes)]

    def joined(tiles: list[np.ndarray]) -> np.ndarray:
        return np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])])

    masks = [part.mask for part in parts if part.mask is not None]
    return View(
        joined([part.image for part in parts]),
        np.concatenate([part.xyxy + corner * 2 for part, corner in zip(parts, corners, strict=True)]),
        np.concatenate([part.class_ids for part in parts]),
        np.concatenate([part.ignored for part in parts]),
        joined(masks) if masks else None,
    )
