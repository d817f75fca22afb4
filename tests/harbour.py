"""A drawn harbour with exact labels."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

from vedette.core import boxes
from vedette.core.letterbox import fitted
from vedette.media.canvas import YuvCanvas
from vedette.media.draw import draw_tag
from vedette.media.images import write_image
from vedette.media.video import Reduction
from vedette.media.video_writer import write_video

CLASSES = ("ship", "sailboat", "buoy")
WIDTH, HEIGHT = 512, 288
# Each class's aspect, range of widths in pixels, and polygons in a unit square.
_SHAPES = (
    (
        2.6,
        (50, 130),
        [[(0, 0.55), (1, 0.5), (0.88, 1), (0.06, 1)], [(0.1, 0.55), (0.12, 0), (0.3, 0), (0.34, 0.55)]],
    ),
    (0.8, (24, 56), [[(0, 0.8), (1, 0.8), (0.8, 1), (0.15, 1)], [(0.45, 0), (0.95, 0.75), (0.1, 0.75)]]),
    (0.6, (12, 24), [[(0, 0.7), (1, 0.7), (1, 1), (0, 1)], [(0.35, 0), (0.65, 0), (0.75, 0.7), (0.25, 0.7)]]),
)


@dataclass(frozen=True)
class _Object:
    class_id: int
    xyxy: np.ndarray
    colours: list[list[int]]
    speed: float  # pixels per second, to the right


def _scene(random: np.random.Generator) -> tuple[np.ndarray, list[_Object]]:
    horizon = int(random.integers(50, 110))
    tones = np.where(np.arange(HEIGHT)[:, None] < horizon, (170, 195, 220), (40, 95, 130)) * random.uniform(
        0.7, 1.1
    )
    waves = cv2.resize(random.normal(0, 9, (HEIGHT // 3, WIDTH // 16)), (WIDTH, HEIGHT)).astype(float)
    waves[:horizon] /= 4
    sea = (tones[:, None] + waves[..., None] + random.uniform(-12, 12, 3)).clip(0, 255).astype(np.uint8)

    objects: list[_Object] = []
    for class_id in [*range(len(CLASSES)), *random.integers(len(CLASSES), size=3).tolist()]:
        aspect, widths, _ = _SHAPES[class_id]
        width = random.uniform(*widths)
        left, bottom = random.uniform(0, WIDTH - width), random.uniform(horizon + 25, HEIGHT - 20)
        xyxy = np.array([left, bottom - width / aspect, left + width, bottom])
        if not any(boxes.intersection(xyxy, other.xyxy) for other in objects):
            colours = [random.integers(20, 230, 3).tolist(), random.integers(200, 256, 3).tolist()]
            speed = 0 if CLASSES[class_id] == "buoy" else random.uniform(-20, 20)
            objects.append(_Object(class_id, xyxy, colours, speed))
    return sea, objects


def _paint(sea: np.ndarray, objects: list[_Object], seconds: float = 0.0) -> np.ndarray:
    image = sea.copy()
    for thing in objects:
        corner, sides = thing.xyxy[:2] + np.array([thing.speed * seconds, 0]), thing.xyxy[2:] - thing.xyxy[:2]
        for polygon, colour in zip(_SHAPES[thing.class_id][2], thing.colours, strict=True):
            sixteenths = ((corner + sides * polygon - 0.5) * 16).round().astype(np.int32)
            cv2.fillPoly(image, [sixteenths], colour, cv2.LINE_AA, shift=4)
    draw_tag(image, "simulated", 0, HEIGHT, (255, 255, 255))
    return image


def draw_set(folder: Path, count: int, seed: int = 0) -> None:
    """`count` pictures with YOLO labels and no split, as a labelling tool would leave them."""
    random = np.random.default_rng(seed)
    for index in range(count):
        sea, objects = _scene(random)
        write_image(folder / f"{index:04d}.jpg", _paint(sea, objects))
        rows = []
        for thing in objects:
            x, y, width, height = boxes.to_xywh(thing.xyxy) / [WIDTH, HEIGHT, WIDTH, HEIGHT]
            rows.append(
                f"{thing.class_id} {x + width / 2:.5f} {y + height / 2:.5f} {width:.5f} {height:.5f}\n"
            )
        (folder / f"{index:04d}.txt").write_text("".join(rows), encoding="utf-8")
    (folder / "classes.txt").write_text("\n".join(CLASSES), encoding="utf-8")


def film(path, seconds, picture, rate=25):
    """`picture` takes the time."""
    with write_video(path, Fraction(rate)) as add:
        for index in range(round(seconds * rate)):
            add(YuvCanvas.from_rgb(picture(index / rate)), index / rate)
    return path


def draw_clip(path, seconds, seed):
    scene = _scene(np.random.default_rng(seed))
    film(path, seconds, lambda time: _paint(*scene, time))


def staged(time, **places):
    """A rippling sea with an object of each named class, centred at its x. None leaves one out."""
    objects = []
    for name, x in places.items():
        if x is not None:
            aspect, (_, width), _ = _SHAPES[index := CLASSES.index(name)]
            half, y = np.array([width, width / aspect]) * 0.45, 140 + 50 * index
            objects.append(
                _Object(
                    index, np.array([x, y] * 2) + np.concatenate([-half, half]), [[170, 40, 40], [240] * 3], 0
                )
            )
    return _paint(np.roll(_scene(np.random.default_rng(3))[0], round(30 * time), axis=1), objects)


def fitting(frame):
    """For `read_video`: only pictures that fit `frame` are wanted, if it is given."""
    return frame and Reduction(frame, lambda picture: picture.reduced(fitted(picture.size, frame)))
