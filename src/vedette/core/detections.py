"""Detections: the boxes, scores and classes found in one picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

MAX_DETECTIONS = 300  # per picture


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects found in one picture."""

    xyxy: np.ndarray  # (n, 4) corners, in pixels of the picture as displayed
    scores: np.ndarray  # (n,) from 0 to 1
    class_ids: np.ndarray  # (n,) indices into `classes`
    classes: tuple[str, ...]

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
        return Detections(self.xyxy[rows], self.scores[rows], self.class_ids[rows], self.classes)

    @property
    def labels(self) -> list[str]:
        return [self.classes[index] for index in self.class_ids]

    def regions(self) -> Detections:
        """Itself. A `Segmentation` gives the boxes round its regions, so callers need not tell them apart."""
        return self

    def to_json(self) -> list[dict[str, Any]]:
        scores = self.scores.astype(float).round(5).tolist()
        corners = self.xyxy.astype(float).round(2).tolist()
        return [
            {"label": label, "score": score, "box": box}
            for label, score, box in zip(self.labels, scores, corners, strict=True)
        ]

    def to_supervision(self) -> Any:
        """As `supervision.Detections`; that package is the caller's to install."""
        import supervision  # type: ignore[import-not-found, unused-ignore]

        return supervision.Detections(
            xyxy=self.xyxy,
            confidence=self.scores,
            class_id=self.class_ids,
            data={"class_name": np.array(self.labels, dtype=str)},
        )
