"""From a picture to a network's input, as the card's `preprocessing` prescribes."""

import math
from dataclasses import dataclass

import numpy as np

from vedette.core.card import Card, ForeignCard
from vedette.core.contrast import normalised
from vedette.core.letterbox import Size, fitted, pad, resize
from vedette.media.picture import Picture


@dataclass(frozen=True)
class Placement:
    """Where a picture lies in the network's input. Sizes are (width, height)."""

    picture: Size
    scaled: Size
    canvas: Size  # the whole input
    corner: tuple[int, int] = (0, 0)  # of the scaled picture on the canvas

    def to_picture(self, xyxy: np.ndarray) -> np.ndarray:
        """Takes boxes from input pixels to the picture's own."""
        scale = np.divide(self.picture, self.scaled)
        return (xyxy - np.array(self.corner * 2, np.float32)) * np.tile(scale, 2).astype(np.float32)


def place(picture: Size, card: Card) -> Placement:
    steps, frame = card.preprocessing, card.size
    if steps["fit"] == "stretch":
        return Placement(picture, frame, frame)
    if steps["fit"] == "shortest-edge":  # the frame turns with the picture, and nothing is padded
        scaled = fitted(picture, frame if picture[0] >= picture[1] else (frame[1], frame[0]))
        return Placement(picture, scaled, scaled)
    width, height = fitted(picture, frame, math.ceil if steps.get("round") == "up" else round)
    if multiple := steps.get("multiple"):  # an input of any size needs only the least padding
        frame = width + -width % multiple, height + -height % multiple
    corner = ((frame[0] - width) // 2, (frame[1] - height) // 2) if steps["fit"] == "centre" else (0, 0)
    return Placement(picture, (width, height), frame, corner)


def reduce(picture: Picture, card: Card) -> Picture:
    """The picture with only the pixels that the network takes."""
    return picture.reduced(place(picture.size, card).scaled, card.preprocessing.get("antialias", True))


def preprocess(picture: Picture, card: Card) -> tuple[np.ndarray, Placement]:
    """The (h, w, 3) uint8 RGB image that an engine takes, and where the picture lies in it."""
    pixels, placement = reduce(picture, card).rgb(), place(picture.size, card)
    return pad(
        normalised(pixels) if card.normalises else pixels, placement.canvas, placement.corner
    ), placement


def preprocess_tile(pixels: np.ndarray, card: Card) -> np.ndarray:
    """The same for one tile, or less, at the picture's own scale."""
    return resize(pad(normalised(pixels) if card.normalises else pixels, card.tile), card.size)


def tensors(image: np.ndarray, card: Card) -> dict[str, np.ndarray]:
    """A preprocessed image as the graph's inputs, by name. Vedette's own graphs take it as it is."""
    if not isinstance(card, ForeignCard):
        return {"image": image[None]}
    steps = card.preprocessing
    planes = np.multiply(image.transpose(2, 0, 1)[None], np.float32(steps["scale"]), order="C")
    if "mean" in steps:
        mean, std = (np.array(steps[key], np.float32)[:, None, None] for key in ("mean", "std"))
        planes = (planes - mean) / std
    inputs = {card.input: planes.astype(steps["dtype"], copy=False)}
    if mask := card.pixel_mask:  # nothing is padded, so every pixel counts
        sides = (fixed or side for fixed, side in zip(mask.shape[1:], image.shape[:2], strict=True))
        inputs[mask.name] = np.ones((1, *sides), mask.dtype)
    return inputs
