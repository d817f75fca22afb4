"""Drawing one view of the face: the coal wall, hinged plates, the shearer's drum, dust and lamplight."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from vedette.core import boxes
from vedette.media.draw import draw_tag

WIDTH, HEIGHT = 640, 352
PITCH = 230  # pixels from one roof support to the next
# Each state of a plate, and the degrees by which it has swung down from the roof.
ANGLES = {
    "hb00": (0, 1),
    "hb00_30": (15, 26),
    "hb30_60": (36, 54),
    "hb60_90": (62, 76),
    "hb90": (88, 92),
    "hb90yc": (88, 92),
    "hb90_120": (106, 118),
    "hbyc": (88, 92),
}
CLASSES = ("caimei", *ANGLES)
_HINGE, _LENGTH, _BREADTH, _DRUM = 62, 125, 135, 66
_SEEN = 0.5  # the share of an object that must be in view for it to be labelled


@dataclass(frozen=True)
class Plate:
    support: int
    state: str
    angle: float


@dataclass(frozen=True)
class Look:
    """What differs from one face to another."""

    wall: np.ndarray  # a texture that repeats along the face
    paint: np.ndarray  # the plates' colour
    drum: np.ndarray
    haze: np.ndarray
    dust: float
    lamp: float

    @classmethod
    def random(cls, random: np.random.Generator) -> Look:
        grain = sum(
            cv2.resize(random.normal(0, 9, (HEIGHT // n, WIDTH // n // 2)), (WIDTH, HEIGHT))
            for n in (3, 8, 22)
        )
        wall = (
            (random.uniform(42, 62) + np.asarray(grain)[..., None] * [1, 1, 1.08])
            .clip(0, 255)
            .astype(np.uint8)
        )
        paints = [(205, 200, 190), (215, 170, 60), (190, 95, 60), (150, 170, 190)]
        return cls(
            np.hstack([wall, wall[:, ::-1]]),
            random.choice(paints) * random.uniform(0.8, 1.05, 3),
            np.array([165, 60, 45]) * random.uniform(0.7, 1.2, 3),
            random.random((6, 64), np.float32),
            random.uniform(0.15, 0.45),
            random.uniform(0.85, 1.3),
        )


@dataclass(frozen=True)
class Shot:
    travelled: float  # pixels along the face, at the picture's centre
    tilt: float  # pixels
    zoom: float
    plates: list[Plate]
    drum: float | None  # pixels from the picture's centre
    time: float


@cache
def _grain() -> np.ndarray:
    return np.random.default_rng(0).normal(0, 3, (2 * HEIGHT, WIDTH, 3)).astype(np.int8)


class _Canvas:
    def __init__(self, look: Look, shot: Shot) -> None:
        self._zoom, self._origin = shot.zoom, np.array([WIDTH / 2 - shot.travelled * shot.zoom, shot.tilt])
        matrix = np.column_stack(
            [np.eye(2) * shot.zoom, [WIDTH / 2 - float(shot.travelled) % (2 * WIDTH) * shot.zoom, shot.tilt]]
        )
        self.image = cv2.warpAffine(look.wall, matrix, (WIDTH, HEIGHT), borderMode=cv2.BORDER_WRAP)

    def fill(self, outline: object, colour: object) -> np.ndarray:
        """Paints a polygon that is given in the face's pixels, and returns its box in the picture's."""
        points = np.array(outline, float) * self._zoom + self._origin
        shade = np.broadcast_to(np.array(colour, float), 3).tolist()
        cv2.fillPoly(
            self.image, [((points - 0.5) * 16).round().astype(np.int32)], shade, cv2.LINE_AA, shift=4
        )
        return np.concatenate([points.min(axis=0), points.max(axis=0)])

    def bar(self, left: float, top: float, right: float, bottom: float, colour: object) -> None:
        self.fill([(left, top), (right, top), (right, bottom), (left, bottom)], colour)


def _support(canvas: _Canvas, look: Look, plate: Plate) -> np.ndarray:
    x, turn = plate.support * PITCH, np.radians(plate.angle)
    paint = look.paint * (0.88 + 0.12 * np.sin(plate.support * 12.9))
    canvas.bar(x - PITCH / 2 + 5, -80, x + PITCH / 2 - 5, _HINGE - 6, paint * 0.5)
    canvas.bar(x - PITCH / 2 + 5, _HINGE - 16, x + PITCH / 2 - 5, _HINGE - 6, paint * 0.35)
    # Seen from a little to one side, the tip swings out sideways as well as down.
    tip = _LENGTH * np.array([-0.42 * np.cos(turn), 0.13 + 0.87 * np.sin(turn)])

    def on_plate(*places: tuple[float, float]) -> np.ndarray:
        return np.array([(x + _BREADTH * (across - 0.5), _HINGE) + down * tip for across, down in places])

    outline = on_plate((0, 0), (1, 0), (1, 1), (0, 1))
    if plate.state in ("hb90yc", "hb90_120"):  # clear of the wall, it throws a shadow
        canvas.fill(outline + np.array([[16, 0], [16, 0], [16, 18], [16, 18]]), 4)
    if plate.state == "hbyc":
        outline = on_plate(
            (0, 0), (1, 0), (1, 0.45), (0.8, 0.55), (0.75, 0.8), (0.55, 0.7), (0.45, 1), (0, 1)
        )
    box = canvas.fill(outline, paint * (0.7 + 0.3 * np.sin(turn)))
    for rib in (0.15, 0.5, 0.85):
        reach = 0.45 if plate.state == "hbyc" and rib > 0.3 else 0.92
        canvas.fill(
            on_plate((rib - 0.03, 0.06), (rib + 0.03, 0.06), (rib + 0.03, reach), (rib - 0.03, reach)),
            paint * 0.5,
        )
    for pin in (-0.35, 0.35):
        canvas.bar(x + pin * _BREADTH - 7, _HINGE - 9, x + pin * _BREADTH + 7, _HINGE + 3, 25)
    return box


def _shearer(canvas: _Canvas, look: Look, x: float, time: float) -> np.ndarray:
    centre = np.array([x, 235 + 6 * np.sin(time)])

    def ring(radii: float | list[int], count: int) -> np.ndarray:
        turns = np.linspace(0, 2 * np.pi, count, endpoint=False) + 5 * time
        return centre + np.resize(radii, count)[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])

    canvas.fill(
        centre + np.array([(0, -22), (-260, 60), (-260, 200), (-150, 200), (10, 25)]), look.drum * 0.55
    )
    box = canvas.fill(ring([_DRUM, _DRUM - 14], 36), 175)
    canvas.fill(ring(_DRUM - 12, 36), look.drum)
    canvas.fill(ring([_DRUM - 16, 14], 8), look.drum * 0.5)
    canvas.fill(ring(13, 12), 150)
    return box


def _air(image: np.ndarray, look: Look, shot: Shot) -> np.ndarray:
    """Dust drifts past and thickens at the drum, and the robot's lamp wanders over the wall."""
    y, x = np.mgrid[-1:1:22j, -1:1:40j].astype(np.float32)
    haze = cv2.remap(
        look.haze,
        4 * x + np.float32(shot.time + shot.travelled / 90),
        2 * y + 2.5,
        cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_WRAP,
    )
    veil = look.dust * haze
    if shot.drum is not None:
        veil += 0.25 * haze * np.exp(-3 * ((x - 2 * shot.drum / WIDTH) ** 2 + (y - 0.4) ** 2))
    light = look.lamp * (
        0.45 + 0.65 * np.exp(-1.1 * (x - 0.45 * np.sin(0.4 * shot.time)) ** 2 - 0.5 * (y + 0.2) ** 2)
    )
    gain, glow = (
        cv2.resize((field[..., None] * tint).clip(0, 255).astype(np.uint8), (WIDTH, HEIGHT))
        for field, tint in ((light * (1 - veil), [128, 126, 120]), (light * veil, [150, 140, 122]))
    )
    start = int(shot.time * 7919) % HEIGHT
    lit = cv2.add(cv2.multiply(image, gain, scale=1 / 128), glow)
    return cv2.add(lit, _grain()[start : start + HEIGHT], dtype=cv2.CV_8U)


def paint(look: Look, shot: Shot) -> tuple[np.ndarray, list[str], np.ndarray]:
    """The picture, and the labels and boxes of what is in it."""
    canvas = _Canvas(look, shot)
    canvas.bar(shot.travelled - WIDTH, 318, shot.travelled + WIDTH, 500, 30)  # the conveyor
    objects = [(plate.state, _support(canvas, look, plate)) for plate in shot.plates]
    if shot.drum is not None:
        objects.append(("caimei", _shearer(canvas, look, shot.travelled + shot.drum, shot.time)))
    whole = np.array([box for _, box in objects]).reshape(-1, 4)
    xyxy = boxes.clip(whole, WIDTH, HEIGHT)
    seen = boxes.area(xyxy) >= _SEEN * boxes.area(whole)
    image = _air(canvas.image, look, shot)
    draw_tag(image, "simulated", WIDTH, HEIGHT, (255, 255, 255))
    return image, [label for (label, _), shown in zip(objects, seen, strict=True) if shown], xyxy[seen]
