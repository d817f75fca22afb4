"""One random view of a labelled picture: a single warp and a single colour transform."""

from dataclasses import dataclass

import cv2
import numpy as np

from vedette.core import boxes
from vedette.core.letterbox import PAD, Size, fitted, size_of
from vedette.data.dataset import Sample
from vedette.training.settings import Settings

_LUMA = np.array([0.3, 0.59, 0.11])
_VISIBLE = 0.3  # the share of an object that must be in view for it to be worth finding


@dataclass(frozen=True)
class View:
    image: np.ndarray  # (h, w, 3) uint8
    xyxy: np.ndarray  # (n, 4)
    class_ids: np.ndarray  # (n,)
    ignored: np.ndarray  # (n,) bool: neither an object to find nor background


def _recolour(image: np.ndarray, strength: float, random: np.random.Generator) -> np.ndarray:
    """Brightness, contrast, saturation and a slight tint. Hue stays, as it may tell classes apart."""
    gain = np.exp(strength * (random.uniform(-0.3, 0.3) + random.uniform(-0.06, 0.06, 3)))
    saturation = 1 + strength * random.uniform(-0.5, 0.5)
    mix = (saturation * np.eye(3) + (1 - saturation) * _LUMA) * gain[:, None]
    offset = (1 - gain.mean()) * random.uniform(0, 128)
    return cv2.transform(image, np.column_stack([mix, np.full(3, offset)]).astype(np.float32))


def _centre(
    sample: Sample, reach: np.ndarray, class_weights: np.ndarray, focus: float, random: np.random.Generator
) -> np.ndarray:
    """The middle of a crop that covers `reach` picture pixels: mostly near an object, sometimes anywhere."""
    picture = np.array(sample.size)
    chances = class_weights[sample.class_ids] * ~sample.crowd
    if chances.any() and random.random() < focus:
        box = random.choice(sample.xyxy, p=chances / chances.sum())
        centre = (box[:2] + box[2:]) / 2 + random.uniform(-0.4, 0.4, 2) * reach
    else:
        centre = random.uniform(0, picture)
    margin = np.minimum(reach, picture) / 2
    return np.clip(centre, margin, picture - margin)


def random_view(
    sample: Sample,
    image: np.ndarray,
    window: Size,
    class_weights: np.ndarray,
    settings: Settings,
    random: np.random.Generator,
) -> View:
    """A `window` of the picture at about the scale the network will see it. `image` may be a reduced copy."""
    assert settings.size
    picture, frame = np.array(sample.size), np.array(window)
    zoom = settings.scale * random.uniform(-1, 1) + settings.stretch * random.uniform(-1, 1) * np.array(
        [1, -1]
    )
    scale = np.array(fitted(sample.size, settings.size)) / picture * np.exp(zoom)
    if window == settings.size:
        centre = picture * (0.5 + settings.shift * random.uniform(-1, 1, 2))
    else:
        centre = _centre(sample, frame / scale, class_weights, settings.focus, random)
    if random.random() < settings.flip:
        scale[0] *= -1
    offset = frame / 2 - centre * scale

    # OpenCV counts from a pixel's centre and boxes from its corner, hence the half-pixel term.
    step = scale * picture / size_of(image)
    warp = np.column_stack([np.diag(step), offset + (step - 1) / 2])
    seen = cv2.warpAffine(image, warp, window, borderValue=(PAD, PAD, PAD))

    whole = np.sort(sample.xyxy.reshape(-1, 2, 2) * scale + offset, axis=1).reshape(-1, 4)
    xyxy = boxes.clip(whole, *window)
    findable = (boxes.area(xyxy) > _VISIBLE * boxes.area(whole)) & (
        (xyxy[:, 2:] - xyxy[:, :2]).min(axis=1) > 1
    )
    ignored = sample.crowd | (~findable & (boxes.area(xyxy) > frame.prod() / 4))
    keep = findable | ignored
    return View(_recolour(seen, settings.colour, random), xyxy[keep], sample.class_ids[keep], ignored[keep])
