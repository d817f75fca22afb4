"""DETR and its successors: a row for each query, which needs no suppression.

A row holds the box's centre and size as shares of the input, and then the class logits.
"""

import numpy as np

from vedette.core.box_coder import sigmoid
from vedette.core.boxes import from_cxcywh
from vedette.core.card import Card
from vedette.core.detections import Detections
from vedette.runtime.decoders.nms import candidates, in_picture
from vedette.runtime.preprocess import Placement


def _best(
    output: np.ndarray, scores: np.ndarray, card: Card, placement: Placement, confidence: float, most: int
) -> Detections:
    rows, class_ids, scores = candidates(scores, confidence, most)
    xyxy = from_cxcywh(output[rows, :4]) * np.array(placement.canvas * 2, np.float32)
    found = in_picture(xyxy, scores, class_ids, card, placement)
    return found[np.argsort(-found.scores, kind="stable")]


def decode_softmax(
    output: np.ndarray, card: Card, placement: Placement, confidence: float, most: int
) -> Detections:
    """DETR and YOLOS: the last logit means no object, and a query names one class."""
    weights = np.exp(output[:, 4:] - output[:, 4:].max(axis=1, keepdims=True))
    scores = weights[:, :-1] / weights.sum(axis=1, keepdims=True)
    return _best(output, scores * (scores == scores.max(axis=1)[:, None]), card, placement, confidence, most)


def decode_sigmoid(
    output: np.ndarray, card: Card, placement: Placement, confidence: float, most: int
) -> Detections:
    """Conditional and Deformable DETR, RT-DETR and D-FINE: each class is scored on its own."""
    return _best(output, sigmoid(output[:, 4:]), card, placement, confidence, most)
