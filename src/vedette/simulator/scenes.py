"""Simulated scenes: a set of labelled pictures, and a patrol video with its incidents."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby
from pathlib import Path

import numpy as np

from vedette.data.formats.voc import annotation
from vedette.media.canvas import YuvCanvas
from vedette.media.images import write_image
from vedette.media.video_writer import write_video
from vedette.simulator.paint import ANGLES, CLASSES, HEIGHT, PITCH, WIDTH, Look, Plate, Shot, paint
from vedette.utils import files

RATE = 15  # frames per second
_NORMAL = ({"hb90"}, {"caimei"}, {"caimei", "hb00"})
_SPEED = 0.8 * PITCH  # of the robot, in pixels per second
_STRETCH = 10  # supports, in the middle of which one may be at fault
_SWING = 0.25  # seconds for the plates to fold or open, and for the drum to come or go
_SHORTEST = 1.0  # seconds of an abnormal state that make an incident


@dataclass(frozen=True)
class Incident:
    start: float  # seconds into the clip
    end: float


def _supports(travelled: float) -> range:
    return range(round(travelled / PITCH) - 2, round(travelled / PITCH) + 3)


def draw_set(folder: Path, count: int, seed: int = 0) -> None:
    """`count` pictures with Pascal VOC labels and no split, as LabelImg would leave them."""
    random = np.random.default_rng(seed)
    for index in range(count):
        travelled, cutting = random.uniform(0, 1e4), random.random() < 0.4
        usual = "hb00" if cutting else "hb90"
        states = {
            n: usual if random.random() < 0.35 else str(random.choice(list(ANGLES)))
            for n in _supports(travelled)
        }
        plates = [Plate(n, state, random.uniform(*ANGLES[state])) for n, state in states.items()]
        drum = random.uniform(-300, 300) if cutting else None
        shot = Shot(
            travelled, random.uniform(-18, 18), random.uniform(0.9, 1.1), plates, drum, random.uniform(0, 100)
        )
        image, labels, xyxy = paint(Look.random(random), shot)
        write_image(file := folder / f"simulated-{index:04d}.jpg", image)
        files.write(
            file.with_suffix(".xml"), annotation(file.name, (WIDTH, HEIGHT), labels, xyxy, source="simulated")
        )
    files.write(folder / "classes.txt", "\n".join(CLASSES).encode())


def _state_at(angle: float) -> str:
    """Of a sound plate that is on its way up or down."""
    return (
        "hb00"
        if angle < 5
        else "hb00_30"
        if angle < 30
        else "hb30_60"
        if angle < 60
        else "hb60_90"
        if angle < 85
        else "hb90"
    )


def _patrol(seconds: float, random: np.random.Generator) -> Iterator[Shot]:
    """The robot rolls along the face. On every third stretch it keeps pace with the shearer."""
    stretches = int(seconds * _SPEED / PITCH / _STRETCH) + 2
    cutting, faults = [number % 3 == 1 for number in range(stretches)], {}
    for number in range(stretches):
        if number < 2 or random.random() < 0.6:
            state = str(random.choice([s for s in ANGLES if s != ("hb00" if cutting[number] else "hb90")]))
            support = number * _STRETCH + _STRETCH // 2 + int(random.integers(-1, 2))
            faults[support] = Plate(support, state, random.uniform(*ANGLES[state]))
    folded, phase = 0.0, random.uniform(0, 6)
    for time in np.arange(round(seconds * RATE)) / RATE:
        travelled = _SPEED * time + 20 * np.sin(0.7 * time)
        step = 1 / (RATE * _SWING) * (1 if cutting[int(travelled / PITCH / _STRETCH)] else -1)
        folded = min(max(folded + step, 0), 1)
        angle = 90 * (1 - folded)
        plates = [faults.get(n, Plate(n, _state_at(angle), angle)) for n in _supports(travelled)]
        drum = 130 * np.sin(0.6 * time + phase) - 520 * (1 - folded) if folded else None
        yield Shot(
            travelled,
            12 * np.sin(1.3 * time + phase),
            1 + 0.06 * np.sin(0.3 * time + phase),
            plates,
            drum,
            time,
        )


def draw_clip(path: Path, seconds: float, seed: int) -> list[Incident]:
    """Returns the stretches of time in which the exact labels break the paper's rule."""
    random = np.random.default_rng([1, seed])
    look, abnormal = Look.random(random), []
    with write_video(path, Fraction(RATE)) as add:
        for shot in _patrol(seconds, random):
            image, labels, _ = paint(look, shot)
            add(YuvCanvas.from_rgb(image), shot.time)
            abnormal.append((set(labels) not in _NORMAL, float(shot.time)))
    spells = ([time for _, time in rows] for wrong, rows in groupby(abnormal, lambda row: row[0]) if wrong)
    return [Incident(times[0], times[-1]) for times in spells if times[-1] - times[0] >= _SHORTEST]


def verdict(incidents: list[Incident], starts: list[float], slack: float = 1.0) -> dict[str, int]:
    """How alarms that began at `starts` compare with the truth."""
    within = np.array(
        [[one.start - slack <= start <= one.end + slack for start in starts] for one in incidents], bool
    )
    within = within.reshape(len(incidents), len(starts))
    return {
        "incidents": len(incidents),
        "caught": int(within.any(axis=1).sum()),
        "false_alarms": int((~within.any(axis=0)).sum()),
    }
