"""Image files to RGB arrays, as a viewer displays them."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from vedette.core import files
from vedette.core.errors import Unreadable, VedetteError
from vedette.core.letterbox import Size, fitted, resize

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP")


# Pillow refuses at twice the size at which it warns, and that refusal is the limit here.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def is_image(path: Path) -> bool:
    return files.split_name(path)[1].lower() in IMAGE_SUFFIXES


def value_range(sample: np.ndarray) -> tuple[float, float]:
    """What to show as black and as white. Percentiles keep a few hot pixels from taking the whole range."""
    known = sample[np.isfinite(sample)].astype(np.float32)
    low, high = np.percentile(known, [0.01, 99.99]).tolist() if known.size else (0, 1)
    return low, high


def stretched(values: np.ndarray, low: float, high: float) -> np.ndarray:
    levels = (values.astype(np.float32) - low) * (255 / (high - low or 1))
    return np.nan_to_num(levels, copy=False).clip(0, 255, out=levels).round().astype(np.uint8)


def as_rgb(pixels: np.ndarray) -> np.ndarray:
    """Any grey, RGB or RGBA array as (h, w, 3) uint8. Deeper pixels are stretched over their own range."""
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    if pixels.ndim not in (2, 3) or channels not in (1, 3, 4) or not pixels.size:
        raise VedetteError(f"An image array is (height, width) or (height, width, 3), not {pixels.shape}.")
    pixels = np.atleast_3d(pixels)[..., :3]
    if pixels.dtype != np.uint8:
        pixels = stretched(pixels, *value_range(pixels[:: 1 + len(pixels) // 512]))
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if channels == 1 else np.ascontiguousarray(pixels)


@contextmanager
def opened(source: Path | bytes) -> Iterator[Image.Image]:
    try:
        with Image.open(
            source if isinstance(source, Path) else io.BytesIO(source), formats=_FORMATS
        ) as image:
            yield image
    except UnidentifiedImageError as error:
        raise Unreadable(source, "not an image, or damaged") from error
    except Image.DecompressionBombError as error:
        limit = f"over the limit of {2 * (Image.MAX_IMAGE_PIXELS or 0) // 10**6} megapixels"
        raise Unreadable(source, f"is {limit}; `vedette survey` takes larger rasters") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise Unreadable(source, f"cannot be read ({error})") from error


def _pixels(image: Image.Image, source: Path | bytes) -> np.ndarray:
    deep_colour = image.mode in ("RGB", "RGBA") and any(";16" in str(tile[3]) for tile in image.tile)  # type: ignore[attr-defined]
    ImageOps.exif_transpose(image, in_place=True)
    if deep_colour:  # Pillow would keep only the high byte of each channel
        content = source.read_bytes() if isinstance(source, Path) else source
        bgr = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
        if bgr is None:
            raise ValueError("unsupported 16-bit layout")
        return as_rgb(bgr[..., ::-1])
    keeps_mode = image.mode in ("RGB", "F") or image.mode.startswith("I")
    return as_rgb(np.asarray(image if keeps_mode else image.convert("RGB")))


def read_image(source: Path | bytes) -> np.ndarray:
    """The whole picture as (h, w, 3) uint8 RGB."""
    with opened(source) as image:
        return _pixels(image, source)


def read_reduced(source: Path | bytes, frame: Size) -> tuple[np.ndarray, Size]:
    """The picture shrunk to fit `frame`, never enlarged, and its full size. Large JPEGs decode faster."""
    with opened(source) as image:
        turn = -1 if image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8) else 1
        # Pillow itself reports a TIFF's size as displayed.
        width, height = image.size if image.format == "TIFF" else image.size[::turn]
        target = min((width, height), fitted((width, height), frame))
        image.draft(None, (target[::turn][0], target[::turn][1]))
        return resize(_pixels(image, source), target), (width, height)


def read_preview(source: Path | bytes, frame: Size) -> np.ndarray:
    """A copy to draw on, shrunk or enlarged to fit `frame`."""
    reduced, size = read_reduced(source, frame)
    return resize(reduced, fitted(size, frame)).copy()


def encode_image(image: np.ndarray, suffix: str = ".jpg", quality: int = 95) -> bytes:
    options = [] if suffix == ".png" else [cv2.IMWRITE_JPEG_QUALITY, quality]
    return cv2.imencode(suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR), options)[1].tobytes()


def data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def write_image(path: Path, image: np.ndarray) -> None:
    files.write(path, encode_image(image, path.suffix))
