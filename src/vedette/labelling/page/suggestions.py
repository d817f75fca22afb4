"""Boxes that are offered for a frame until a person edits it: a model's, and those carried from before."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np

from vedette.core.boxes import iou
from vedette.labelling.carry import carry
from vedette.labelling.page.workspace import Frame, Workspace
from vedette.labelling.proposals import SURE, Calibration, doubt
from vedette.media.images import read_reduced
from vedette.media.picture import Picture
from vedette.runtime.model import Model
from vedette.utils.threads import parallel_map
from vedette.web.edits import Box

_FURTHEST = 10  # frames that a box is carried through
_SAME = 0.3  # the IoU above which a carried box and a model's are one object


@lru_cache(2 * _FURTHEST)
def _reduced(image: Path) -> tuple[np.ndarray, float]:
    pixels, size = read_reduced(image, (1280, 1280))
    return pixels, pixels.shape[1] / size[0]


def _clip_of(frame: Frame) -> str:
    return frame.image.stem.rstrip("0123456789")


def _carried(frames: list[Frame], number: int) -> list[Box]:
    """The boxes of the last edited frame before this one, as far as they can be followed to it."""
    earlier = range(number - 1, max(number - _FURTHEST, 0) - 1, -1)
    first = next((index for index in earlier if frames[index].edited), None)
    if (
        first is None
        or _clip_of(frames[first]) != _clip_of(frames[number])
        or not (start := frames[first].edited)
    ):
        return []
    before, scale = _reduced(frames[first].image)
    followed = [(one.label, np.array(one.box) * scale) for one in start.boxes]
    for frame in frames[first + 1 : number + 1]:
        after = _reduced(frame.image)[0]
        followed = [
            (label, new) for label, xyxy in followed if (new := carry(xyxy, before, after)) is not None
        ]
        before = after
    return [Box(label=label, box=(xyxy / scale).round(1).tolist()) for label, xyxy in followed]


def offered(frames: list[Frame], number: int) -> tuple[list[Box], int]:
    """A frame's boxes, and how many are carried. A model's box keeps its place and takes the class."""
    frame, added = frames[number], list[Box]()
    boxes = list(frame.shown.boxes) if frame.shown else []
    for one in [] if frame.edited else _carried(frames, number):
        overlaps = iou(np.array([box.box for box in boxes]).reshape(-1, 4), np.array(one.box))
        if overlaps.max(initial=0) > _SAME:
            best = int(overlaps.argmax())
            boxes[best] = Box(label=one.label, box=boxes[best].box)
        else:
            added.append(one)
    return boxes + added, len(added)


def suggest(workspace: Workspace, model: Model) -> Iterator[float]:
    """Pre-labels every frame that no person has edited, and yields the share that is done."""
    card = model.card
    scale = Calibration(
        *(np.full(len(card.classes), x) for x in (card.confidence, (1 + card.confidence) / 2))
    )

    def label(frame: Frame) -> None:
        found = scale(model.infer(picture := Picture(frame.image), card.confidence / 2).regions())
        sure = found[found.scores > SURE]
        rows = zip(sure.labels, sure.xyxy.astype(float).round(1).tolist(), strict=True)
        boxes = [Box(label=label, box=box) for label, box in rows if box[0] < box[2] and box[1] < box[3]]
        with workspace.lock:
            if not frame.edited:
                teacher = frame.labels.get("model-labelled")
                disputed = abs(len(teacher.boxes) - len(boxes)) if teacher else 0
                if new := {box.label for box in boxes} - set(workspace.classes):
                    workspace.add_classes(sorted(new))
                workspace.write(frame, "suggested", boxes, picture.size, doubt=doubt(found) + disputed)

    frames = [frame for frame in workspace.frames if not frame.edited]
    for done, _ in enumerate(parallel_map(label, frames, model.workers), 1):
        yield done / len(frames)
