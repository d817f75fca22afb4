"""Detections: the boxes, scores and classes found in one picture."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vedette.core.boxes import not_overlapped

MAX_DETECTIONS = 300  # per picture
NO_TRACK = -1
_SAME_OBJECT = 0.7  # the IoU above which boxes of different classes are two guesses at one object


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects found in one picture."""

    xyxy: np.ndarray  # (n, 4) corners, in pixels of the picture as displayed
    scores: np.ndarray  # (n,) from 0 to 1
    class_ids: np.ndarray  # (n,) indices into `classes`
    classes: tuple[str, ...]
    track_ids: np.ndarray | None = None  # (n,) from 1, or NO_TRACK; None unless they have been tracked

    @classmethod
    def joined(cls, parts: Sequence[Detections]) -> Detections:
        """All the boxes of one or more parts with the same classes."""
        xyxy, scores, class_ids = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("xyxy", "scores", "class_ids")
        )
        return cls(xyxy, scores, class_ids, parts[0].classes)

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, keep: Any) -> Detections:
        """Selects by a mask, a slice, an index or a list of them: `found[found.scores > 0.8]`."""
        rows = np.atleast_1d(np.arange(len(self))[keep])
        tracks = None if self.track_ids is None else self.track_ids[rows]
        return Detections(self.xyxy[rows], self.scores[rows], self.class_ids[rows], self.classes, tracks)

    @property
    def labels(self) -> list[str]:
        return [self.classes[index] for index in self.class_ids]

    @property
    def tracks(self) -> list[int | None]:
        """Each box's track, or None while it has none."""
        ids = [NO_TRACK] * len(self) if self.track_ids is None else self.track_ids.tolist()
        return [None if number == NO_TRACK else number for number in ids]

    def regions(self) -> Detections:
        """Itself. A `Segmentation` gives the boxes round its regions, so callers need not tell them apart."""
        return self

    def to_json(self) -> list[dict[str, Any]]:
        scores = self.scores.astype(float).round(5).tolist()
        corners = self.xyxy.astype(float).round(2).tolist()
        return [
            {"label": label, "score": score, "box": box}
            | ({} if self.track_ids is None else {"track": track})
            for label, score, box, track in zip(self.labels, scores, corners, self.tracks, strict=True)
        ]

    def to_supervision(self) -> Any:
        """As `supervision.Detections`; that package is the caller's to install."""
        import supervision  # type: ignore[import-not-found, unused-ignore]

        return supervision.Detections(
            xyxy=self.xyxy,
            confidence=self.scores,
            class_id=self.class_ids,
            tracker_id=self.track_ids,
            data={"class_name": np.array(self.labels, dtype=str)},
        )


def distinct_rows(found: Detections, preferred: Collection[str] = (), confidence: float = 0.0) -> np.ndarray:
    """The index of one box per object: a sure one of a preferred label if it has one, or else its best.

    Suppression works within each class, so an object may come under two.
    """
    favoured = np.array([label in preferred for label in found.labels], bool) & (found.scores > confidence)
    ranked = np.lexsort((-found.scores, ~favoured))
    return ranked[not_overlapped(found.xyxy[ranked], _SAME_OBJECT)]
