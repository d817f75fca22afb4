"""Simulated camera faults and harmless changes, to lay over any RGB picture.

Each table holds a change's length in seconds and a function of the picture and the seconds since it began.
"""

from functools import cache

import cv2
import numpy as np

_RANDOM = np.random.default_rng(0)


@cache
def _grain(height, width):
    return np.random.default_rng(1).normal(0, 1, (2 * height, width, 1)).repeat(3, 2).astype(np.float32)


@cache
def _clouds(height, width, seed):
    """A smooth field from 0 to 1."""
    field = cv2.resize(
        np.random.default_rng(seed).random((5, 8)), (width, height), interpolation=cv2.INTER_CUBIC
    )
    return field.clip(0, 1).astype(np.float32)[..., None].repeat(3, 2)


def _bytes(image):
    return cv2.convertScaleAbs(np.maximum(image, 0, dtype=np.float32))


def noisy(image, sigma=2):
    start = _RANDOM.integers(height := len(image))
    grain = _grain(*image.shape[:2])[start : start + height]
    return cv2.addWeighted(image, 1, grain, sigma, 0, dtype=cv2.CV_8U)


def lit(image, gain, offset=0):
    return cv2.convertScaleAbs(image, alpha=gain, beta=offset)


def lamp(image, radius=7, place=(0.6, 0.45)):
    centre = [round(share * side) for share, side in zip(place, image.shape[1::-1], strict=True)]
    return cv2.circle(image.copy(), centre, radius, (255, 245, 220), -1)


def caption(image, height, time):
    text, scale = f"QUAY 2  2027-01-05 21:14:{int(time) % 60:02d}", image.shape[1] / 700
    place = (8, round(height * len(image) + 10 * scale))
    return cv2.putText(image.copy(), text, place, 0, scale, (255, 255, 255), max(1, round(2 * scale)))


def veil(image, share=0.85, colour=(170, 160, 140), patchy=0.0):
    if patchy:
        shares = share + patchy * (2 * _clouds(*image.shape[:2], 2) - 1)
        return _bytes(image + shares * (np.float32(colour) - image))
    return cv2.transform(image, np.column_stack([np.eye(3) * (1 - share), np.multiply(colour, share)]))


def blurred(image, share):
    """`share` is the Gaussian's sigma over the width."""
    side = round(share * image.shape[1] * 4.9) | 1
    return cv2.stackBlur(image, (side, side))


def turned(image, right=0.0, down=0.0, degrees=0.0, zoom=1.0):
    height, width = image.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, zoom)
    matrix[:, 2] += right * width, down * height
    return cv2.warpAffine(image, matrix, (width, height), borderMode=cv2.BORDER_REFLECT)


@cache
def hull(height, width, seed=3):
    """Plating with stacked containers."""
    random = np.random.default_rng(seed)
    image = np.full((height, width, 3), (50, 60, 80), np.uint8)
    for _ in range(50):
        corner = random.random(2) * (width, 0.6 * height)
        far = corner + random.uniform(0.04, 0.15, 2) * (width, height)
        cv2.rectangle(image, corner.astype(int), far.astype(int), random.integers(30, 220, 3).tolist(), -1)
    image[:, :: width // 12] //= 2
    image[:: height // 7] //= 2
    return image


def ship(image, progress):
    """It enters from 0 to 1, fills the view until 2, and has left by 3."""
    height, width = image.shape[:2]
    along = round(progress * width) - np.arange(width)
    inside = (along > 0) & (along < 2 * width)
    image = image.copy()
    image[:, inside] = hull(height, width)[:, along[inside] % width]
    return image


def moored(image, progress=0.0):
    """A ship over a quarter of the picture, which sails out to the left from 0 to 1."""
    height, width = image.shape[:2]
    rows, gone = slice(height // 2, height * 9 // 10), round(progress * width * 0.65)
    stern = hull(height, width)[: rows.stop - rows.start, gone : round(0.65 * width)]
    image = image.copy()
    image[rows, : stern.shape[1]] = stern
    return image


def captioned(image, time):
    return caption(caption(image, 0.06, time), 0.92, time)


def infrared(image):
    """Grey, with bright foliage, less contrast, darker corners and more noise."""
    grey = cv2.transform(image, np.float32([[0.3, 0.9, -0.4]] * 3))
    y, x = np.ogrid[-1 : 1 : len(image) * 1j, -1 : 1 : image.shape[1] * 1j]
    return noisy(_bytes((0.7 * grey + 25) * (1 - 0.25 * (x**2 + y**2))[..., None]), 4)


def night(image, share=1.0):
    """A tenth of the light, but for pools of lamplight."""
    pools = np.square(np.square(_clouds(*image.shape[:2], 4)))
    image = _bytes(image * (1 - share + share * (0.1 + 0.7 * pools)))
    for x in (0.15, 0.4, 0.7, 0.9):
        image = lamp(image, 2, (x, 0.3 + x / 5))
    return image


def rain(image):
    image = veil(image, 0.35, (150, 150, 155))
    for x, y in (_RANDOM.random((150, 2)) * image.shape[1::-1]).astype(int):
        cv2.line(image, (x, y), (x + 2, y + len(image) // 20), (200, 200, 205))
    return blurred(image, 0.002)


def crowd(image, time):
    image, (height, width) = image.copy(), image.shape[:2]
    random = np.random.default_rng(5)
    for _ in range(60):
        x = random.uniform(0.05, 0.25) * time - random.uniform(0.05, 0.6)
        centre = (
            round(width * (x if random.random() < 0.5 else 1 - x)),
            round(height * random.uniform(0.3, 1)),
        )
        cv2.ellipse(
            image, centre, (width // 30, height // 6), 0, 0, 360, random.integers(20, 200, 3).tolist(), -1
        )
    return image


def shadows(image, time):
    field, width = _clouds(*image.shape[:2], 6), image.shape[1]
    field = np.roll(np.hstack([field, field[:, ::-1]]), round(time * width / 10), axis=1)[:, :width]
    return _bytes(image * (1 - 0.55 * (3 * field - 1).clip(0, 1)))


def drifting(image, time):
    """The top third, which outdoors is the sky, slides sideways."""
    return np.vstack([turned(image, 0.002 * time)[: len(image) // 3], image[len(image) // 3 :]])


def _ramp(time, seconds):
    return min(time / seconds, 1)


FAULTS = {
    "black, a lamp": (3, lambda image, t: lamp(lit(image, 0, 3))),
    "black, a caption at 14%": (3, lambda image, t: caption(lit(image, 0, 3), 0.14, t)),
    "black, captions at 50% and 87%": (3, lambda image, t: caption(caption(image * 0, 0.5, t), 0.87, t)),
    "veil": (3, lambda image, t: veil(image)),
    "veil, more noise": (3, lambda image, t: noisy(veil(image), 4)),
    "veil, patchy": (3, lambda image, t: veil(image, patchy=0.12)),
    "veil, coal dust": (3, lambda image, t: veil(image, colour=(45, 42, 40))),
    "veil, a caption": (3, lambda image, t: caption(veil(image), 0.14, t)),
    "veil over 60 s": (63, lambda image, t: veil(image, 0.85 * _ramp(t, 60))),
    "8% light": (3, lambda image, t: lit(image, 0.08)),
    "8% light, a caption": (3, lambda image, t: caption(lit(image, 0.08), 0.87, t)),
    "8% light over 20 s": (23, lambda image, t: lit(image, 1 - 0.92 * _ramp(t, 20))),
    "covered, a caption": (
        3,
        lambda image, t: caption(_bytes(60 + 70 * _clouds(*image.shape[:2], 7)), 0.2, t),
    ),
    "defocused 1.5%": (3, lambda image, t: blurred(image, 0.015)),
    "defocused 3%": (3, lambda image, t: blurred(image, 0.03)),
}
KNOCKS = {
    "knocked 5%": (3, lambda image, t: turned(image, 0.05)),
    "knocked 10% down": (3, lambda image, t: turned(image, 0, 0.1)),
    "knocked 25%": (3, lambda image, t: turned(image, -0.25, 0.05)),
    "rolled 6 degrees": (3, lambda image, t: turned(image, degrees=6)),
    "rolled 20 degrees": (3, lambda image, t: turned(image, degrees=20)),
    "zoomed 1.3 times": (3, lambda image, t: turned(image, zoom=1.3)),
    "another scene": (3, lambda image, t: hull(*image.shape[:2], 8)),
    "turned over 3 s": (6, lambda image, t: turned(image, 0.6 * _ramp(t, 3))),
    "turned over 30 s": (33, lambda image, t: turned(image, 0.15 * _ramp(t, 30))),
}
HARMLESS = {
    "dusk to 20% in 90 s": (95, lambda image, t: lit(image, 1 - 0.8 * _ramp(t, 90))),
    "to a lit quay in 60 s": (65, lambda image, t: night(image, _ramp(t, 60))),
    "infrared": (4, lambda image, t: infrared(image)),
    "exposure 0.45": (4, lambda image, t: lit(image, 0.45)),
    "exposure 1.5": (4, lambda image, t: lit(image, 1.5)),
    "cloud shadows": (5, shadows),
    "drifting clouds": (60, drifting),
    "rain": (4, lambda image, t: rain(image)),
    "a ship fills the view": (15, lambda image, t: ship(image, t / 5)),
    "a crowd": (8, crowd),
    "wind shake 1%": (
        5,
        lambda image, t: turned(image, *_RANDOM.uniform(-0.01, 0.01, 2), _RANDOM.normal(0, 0.2)),
    ),
}
DEPARTURES = {  # harmless too, after pictures that are `moored`
    "a moored ship leaves in 30 s": (35, lambda image, t: moored(image, _ramp(t, 30))),
    "a moored ship is gone at once": (5, lambda image, t: image),
}
