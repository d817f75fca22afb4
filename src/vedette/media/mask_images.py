"""Mask images: their pixels are labels, so they are never scaled, stretched or blended."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from vedette.media.images import opened
from vedette.utils.errors import Unreadable

COLOURED = 1 << 24  # added to the packed RGB of a pixel that is not grey
_TINT = 8  # how far lossy compression pulls a grey pixel's channels apart


def colour_of(key: int) -> int:
    """A key of `read_mask` as 0xRRGGBB."""
    return key - COLOURED if key >= COLOURED else key * 0x010101


def _colour_keys(rgba: np.ndarray, lossy: bool) -> np.ndarray:
    rgb, alpha = rgba[..., :3], rgba[..., 3]
    if alpha.min() < alpha.max():  # painted on a transparent layer
        if not rgb[alpha > 0].any() or (rgb == rgb[0, 0]).all():
            return alpha
        rgb = rgb * (alpha[..., None] > 127)
    red, green, blue = rgb.transpose(2, 0, 1).astype(np.int32)
    grey = np.maximum(abs(red - green), abs(blue - green)) <= _TINT * lossy
    return rgb[..., 1] if grey.all() else np.where(grey, green, COLOURED | red << 16 | green << 8 | blue)


def read_mask(path: Path) -> np.ndarray:
    """(h, w) integer keys: a palette index, a grey level with 16-bit white as 255, or a colour."""
    with opened(path) as image:
        lossy = image.format in ("JPEG", "WEBP")
        ImageOps.exif_transpose(image, in_place=True)
        # PNG optimisers turn black and white into a palette, in either order.
        if image.mode == "1" or (image.mode == "P" and image.getpalette() == [255] * 3 + [0] * 3):
            return np.asarray(image.convert("L"))
        if len(image.getbands()) > 1:
            return _colour_keys(np.asarray(image.convert("RGBA")), lossy)
        values = np.asarray(image)
    if values.dtype == np.uint8:
        return values
    if not ((values == values.round()) & (values >= -1) & (values <= 65535)).all():
        raise Unreadable(path, "holds values that are not class numbers")
    return np.where((values == 65535) | (values == -1), 255, values).astype(np.int32)


def encode_mask(mask: np.ndarray) -> bytes:
    """A grey PNG, whose values every library reads back unchanged."""
    Image.fromarray(mask).save(png := io.BytesIO(), "PNG", compress_level=1)
    return png.getvalue()


def decode_mask(png: bytes) -> np.ndarray:
    with opened(png) as image:
        return np.asarray(image)
