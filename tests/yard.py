"""A drawn yard with balls that roll through it, and a teacher that finds them by colour."""

import cv2
import numpy as np
import rig

from vedette.core.detections import Detections
from vedette.core.masks import regions

SIZE, RATE, RADIUS = (320, 192), 8, 18
COLOURS = {"red ball": (220, 20, 20), "blue ball": (20, 20, 220)}
GROUND = cv2.resize(np.random.default_rng(0).integers(100, 150, (24, 40), np.uint8), SIZE)


def balls(index):
    """The centre of each ball that frame `index` shows. The first eight are empty."""
    if index < 8:
        return {}
    return {"red ball": (30 + (6 * index) % 260, 55), "blue ball": (290 - (4 * index) % 260, 140)}


def picture(shown, radius=RADIUS):
    image = np.dstack([GROUND] * 3)
    for name, centre in shown.items():
        cv2.circle(image, centre, radius, COLOURS[name], -1, cv2.LINE_AA)
    return image


def film(path, frames=48, **options):
    return rig.encode(path, (picture(balls(index)) for index in range(frames)), RATE, **options)


def found(rows, classes=("a", "b")):
    """Detections from rows of x1, y1, x2, y2, score and class."""
    table = np.array(rows, float).reshape(-1, 6)
    return Detections(table[:, :4], table[:, 4], table[:, 5].astype(int), classes)


class Teacher:
    """Finds the classes that are named in COLOURS, if they are at least `least` of the picture's width."""

    name, fixed_classes = "painter", False

    def __init__(self, queries, least=0.0):
        self.classes, self.least, self.calls = tuple(query.name for query in queries), least, 0
        self.known, self.least_threshold = np.ones(len(queries), bool), np.full(len(queries), 0.1)

    def propose(self, image):
        self.calls += 1
        rows = [[0, 0, 9, 9, 0.03, 0]]
        for index, name in enumerate(self.classes):
            _, xyxy, areas = regions(np.abs(image - np.array(COLOURS.get(name, 999))).max(axis=2) < 70)
            seen = (areas > 12) & (xyxy[:, 2] - xyxy[:, 0] > self.least * image.shape[1])
            rows += [[*box, 0.6, index] for box in xyxy[seen]]
        return [found(rows, self.classes)]
