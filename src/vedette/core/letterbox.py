"""Fitting a picture to a network's input: the preprocessing of training, scoring and deployment."""

from collections.abc import Callable

import cv2
import numpy as np

Size = tuple[int, int]  # width, height in pixels
PAD = 114  # the grey that fills what the picture does not cover


def fitted(picture: Size, frame: Size, rounding: Callable[[float], int] = round) -> Size:
    """The largest size with the picture's aspect that fits in `frame`."""
    scale = min(frame[0] / picture[0], frame[1] / picture[1])
    width, height = (max(1, rounding(round(side * scale, 9))) for side in picture)
    return width, height


def size_of(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]


def resize(image: np.ndarray, size: Size, antialias: bool = True) -> np.ndarray:
    """One linear step. With `antialias`, exact halvings come first, which OpenCV does fast."""
    while antialias and image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        half = (image.shape[1] // 2, image.shape[0] // 2)
        image = cv2.resize(image, half, interpolation=cv2.INTER_LINEAR)
    return image if size_of(image) == size else cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


def letterbox(image: np.ndarray, frame: Size) -> np.ndarray:
    """`image`, (h, w, 3) uint8, scaled to fit `frame` and placed at its top left."""
    return pad(resize(image, fitted(size_of(image), frame)), frame)


def pad(image: np.ndarray, frame: Size, corner: tuple[int, int] = (0, 0)) -> np.ndarray:
    """`image` on a grey canvas of the size `frame`, with its top left at `corner`."""
    (width, height), (left, top) = size_of(image), corner
    borders = top, frame[1] - height - top, left, frame[0] - width - left
    return cv2.copyMakeBorder(image, *borders, cv2.BORDER_CONSTANT, value=(PAD, PAD, PAD))
