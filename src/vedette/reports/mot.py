"""Writing tracks in MOTChallenge's text format."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from vedette.core.boxes import to_xywh
from vedette.runtime.model import Result
from vedette.runtime.sources import Source, expand, is_still
from vedette.utils import files
from vedette.utils.errors import VedetteError


def track_files(sources: Sequence[Source], out: Path) -> dict[str, Path]:
    """Each video's file. Refuses, before any is read, if one is there already."""
    taken: set[str] = set()
    videos = [source for source in expand(sources) if isinstance(source, Path) and not is_still(source)]
    paths = {str(video): out / f"{files.claim(files.split_name(video)[0], taken)}.txt" for video in videos}
    if not paths:
        raise VedetteError("--mot writes the tracks of videos, and none was given.")
    for path in paths.values():
        files.require_replaceable(path)
    return paths


def saving_tracks(results: Iterator[Result], paths: dict[str, Path]) -> Iterator[Result]:
    """Passes the results on. A line has the frame from 1, the track, left, top, width, height and score."""
    for source, group in groupby(results, lambda result: result.source):
        if source not in paths:
            yield from group
            continue
        lines = []
        try:
            for result in group:
                found = result.detections
                for track, box, score in zip(found.tracks, to_xywh(found.xyxy), found.scores, strict=True):
                    if track:
                        place = ",".join(f"{value:.2f}" for value in box)
                        lines.append(f"{result.frame + 1},{track},{place},{score:.4f},-1,-1,-1\n")
                yield result
        finally:
            files.write(paths.pop(source), "".join(lines).encode())
