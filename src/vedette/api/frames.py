"""`frames`: pictures to label from a video, without near-duplicates, or labelled by a teacher."""

import os
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

from vedette.labelling.frames import sampled, save_frame
from vedette.labelling.queries import Words
from vedette.runtime.load import load
from vedette.tasks import task_named
from vedette.utils import files
from vedette.utils.errors import VedetteError
from vedette.utils.files import PathLike
from vedette.utils.units import seconds


def _stem_of(file: Path) -> str:
    return file.stem.rpartition("-")[0]


def _stems_in(folder: Path) -> set[str]:
    return {stem.casefold() for file in folder.rglob("*") for stem in (file.stem, _stem_of(file))}


def _every(video: PathLike, folder: Path, every: float | str, model: PathLike | None) -> dict[str, Any]:
    try:
        gap = seconds(every)
    except ValueError as error:
        raise VedetteError(f"--every {every} will not do: {error}.") from error
    if not (files.exists(source := Path(video)) and source.is_file()):
        shown = "That" if "://" in str(video) else video  # an address may hold a password
        raise VedetteError(f"{shown} is not a video file. Folders and live cameras need --find.")
    loaded = load(model) if model else None
    terms = ascii((source.resolve(), (stat := source.stat()).st_size, stat.st_mtime_ns, gap, str(model)))
    slot = sha256(terms.encode()).hexdigest()[:16]  # several videos may go to one folder at the same time
    written, dropped = 0, 0
    with files.job(folder, slot, f"Another command is writing {video} to {folder}.", slot) as journal:
        if journal.interrupted:
            stem = _stem_of(journal.paths[0])
        else:  # a second video of the same name gets a number
            stem = files.claim(files.split_name(source)[0], _stems_in(folder))
        for index, picture in sampled(source, gap):
            if picture is None:
                dropped += 1
            else:
                save_frame(folder / f"{stem}-{index:06d}.jpg", picture, loaded)
                written += 1
        if loaded and not os.path.lexists(listed := folder / "classes.txt"):
            names = dict.fromkeys(task_named(loaded.card.task).UNLISTED_CLASSES + loaded.card.classes)
            files.write(listed, "".join(f"{name}\n" for name in names).encode())
    return {"out": str(folder), "frames": written, "dropped": dropped, "model_labelled": bool(loaded)}


def frames(
    video: PathLike | Sequence[PathLike],
    *,
    out: PathLike,
    every: float | str | None = None,
    model: PathLike | None = None,
    find: Words | None = None,
    example: Words = (),
    teacher: PathLike | Words | None = None,
    frames: int | None = None,
    record: float | str = "3min",
) -> dict[str, Any]:
    """Writes a frame every so often to `out`, unless it is like an earlier one. `model` pre-labels them.

    With `find` or `example`, a teacher labels a number of varied `frames` instead, and `video` may also be a
    folder, a live camera, or a list of them all.
    """
    sources, folder = [video] if isinstance(video, str | os.PathLike) else list(video), Path(out)
    if find is None and not example:
        if len(sources) != 1 or teacher or frames is not None:
            raise VedetteError("Several sources, --teacher and --frames need --find.")
        return _every(sources[0], folder, "1s" if every is None else every, model)
    if model or every is not None:
        raise VedetteError("--find chooses and labels the frames, so it takes neither --every nor --model.")
    from vedette.api.footage import Footage, labeller
    from vedette.labelling.find import summary, write_set

    label = labeller(Footage(sources, frames, record), find, example, teacher)
    for source in sources:
        files.require_outside(folder, Path(source))
    with files.job(folder, "find", f"Another command is writing to {folder}."):
        write_set(labelled := label(_stems_in(folder)), folder)
    return summary(labelled, folder)
