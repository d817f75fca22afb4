"""Choosing a fixed number of varied frames from videos and folders, in bounded time and memory."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np

from vedette.core.letterbox import Size
from vedette.data.splits import frame_order
from vedette.labelling.frames import FEWEST_CHANGED, changed_pixels, thumbnail_of
from vedette.media.images import encode_image, is_image, read_reduced
from vedette.media.picture import Picture
from vedette.media.video import read_frames, read_layout
from vedette.utils import files
from vedette.utils.errors import VedetteError
from vedette.utils.progress import progress, say

MOST_FRAMES = 2000
_STEP = 0.5  # the most seconds between the frames of a burst, over which objects can be tracked
_CANDIDATES = 1000  # thumbnails that are held, unless more frames are wanted
_KEYS_PER_BURST = 3  # a video with fewer key frames than this for each burst is decoded whole


@dataclass(frozen=True, eq=False)
class Chosen:
    """A picture to label."""

    source: Path
    stem: str  # for its files
    jpeg: bytes
    size: Size
    time: float | None = None  # seconds into its video; None for a still


Burst = list[Chosen]  # frames close in time, or one still


@dataclass(frozen=True, eq=False)
class _Candidate:
    source: Path
    indices: range  # of a burst's frames
    thumbnail: np.ndarray  # of the first of them


def _spread[T](items: Sequence[T], most: int) -> list[T]:
    most = min(most, len(items))
    return [items[index * len(items) // most] for index in range(most)]


def _varied(candidates: Sequence[_Candidate], count: int) -> set[_Candidate]:
    """Farthest-point sampling up to `count` frames, from the most usual view, which is often empty."""
    thumbnails = [candidate.thumbnail for candidate in candidates]
    alike = [one for one in thumbnails if one.shape == thumbnails[0].shape]
    usual = np.median(_spread(alike, 51), axis=0).astype(np.int16)
    pick = int(np.argmin([changed_pixels(one, usual) for one in thumbnails]))
    distances, chosen = np.full(len(candidates), np.inf), set()
    while count > 0 and distances[pick] >= FEWEST_CHANGED:
        chosen.add(candidates[pick])
        count -= len(candidates[pick].indices)
        distances = np.minimum(distances, [changed_pixels(one, thumbnails[pick]) for one in thumbnails])
        pick = int(distances.argmax())
    return chosen


class _Video:
    def __init__(self, path: Path) -> None:
        self.path, self.layout = path, read_layout(path)
        if self.layout.damage:
            say(f"Problem: {path} is damaged ({self.layout.damage}). Its intact frames are used.")

    def scan(self, count: float, burst: int, room: int) -> Iterator[_Candidate]:
        """At most `room` candidates, from which about `count` frames will be chosen."""
        layout = self.layout
        # A short clip gives closer frames, so that there are enough of them.
        stride = max(1, min(math.floor(_STEP * layout.rate), int(layout.count / count)))
        span = stride * burst
        starts: Sequence[int] = range(0, layout.count, span)
        if _KEYS_PER_BURST * count / burst <= len(layout.keys) < len(starts):
            starts = layout.keys
        starts, read = _spread(starts, room), 0
        for frame in read_frames(self.path, layout, starts):
            end, read = min(frame.index + span, layout.count), read + 1
            yield _Candidate(self.path, range(frame.index, end, stride), thumbnail_of(frame.picture))
        if 2 * read < len(starts) and len(layout.keys) > 1:  # with gradual refresh, key frames start nothing
            self.layout = replace(layout, keys=[0])
            yield from self.scan(count, burst, room)

    def fetch(self, chosen: Sequence[_Candidate], stem: str) -> list[Burst]:
        owners = {index: candidate for candidate in chosen for index in candidate.indices}
        bursts: dict[_Candidate, Burst] = {}
        for frame in read_frames(self.path, self.layout, owners):
            jpeg, name = encode_image(frame.picture.rgb()), f"{stem}-{frame.index:06d}"
            one = Chosen(self.path, name, jpeg, frame.picture.size, frame.time)
            bursts.setdefault(owners[frame.index], []).append(one)
        return list(bursts.values())


def _still(path: Path, stem: str) -> Chosen:
    picture = Picture(path)
    return Chosen(path, stem, encode_image(picture.rgb()), picture.size)


def require_count(count: int) -> None:
    if not 1 <= count <= MOST_FRAMES:
        raise VedetteError(f"--frames runs from 1 to {MOST_FRAMES}, so {count} will not do.")


def choose_frames(paths: Sequence[Path], count: int, burst: int, taken: set[str]) -> list[Burst]:
    """About `count` varied pictures, in order of source and time. Their stems avoid those in `taken`.

    A long video is scanned by its key frames alone, and gives up to `burst` frames from each chosen one.
    """
    room = max(_CANDIDATES, 2 * count)
    paths = sorted(dict.fromkeys(paths), key=frame_order)
    stills, clips = (_spread([p for p in paths if is_image(p) == still], room) for still in (True, False))
    videos: dict[Path, _Video] = {}
    candidates: list[_Candidate] = []
    faults: list[VedetteError] = []
    with progress("Choosing frames") as update:
        for done, path in enumerate(clips + stills):
            update(done / len(clips + stills))
            try:
                if is_image(path):
                    reduced = Picture(read_reduced(path, (320, 320))[0])
                    candidates.append(_Candidate(path, range(1), thumbnail_of(reduced)))
                    continue
                video = videos[path] = _Video(path)
                for candidate in video.scan(count / len(clips), burst, room // len(clips)):
                    candidates.append(candidate)
                    update((done + candidate.indices[0] / video.layout.count) / len(clips + stills))
            except VedetteError as error:
                faults.append(error)
        if not candidates:
            raise faults[0] if faults else VedetteError(f"{paths[0]} has no picture that can be read.")
        for fault in faults:
            say(f"Problem: {fault}")
        chosen, bursts = _varied(candidates, count), list[Burst]()
        for path, group in groupby((one for one in candidates if one in chosen), lambda one: one.source):
            stem = files.claim(files.split_name(path)[0], taken)
            bursts += videos[path].fetch(list(group), stem) if path in videos else [[_still(path, stem)]]
    return bursts
