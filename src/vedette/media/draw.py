"""Boxes, masks and their labels on pictures."""

import colorsys
import os
from collections.abc import Sequence
from functools import cache, lru_cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from vedette.core.detections import Detections
from vedette.core.letterbox import Size, size_of
from vedette.core.masks import IGNORED, histogram, scaled
from vedette.media.canvas import YuvCanvas

Canvas = np.ndarray | YuvCanvas  # an array is RGB
Colour = tuple[int, int, int]
# Pillow looks for these in the system's font folders. All but the last cover Chinese.
_FONTS = ("NotoSansCJK-Regular.ttc", "wqy-microhei.ttc", "msyh.ttc", "Hiragino Sans GB.ttc", "DejaVuSans.ttf")
RIGHT, FALSE, MISSED = (70, 230, 120), (255, 120, 210), (70, 160, 255)  # of predictions against labels


def class_colour(index: int) -> Colour:
    """Golden-ratio steps round the hue circle keep any number of classes apart."""
    red, green, blue = colorsys.hsv_to_rgb((0.13 + index * 0.381966) % 1, 0.6, 1.0)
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


def _paste(canvas: Canvas, patch: np.ndarray, left: int, top: int) -> None:
    """Puts an RGB patch on the picture, moved inside it if need be."""
    width, height = _size(canvas)
    patch = patch[:height, :width]
    left, top = max(0, min(left, width - patch.shape[1])), max(0, min(top, height - len(patch)))
    if isinstance(canvas, YuvCanvas):
        canvas.paste(patch, left, top)
    else:
        canvas[top : top + len(patch), left : left + patch.shape[1]] = patch


def _size(canvas: Canvas) -> Size:
    return canvas.size if isinstance(canvas, YuvCanvas) else size_of(canvas)


def _text_height(canvas: Canvas) -> int:
    return max(11, round(max(_size(canvas)) / 70))


def draw_tag(canvas: Canvas, text: str, x: int, bottom: int, colour: Colour, scale: int = 1) -> None:
    tag = _tag(text, colour, scale * _text_height(canvas))
    _paste(canvas, tag, x, bottom - len(tag))


def draw_boxes(
    canvas: Canvas, xyxy: np.ndarray, texts: Sequence[str], colours: Sequence[Colour], below: bool = False
) -> None:
    """Draws in place, the first box on top. Tags stand on the top edge, or the bottom one if `below`."""
    usual = max(2, round(max(_size(canvas)) / 640))
    rows = list(zip(xyxy.round().astype(int).tolist(), texts, colours, strict=True))
    for (x1, y1, x2, y2), text, colour in reversed(rows):
        line = 1 if min(x2 - x1, y2 - y1) < 8 * usual else usual
        across = np.full((line, x2 - x1 + 2 * line, 3), colour, np.uint8)
        down = np.full((y2 - y1 + line, line, 3), colour, np.uint8)
        for patch, left, top in (
            (across, x1 - line, y1 - line),
            (across, x1 - line, y2),
            (down, x1 - line, y1),
            (down, x2, y1),
        ):
            _paste(canvas, patch, left, top)
        if text:
            draw_tag(canvas, text, x1 - line, y2 if below else y1, colour)


def draw_outline(planes: YuvCanvas, points: np.ndarray) -> None:
    """A zone or a line, in white."""
    cv2.polylines(
        planes.pixels[: planes.size[1]], [points.round().astype(np.int32)], True, 235, 2, cv2.LINE_AA
    )


def annotate(canvas: Canvas, found: Detections) -> None:
    rows = zip(found.tracks, found.labels, found.scores, strict=True)
    texts = [f"#{track} {label}" if track else f"{label} {score:.2f}" for track, label, score in rows]
    draw_boxes(canvas, found.xyxy, texts, [class_colour(index) for index in found.class_ids.tolist()])


def tint(image: np.ndarray, mask: np.ndarray, colours: Sequence[Colour]) -> None:
    """Shades and outlines, in place, each value from 1 up in its colour. The mask is scaled to fit."""
    mask = scaled(mask, size_of(image))
    palette = np.zeros((256, 1, 3), np.uint8)
    palette[1 : 1 + len(colours), 0] = colours
    paint = cv2.applyColorMap(mask, palette)
    edges = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    cv2.copyTo(cv2.addWeighted(image, 0.7, paint, 0.3, 0), mask, image)
    cv2.copyTo(paint, cv2.min(edges, mask), image)


def overlay(image: np.ndarray, mask: np.ndarray, classes: Sequence[str]) -> None:
    """Draws a mask in place, with a key to its classes. Ignored pixels are darkened."""
    colours = [class_colour(index) for index in range(len(classes))]
    tint(image, mask, colours)
    for row, index in enumerate(np.flatnonzero(histogram(mask)[1:IGNORED]).tolist(), 1):
        draw_tag(image, classes[index], 0, row * round(1.3 * _text_height(image)), colours[index])


def contact_sheet(images: Sequence[np.ndarray], cell: Size, columns: int) -> np.ndarray:
    """Pictures no larger than `cell`, in a grid."""
    columns = min(columns, len(images))
    width, height = cell[0] + 4, cell[1] + 4
    sheet = np.full((-(-len(images) // columns) * height, columns * width, 3), 32, np.uint8)
    for index, image in enumerate(images):
        top, left = index // columns * height + 2, index % columns * width + 2
        sheet[top : top + image.shape[0], left : left + image.shape[1]] = image
    return sheet
