"""Boxes and their labels on pictures."""

import colorsys
import os
from collections.abc import Sequence
from functools import cache, lru_cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from vedette.core.detections import Detections
from vedette.core.letterbox import Size, size_of

Colour = tuple[int, int, int]
# Pillow looks for these in the system's font folders. All but the last cover Chinese.
_FONTS = ("NotoSansCJK-Regular.ttc", "wqy-microhei.ttc", "msyh.ttc", "Hiragino Sans GB.ttc", "DejaVuSans.ttf")


def class_colour(index: int) -> Colour:
    """Golden-ratio steps round the hue circle keep any number of classes apart."""
    red, green, blue = colorsys.hsv_to_rgb((0.13 + index * 0.381966) % 1, 0.7, 1.0)
    return round(red * 255), round(green * 255), round(blue * 255)


@cache
def _font(height: int, ascii_only: bool) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in () if ascii_only else (os.environ.get("VEDETTE_FONT", _FONTS[0]), *_FONTS):
        try:
            return ImageFont.truetype(name, height)
        except OSError:
            continue
    return ImageFont.load_default(height)


@lru_cache(maxsize=1024)
def _tag(text: str, colour: Colour, height: int) -> np.ndarray:
    text = " ".join(text.split())[:80]
    font = _font(height, text.isascii())
    tag = Image.new("RGB", (round(font.getlength(text)) + 6, round(height * 1.3)), colour)
    ImageDraw.Draw(tag).text((3, tag.height / 2), text, font=font, fill=(0, 0, 0), anchor="lm")
    return np.asarray(tag)


def draw_tag(image: np.ndarray, text: str, x: int, bottom: int, colour: Colour) -> None:
    """Text on a coloured patch, moved inside the picture if need be."""
    width, height = size_of(image)
    tag = _tag(text, colour, max(11, round(max(width, height) / 70)))[:height, :width]
    left = max(0, min(x, width - tag.shape[1]))
    top = max(0, min(bottom - len(tag), height - len(tag)))
    image[top : top + len(tag), left : left + tag.shape[1]] = tag


def draw_boxes(
    image: np.ndarray, xyxy: np.ndarray, texts: Sequence[str], colours: Sequence[Colour], below: bool = False
) -> None:
    """Draws in place, the first box on top. Tags stand on the top edge, or the bottom one if `below`."""
    thickness = max(2, round(max(image.shape) / 640))
    for box, text, colour in reversed(
        list(zip(xyxy.round().astype(int).tolist(), texts, colours, strict=True))
    ):
        tiny = min(box[2] - box[0], box[3] - box[1]) < 8 * thickness
        cv2.rectangle(image, box[:2], box[2:], colour, 1 if tiny else thickness)
        if text:
            draw_tag(image, text, box[0], box[3 if below else 1], colour)


def annotate(image: np.ndarray, found: Detections) -> np.ndarray:
    """A copy of an RGB picture with the detections drawn on it."""
    drawn = image.copy()
    texts = [f"{label} {score:.2f}" for label, score in zip(found.labels, found.scores, strict=True)]
    draw_boxes(drawn, found.xyxy, texts, [class_colour(index) for index in found.class_ids.tolist()])
    return drawn


def contact_sheet(images: Sequence[np.ndarray], cell: Size, columns: int) -> np.ndarray:
    """Pictures no larger than `cell`, in a grid."""
    columns = min(columns, len(images))
    width, height = cell[0] + 4, cell[1] + 4
    sheet = np.full((-(-len(images) // columns) * height, columns * width, 3), 32, np.uint8)
    for index, image in enumerate(images):
        top, left = index // columns * height + 2, index % columns * width + 2
        sheet[top : top + image.shape[0], left : left + image.shape[1]] = image
    return sheet
