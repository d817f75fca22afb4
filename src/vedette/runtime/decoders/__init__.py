"""From a network's raw output to boxes or a mask. A new output layout is a function and a row here."""

from collections.abc import Callable

import numpy as np

from vedette.core.card import Card
from vedette.core.detections import MAX_DETECTIONS
from vedette.core.masks import Prediction
from vedette.runtime.decoders import cells, detr, mask, yolo
from vedette.runtime.preprocess import Placement

SCORING_CONFIDENCE = 0.001
# By the name on a model card. Each takes the arguments of `decode`.
DECODERS: dict[str, Callable[[np.ndarray, Card, Placement, float, int], Prediction]] = {
    "binned": cells.decode,
    "anchored": cells.decode,
    "mask": mask.decode,
    "yolo": yolo.decode,
    "yolov5": yolo.decode_v5,
    "yolo-end-to-end": yolo.decode_end_to_end,
    "detr-softmax": detr.decode_softmax,
    "detr-sigmoid": detr.decode_sigmoid,
}


def decode(
    output: np.ndarray, card: Card, placement: Placement, confidence: float, most: int = MAX_DETECTIONS
) -> Prediction:
    """Decodes one picture's output, without its batch axis, to at `most` so many boxes or to a mask."""
    return DECODERS[card.decoder](output, card, placement, confidence, most)
