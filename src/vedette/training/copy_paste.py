"""Copy-paste for a fixed camera, whose background shows where each object's outline runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from vedette.core import boxes
from vedette.core.letterbox import size_of
from vedette.data.dataset import Sample
from vedette.data.transforms import Random, View

_FEWEST_PICTURES = 8  # of one view, for a background
_CHANGED = 20  # grey levels by which an object differs from the background
_STILL = 0.6  # the share of a picture that must match the background
_FILLED = (0.25, 0.97)  # the share of its box that an object may cover
_HIDDEN = 0.75  # the share of an object from which a pasted one hides it
_MOST = 3  # objects that are pasted into a view


@dataclass(frozen=True)
class Cutout:
    rgba: np.ndarray  # (h, w, 4) uint8: the object's box, at the scale of its reduced picture
    sides: np.ndarray  # (2,) in input pixels
    class_id: int


def cutouts(samples: Sequence[Sample], images: Sequence[np.ndarray], scales: Sequence[float]) -> list[Cutout]:
    """The objects that stand alone against the pictures' shared background. None if they have no such thing.

    `images` are the samples' reduced pictures, and `scales` the input pixels for each of their own.
    """
    alike = [image for image in images if image.shape == images[0].shape]
    if len(alike) < _FEWEST_PICTURES:
        return []
    background, found = np.median(alike[:: 1 + len(alike) // 25], axis=0).astype(np.uint8), []
    for sample, image, scale in zip(samples, images, scales, strict=True):
        if image.shape != background.shape:
            continue
        changed = cv2.absdiff(image, background).max(axis=2) > _CHANGED
        if 1 - changed.mean() < _STILL:
            continue
        shared = boxes.intersection(sample.xyxy[:, None], sample.xyxy).sum(axis=1) / boxes.area(sample.xyxy)
        whole = (sample.xyxy[:, :2] > 1).all(axis=1) & (sample.xyxy[:, 2:] < np.subtract(sample.size, 1)).all(
            axis=1
        )
        for index in np.flatnonzero((shared < 1.05) & whole & ~sample.crowd):
            xyxy = sample.xyxy[index]
            left, top, right, bottom = (xyxy * image.shape[1] / sample.size[0]).round().astype(int)
            if min(right - left, bottom - top) < 6:
                continue
            kernel = np.ones((max(3, min(right - left, bottom - top) // 8 | 1),) * 2, np.uint8)
            alpha: np.ndarray = changed[top:bottom, left:right].astype(np.uint8) * 255
            alpha = cv2.medianBlur(cv2.morphologyEx(alpha, cv2.MORPH_CLOSE, kernel), 3)
            if _FILLED[0] < alpha.mean() / 255 < _FILLED[1]:
                rgba = np.dstack([image[top:bottom, left:right], cv2.GaussianBlur(alpha, (3, 3), 0)])
                found.append(Cutout(rgba, (xyxy[2:] - xyxy[:2]) * scale, int(sample.class_ids[index])))
    return found


def _pasted(view: View, cutout: Cutout, spread: float, flip: float, random: Random) -> View:
    window = np.array(size_of(view.image))
    sides = cutout.sides * np.exp(spread * random.uniform(-1, 1))
    centre = random.uniform(0, window)
    if len(view.xyxy) and random.random() < 0.5:  # beside another object, and about as near to the camera
        other = view.xyxy[random.integers(len(view.xyxy))]
        if (ratio := (other[3] - other[1]) / sides[1]) > 0.5 and ratio < 2:
            sides = sides * ratio * random.uniform(0.9, 1.2)
        centre = boxes.centres(other) + sides * [
            random.choice([-1, 1]) * random.uniform(0.3, 1),
            random.uniform(0, 0.2),
        ]
    corner, sides = np.round(centre - sides / 2).astype(int), np.maximum(np.round(sides), 2).astype(int)
    left, top, right, bottom = xyxy = boxes.clip(np.array([*corner, *corner + sides]), *window)
    if boxes.area(xyxy) < 0.5 * sides.prod():
        return view
    rgba = cv2.resize(cutout.rgba, sides.tolist(), interpolation=cv2.INTER_LINEAR)
    rgba = rgba[:, :: -1 if random.random() < flip else 1]
    rgba = rgba[top - corner[1] : bottom - corner[1], left - corner[0] : right - corner[0]]
    alpha, image = rgba[..., 3:] / np.float32(255), view.image.copy()
    colours = (rgba[..., :3] * np.float32(np.exp(random.uniform(-0.3, 0.3)))).clip(max=255)
    image[top:bottom, left:right] = alpha * colours + (1 - alpha) * image[top:bottom, left:right]
    seen = boxes.intersection(view.xyxy, xyxy) < _HIDDEN * boxes.area(view.xyxy)
    if not seen.all():
        return view
    return replace(
        view,
        image=image,
        xyxy=np.vstack([view.xyxy, xyxy]),
        class_ids=np.append(view.class_ids, cutout.class_id),
        ignored=np.append(view.ignored, False),
    )


def with_pasted(view: View, objects: Sequence[Cutout], spread: float, flip: float, random: Random) -> View:
    """Adds a few objects, scaled by up to `spread` in the logarithm and mirrored with the chance `flip`."""
    for index in random.integers(len(objects), size=random.integers(1, _MOST + 1)):
        view = _pasted(view, objects[index], spread, flip, random)
    return view
