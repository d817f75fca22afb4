"""From pixels to a network's input, as its card prescribes."""

import numpy as np

from vedette.core.card import Card
from vedette.core.contrast import normalised
from vedette.core.letterbox import pad, resize


def whole_input(pixels: np.ndarray, card: Card) -> np.ndarray:
    """`pixels` are a picture that has been fitted to the input's size."""
    return pad(normalised(pixels) if card.normalises else pixels, card.size)


def tile_input(pixels: np.ndarray, card: Card) -> np.ndarray:
    """`pixels` are one tile, or less, at the picture's own scale."""
    return resize(pad(normalised(pixels) if card.normalises else pixels, card.tile), card.size)
