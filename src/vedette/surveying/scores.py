"""Craters scored one by one: one-to-one matches at IoU 0.5, by diameter, with centre and diameter errors."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from vedette.core.boxes import centres, diameters, iou
from vedette.core.card import Card
from vedette.core.letterbox import fitted
from vedette.data.read import read_dataset
from vedette.metrics.evaluation import Evaluation, rates, rounded
from vedette.surveying import circles
from vedette.surveying.circles import craters
from vedette.tasks import task_named
from vedette.utils.files import PathLike
from vedette.utils.text import Table, percent
from vedette.utils.threads import cores, parallel_map

SCORED_FROM = 10  # pixels; catalogues leave out most smaller craters
_BANDS = (0, 10, 15, 20, 40, 80, 160, np.inf)
_STEPS = (3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 60, 80, 100, 150, 200, 300)
_FEWEST = 5  # labels in a band, for it to show anything


def _match(truth: np.ndarray, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices of pairs, the closest first."""
    parts = [np.empty((3, 0))]
    for start in range(0, len(truth), 256):
        overlaps = iou(truth[start : start + 256, None], found)
        rows, columns = np.nonzero(overlaps >= 0.5)
        parts.append(np.stack([rows + start, columns, overlaps[rows, columns]]))
    table, pairs, taken = np.concatenate(parts, axis=1), dict[int, int](), set()
    for row, column in table[:2, np.argsort(-table[2], kind="stable")].astype(int).T.tolist():
        if row not in pairs and column not in taken:
            pairs[row] = column
            taken.add(column)
    return np.array(list(pairs), int), np.array(list(pairs.values()), int)


class CraterScores:
    def __init__(self, pictures: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> None:
        """Each picture gives its labelled boxes, which of them are to be ignored, and its found boxes."""
        hits, missed, false = [], [], []
        for labelled, ignored, found in pictures:
            truth = labelled[~ignored]
            rows, columns = _match(truth, found)
            a, b = truth[rows], found[columns]
            hits.append(
                np.column_stack([diameters(a), diameters(b), np.linalg.norm(centres(a) - centres(b), axis=1)])
            )
            missed.append(diameters(np.delete(truth, rows, axis=0)))
            rest = np.delete(found, columns, axis=0)
            false.append(diameters(rest[iou(rest[:, None], labelled[ignored]).max(axis=1, initial=0) < 0.3]))
        self._hits, self._missed, self._false = map(np.concatenate, (hits, missed, false))

    def band(self, least: float, below: float = np.inf) -> dict[str, Any]:
        """A match and a miss go by the label's diameter, and a false crater by its own."""
        hits, missed, false = (
            (least <= d) & (d < below) for d in (self._hits[:, 0], self._missed, self._false)
        )
        true, found, apart = self._hits[hits].T
        errors = {
            "centre_error_px": apart,
            "diameter_error": abs(found / true - 1),
            "diameter_bias": found / true - 1,
        }
        return {
            "craters": int(hits.sum() + missed.sum()),
            **rounded(rates(hits.sum(), hits.sum() + false.sum(), hits.sum() + missed.sum())),
            **{
                name: round(float(np.median(values)), 4) if len(values) else None
                for name, values in errors.items()
            },
        }

    @property
    def reliable_from(self) -> int | None:
        """The least diameter with a recall and a precision of one half, both there and over all larger."""
        for least in _STEPS:
            near, above = self.band(least, 1.25 * least), self.band(least)
            if near["craters"] >= _FEWEST and all(
                one[key] >= 0.5 for one in (near, above) for key in ("recall", "precision")
            ):
                return least
        return None

    @property
    def summary(self) -> dict[str, Any]:
        bands = {
            f"{low} to {high}".replace("to inf", "up"): self.band(low, high) for low, high in pairwise(_BANDS)
        }
        return {
            "from_px": SCORED_FROM,
            **self.band(SCORED_FROM),
            "reliable_from_px": self.reliable_from,
            "bands": bands,
        }


def crater_table(summary: Mapping[str, Any]) -> Table:
    cells = (
        [
            name,
            str(row["craters"]),
            *(percent(row[key]) for key in ("precision", "recall", "f1", "diameter_error")),
            "-" if row["centre_error_px"] is None else f"{row['centre_error_px']:.1f}",
        ]
        for name, row in [*summary["bands"].items(), (f"all from {summary['from_px']}", summary)]
    )
    return [["Diameter, px", "Craters", "P", "R", "F1", "Diameter error, %", "Centre error, px"], *cells]


def score_craters(evaluation: Evaluation, data: PathLike, split: str) -> dict[str, Any]:
    """Craters that touch are one region in a mask, so a set's boxes are the truth wherever it has them."""
    boxed = (
        {one.path: one for one in read_dataset(data, "detect", only=split).samples}
        if task_named(evaluation.task).DENSE
        else {}
    )

    def boxes(index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sample = boxed.get(evaluation.samples[index].path, evaluation.samples[index])
        return sample.xyxy, sample.crowd, circles.craters(evaluation.found(index)).xyxy

    return CraterScores(parallel_map(boxes, range(len(evaluation.samples)), cores())).summary


def reliable_diameter(evaluation: Evaluation, card: Card) -> int | None:
    """The least diameter, in pixels of a tile, that the model finds reliably."""

    def boxes(index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sample = evaluation.samples[index]
        scale = 1 if card.tiled else fitted(sample.size, card.tile)[0] / sample.size[0]
        return sample.xyxy * scale, sample.crowd, craters(evaluation.found(index)).xyxy * scale

    return CraterScores(parallel_map(boxes, range(len(evaluation.samples)), cores())).reliable_from
