"""`--find`: from unlabelled videos and pictures to a model-labelled data set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from vedette.core.boxes import area
from vedette.core.detections import Detections
from vedette.data import duplicates
from vedette.data.dataset import Dataset, Sample
from vedette.data.formats.voc import MODEL_LABELLED, annotation
from vedette.data.splits import SPLIT_VERSION, held_out, last_stretches
from vedette.labelling import proposals, temporal
from vedette.labelling.choosing import Burst, Chosen
from vedette.labelling.proposals import SURE, Teacher, calibrated
from vedette.media.images import read_image, read_reduced
from vedette.reports.label_sheet import write_sheet
from vedette.utils import files
from vedette.utils.errors import VedetteError
from vedette.utils.progress import progress, say

FRAMES, BURST = 80, 3  # that the teachers label by default, and that are taken together from a long video
_VAL_SHARE = 0.12
_TRIED = 6  # pictures on which tiles are tried
_TILES_PAY = 1.25  # how many times as many objects they must find
_LINKED = 0.75  # the most seconds between frames that are tracked across
_FEW_BOXES = 15
_GREY = (640, 640)
_OTHER_WORDS = (
    "Try a commoner English word, several phrasings (--find 'van=van|delivery truck'), or a box round one "
    "such object (--example van=frame.jpg:120,80,260,190). `vedette label` is for what words cannot name."
)


@dataclass(frozen=True)
class Labelled:
    dataset: Dataset  # in memory
    doubts: dict[Sample, float]
    teachers: list[str]
    tiled: bool
    any_colour: bool  # no class can depend on colour
    advice: list[str]


def _propose(teachers: Sequence[Teacher], frames: Sequence[Chosen]) -> tuple[list[Detections], bool]:
    """Each frame's calibrated boxes, and whether tiles were used."""
    raw: list[list[Detections]] = []
    with progress("Labelling") as update:
        for frame in frames:
            update(len(raw) / len(frames))
            image = read_image(frame.jpeg)
            raw.append([proposals.whole(teacher, image) for teacher in teachers])
    found = calibrated(teachers, raw)
    if not (small := proposals.small_classes(found, [frame.size for frame in frames])).any():
        return found, False

    def tiled(index: int) -> list[Detections]:
        image = read_image(frames[index].jpeg)
        return [
            proposals.with_tiles(teacher, image, boxes) if teacher.known[small].any() else boxes
            for teacher, boxes in zip(teachers, raw[index], strict=True)
        ]

    def objects(rows: Sequence[Sequence[Detections]]) -> np.ndarray:
        sure = Detections.joined(calibrated(teachers, rows))
        return np.bincount(sure.class_ids[sure.scores > SURE], minlength=len(small))[small]

    say("Objects are small or missing, so tiles are tried.")
    tried = range(0, len(frames), -(-len(frames) // _TRIED))
    closer = {index: tiled(index) for index in tried}
    if not (objects(list(closer.values())) > _TILES_PAY * objects([raw[i] for i in tried]) + 1).any():
        return found, False
    with progress("Labelling in tiles") as update:
        for index in range(len(frames)):
            update(index / len(frames))
            raw[index] = closer.get(index) or tiled(index)
    return calibrated(teachers, raw), True


def _runs(times: Sequence[float]) -> Iterator[slice]:
    """The stretches of frames that are close enough in time to track across."""
    cuts = [0, *(np.flatnonzero(np.diff(times) > _LINKED) + 1).tolist(), len(times)]
    return (slice(*ends) for ends in pairwise(cuts))


def _mended(frames: Sequence[Chosen], found: Sequence[Detections]) -> Iterator[Detections]:
    for _, group in groupby(zip(frames, found, strict=True), lambda pair: (pair[0].source, pair[0].size)):
        own, boxes = zip(*group, strict=True)
        times = [frame.time or 0.0 for frame in own]
        tracked = [one for run in _runs(times) for one in temporal.along_tracks(boxes[run], times[run])]
        greys = [cv2.cvtColor(read_reduced(frame.jpeg, _GREY)[0], cv2.COLOR_RGB2GRAY) for frame in own]
        yield from temporal.against_background(tracked, greys, greys[0].shape[1] / own[0].size[0])


def _sample(frame: Chosen, found: Detections, labelled_by: str) -> Sample:
    xyxy = found.xyxy.astype(float).round(1)
    return Sample(
        Path(f"{frame.stem}.jpg"),
        frame.size,
        xyxy,
        found.class_ids,
        np.zeros(len(found), bool),
        area(xyxy),
        duplicates.fingerprint(read_reduced(frame.jpeg, duplicates.THUMBNAIL)[0]),
        frame.jpeg,
        labelled_by=labelled_by,
    )


def _split(bursts: Sequence[Burst], samples: dict[Chosen, Sample]) -> dict[str, list[Sample]]:
    """Each video's last stretch is `val`. Stills are split as any set is, unless videos give a `val`."""
    recordings = [
        [[samples[frame] for frame in burst] for burst in group]
        for _, group in groupby((one for one in bursts if one[0].time is not None), lambda one: one[0].source)
    ]
    if val := last_stretches(recordings, _VAL_SHARE):
        splits = {
            name: [s for s in samples.values() if (s in val) == (name == "val")] for name in ("train", "val")
        }
    else:
        splits = held_out({"train": list(samples.values()), "test": []}, _VAL_SHARE, 0, SPLIT_VERSION)
    return {name: split for name, split in splits.items() if split}


def _advice(dataset: Dataset, found: Sequence[Detections]) -> Iterator[str]:
    every = Detections.joined(found)
    for index, (name, count) in enumerate(dataset.counts().items()):
        scores = every.scores[every.class_ids == index]
        if not count:
            yield f"Nothing was found for {name!r}, so it is left out: no model will see one. {_OTHER_WORDS}"
        elif count < _FEW_BOXES:
            yield (
                f"Only {count} box(es) of {name!r} were found, which is few to learn from. "
                "Give a recording in which more of them pass, or more --frames."
            )
        elif np.count_nonzero(np.abs(scores - SURE) < 0.15) > 0.6 * count:
            yield f"The teacher was unsure of many {name!r} boxes. Correct them with `vedette label`."


def label_bursts(bursts: Sequence[Burst], teachers: Sequence[Teacher]) -> Labelled:
    """Labels the chosen frames. A class with no box is left out, so that no rule can rely on one."""
    frames = [frame for burst in bursts for frame in burst]
    names = [teacher.name for teacher in teachers]
    say(f"Labelling {len(frames)} pictures with {' and '.join(names)}.")
    found, tiled = _propose(teachers, frames)
    found = list(_mended(frames, found))
    sure = [one[one.scores > SURE] for one in found]
    used = np.unique(Detections.joined(sure).class_ids)
    samples = [_sample(frame, one, " and ".join(names)) for frame, one in zip(frames, sure, strict=True)]
    every = Dataset(Path(), "voc", found[0].classes, {"train": samples}, [], True)
    samples = [replace(one, class_ids=used.searchsorted(one.class_ids)) for one in every.samples]
    splits = _split(bursts, dict(zip(frames, samples, strict=True)))
    dataset = replace(every, classes=tuple(every.classes[index] for index in used), splits=splits)
    if not used.size:
        raise VedetteError(
            f"Nothing was found for {', '.join(map(repr, every.classes))} in {len(frames)} pictures. "
            f"{_OTHER_WORDS} The pictures: {write_sheet(dataset)}"
        )
    doubts = dict(zip(samples, map(proposals.doubt, found), strict=True))
    any_colour = any(teacher.fixed_classes and teacher.known[used].all() for teacher in teachers)
    return Labelled(dataset, doubts, names, tiled, any_colour, list(_advice(every, found)))


def write_set(labelled: Labelled, out: Path) -> None:
    """Writes Pascal VOC pairs into `train` and `val` under `out`. Call it within a `files.job`."""
    dataset = labelled.dataset
    with files.staged(out) as scratch:
        for split, samples in dataset.splits.items():
            (scratch / split).mkdir()
            for sample in samples:
                file, labels = scratch / split / sample.path, [dataset.classes[i] for i in sample.class_ids]
                notes = {"model": sample.labelled_by, "doubt": labelled.doubts[sample]}
                xml = annotation(file.name, sample.size, labels, sample.xyxy, MODEL_LABELLED, (), **notes)
                file.write_bytes(sample.embedded or b"")
                file.with_suffix(".xml").write_bytes(xml)
        if not (out / "classes.txt").exists():
            (scratch / "classes.txt").write_text("".join(f"{name}\n" for name in dataset.classes), "utf-8")


def summary(labelled: Labelled, out: Path, sheet_folder: Path | None = None) -> dict[str, Any]:
    """Draws the contact sheet, and returns what `frames --find` does."""
    dataset = labelled.dataset
    return {
        "out": str(out),
        "frames": len(dataset.samples),
        "model_labelled": True,
        "teachers": labelled.teachers,
        "tiled": labelled.tiled,
        "any_colour": labelled.any_colour,
        "classes": dataset.counts(),
        "splits": {split: len(samples) for split, samples in dataset.splits.items()},
        "advice": labelled.advice,
        "contact_sheet": str(write_sheet(dataset, sheet_folder)),
    }
