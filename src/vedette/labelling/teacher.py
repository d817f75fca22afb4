"""Any ONNX detector as a teacher. It has no features to imitate, so it teaches by labelling pictures."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from vedette.core.boxes import area, iou
from vedette.data.dataset import Dataset, Sample
from vedette.labelling.frames import sampled, save_frame
from vedette.media.picture import Picture
from vedette.runtime.model import Model
from vedette.runtime.sources import expand, is_still
from vedette.tasks.scoring import validation
from vedette.utils import files
from vedette.utils.errors import VedetteError
from vedette.utils.progress import progress, say
from vedette.utils.threads import parallel_map

_EVERY = 0.5  # seconds between the frames that are taken from a video
_SCORED_ON = 100  # validation pictures at most
_SAME = 0.3  # the IoU with any label above which a teacher's box is of an object that has one


def label_pictures(source: Path, teacher: Model, out: Path, only: Collection[str] = ()) -> None:
    """Writes a video's frames, or a folder's pictures and frames, to `out` as a model-labelled set."""
    taken: set[str] = set()
    paths = [path for path in expand([source]) if isinstance(path, Path)]
    files.require_outside(out, source)
    say(f"{source} has no labels, so the teacher labels it in {out}.")
    with progress("Labelling") as update:
        for done, path in enumerate(paths):
            update(done / len(paths))
            stem = files.claim(files.split_name(path)[0], taken)
            try:
                for index, picture in [(0, Picture(path))] if is_still(path) else sampled(path, _EVERY):
                    if picture:
                        save_frame(out / f"{stem}-{index:06d}.jpg", picture, teacher, only)
            except VedetteError as error:
                say(f"Problem: {error}")
    if not out.is_dir():
        raise VedetteError(f"{source} has no picture that can be read.")


def fill_labels(dataset: Dataset, teacher: Model) -> tuple[Dataset, dict[str, Any]]:
    """Adds to the training labels each object that only the teacher finds. Also returns the teacher's scores.

    Its threshold is the one with the best F1 on the validation set, whose labels stay as they are.
    """
    if not set(dataset.classes) & set(teacher.card.classes):
        raise VedetteError(
            f"The teacher finds none of {', '.join(dataset.classes)}. Classes are matched by name, "
            f"and it has: {', '.join(teacher.card.classes)}."
        )
    scores = validation(dataset, {"val_images": _SCORED_ON})(teacher).headline
    ids = np.array([dataset.classes.index(n) if n in dataset.classes else -1 for n in teacher.card.classes])

    def filled(sample: Sample) -> Sample:
        found = teacher.infer(Picture(sample.source), scores["confidence"]).regions()
        xyxy = found.xyxy.round().astype(float)  # whole pixels, so that a resumed run gets the same labels
        unlabelled = iou(xyxy[:, None], sample.xyxy).max(axis=1, initial=0) < _SAME
        new = unlabelled & (ids[found.class_ids] >= 0) & (area(xyxy) > 0)
        return replace(
            sample,
            xyxy=np.concatenate([sample.xyxy, xyxy[new]]),
            class_ids=np.append(sample.class_ids, ids[found.class_ids[new]]),
            crowd=np.append(sample.crowd, np.zeros(new.sum(), bool)),
            areas=np.append(sample.areas, area(xyxy[new])),
        )

    train, taught = dataset.split("train"), list[Sample]()
    with progress("The teacher is labelling") as update:
        for sample in parallel_map(filled, train, teacher.workers):
            update(len(taught) / len(train))
            taught.append(sample)
    added = sum(len(new.xyxy) - len(old.xyxy) for new, old in zip(taught, train, strict=True))
    say(f"The teacher added {added} model-labelled box(es) to {len(train)} training pictures.")
    facts = {"network": teacher.card.network, "scores": scores, "added_boxes": added}
    return replace(dataset, splits=dataset.splits | {"train": taught}), facts
