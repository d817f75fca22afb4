"""Copying pictures and their labels into a workspace. The originals are only read."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from vedette.data.dataset import Dataset, Sample
from vedette.labelling.choosing import Burst
from vedette.labelling.page.workspace import Workspace
from vedette.media.images import read_reduced
from vedette.utils import files
from vedette.utils.errors import VedetteError
from vedette.utils.progress import progress, say
from vedette.utils.text import legible
from vedette.web.edits import Box, Saved


def stems_in(workspace: Workspace) -> set[str]:
    """What a new picture's or video's stem must avoid."""
    stems = [frame.image.stem.casefold() for frame in workspace.frames]
    return {*stems, *(stem.rpartition("-")[0] for stem in stems)}


def _name(path: Path, taken: set[str]) -> str:
    stem, suffix = files.split_name(path)
    return files.claim(legible(stem), taken) + suffix


def _stored_doubt(sample: Sample) -> str:
    """What `frames --find` wrote beside the picture."""
    with suppress(OSError, VedetteError):
        return Saved.read(sample.path.with_suffix(".xml")).notes.get("doubt", "")
    return ""


def take_set(workspace: Workspace, dataset: Dataset, doubts: Mapping[Sample, float] = {}) -> set[Path]:
    """A person's labels count as confirmed. A set keeps its own splits, unless a model labelled any of it.

    Returns the pictures that were copied, which leaves out any that are background only for want of labels.
    """
    faulty = {dataset.root / problem.file for problem in dataset.problems}
    keep_splits = dataset.own_split and not any(sample.model_labelled for sample in dataset.samples)
    splits = {
        sample.path: (split, sample)
        for split, one in dataset.splits.items()
        for sample in one
        if len(sample.xyxy) or sample.path not in faulty
    }
    taken = {frame.image.stem.casefold() for frame in workspace.frames}
    workspace.add_classes(dataset.classes)
    if crowds := sum(int(sample.crowd.any()) for sample in dataset.samples):
        say(f"{crowds} picture(s) have crowd regions, which the editor cannot keep. Box each object there.")
    with progress("Copying") as update:
        for done, (split, sample) in enumerate(splits.values()):
            update(done / len(splits))
            content = sample.embedded or sample.path.read_bytes()
            frame = workspace.add_frame(_name(sample.path, taken), content, split * keep_splits)
            rows = zip(sample.class_ids[~sample.crowd], sample.xyxy[~sample.crowd].tolist(), strict=True)
            boxes = [Box(label=dataset.classes[index], box=box) for index, box in rows]
            if sample.model_labelled:
                doubt = doubts[sample] if doubts else _stored_doubt(sample)
                workspace.write(
                    frame, "model-labelled", boxes, sample.size, model=sample.labelled_by, doubt=doubt
                )
            else:
                workspace.write(frame, "suggested" if sample.crowd.any() else "confirmed", boxes, sample.size)
    return set(splits)


def take_pictures(workspace: Workspace, paths: Sequence[Path]) -> None:
    taken = {frame.image.stem.casefold() for frame in workspace.frames}
    with progress("Copying") as update:
        for done, path in enumerate(paths):
            update(done / len(paths))
            try:
                read_reduced(path, (32, 32))
                workspace.add_frame(_name(path, taken), path.read_bytes())
            except VedetteError as error:
                say(f"Problem: {error}")


def take_frames(workspace: Workspace, bursts: Iterable[Burst]) -> None:
    for frame in (frame for burst in bursts for frame in burst):
        workspace.add_frame(f"{frame.stem}.jpg", frame.jpeg)
