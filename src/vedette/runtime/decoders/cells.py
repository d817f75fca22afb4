"""Vedette's own detectors: a row of logits for each cell or anchor, which the box coder reads."""

import numpy as np

from vedette.core.box_coder import box_coder
from vedette.core.card import Card
from vedette.core.detections import Detections
from vedette.runtime.decoders.nms import CANDIDATES, candidates, in_picture, nms_with_voting
from vedette.runtime.preprocess import Placement


def decode(output: np.ndarray, card: Card, placement: Placement, confidence: float, most: int) -> Detections:
    coder, floor = box_coder(card), max(confidence / 2, 1e-6)
    places = coder.promising(output, floor)
    rows, class_ids, scores = candidates(coder.scores(output[places]), floor, CANDIDATES * most)
    if not len(rows):
        return Detections(np.empty((0, 4), np.float32), scores, class_ids, card.classes)
    xyxy = coder.boxes(output[places[rows]], coder.grid(card.size)[places[rows]])
    found = in_picture(xyxy, scores, class_ids, card, placement)
    return nms_with_voting(found, card.nms_iou, confidence, most)
