"""Image files to RGB arrays, as a viewer displays them."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from vedette.core.contrast import as_grey
from vedette.core.letterbox import Size, fitted, resize, size_of
from vedette.media import tiff
from vedette.utils import files
from vedette.utils.errors import Unreadable, VedetteError

_HEIF = (".heic", ".heif")
IMAGE_SUFFIXES = {
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".bmp",
    ".tif",
    ".tiff",
    ".webp",
    ".pgm",
    ".ppm",
    ".avif",
    *_HEIF,
}
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP", "AVIF")
HUGE = 1e30  # planetary formats mark missing pixels with values near the lowest float
_LOWEST_INT16 = -32752.5  # ISIS and PDS keep the values below this for codes
_MOST_CODES, _CODE_GAP = (
    6,
    4,
)  # on each side; and their least distance from the data, in the data's own ranges

# Pillow refuses at twice the size at which it warns, and that refusal is the limit here.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def is_image(path: Path) -> bool:
    return files.split_name(path)[1].lower() in IMAGE_SUFFIXES


def data_limits(sample: np.ndarray) -> tuple[float, float]:
    """The values beyond which a pixel is a code, such as for saturation or no-data, and no measurement.

    Codes are the few distinct values, in the sample or at the ends of its type, that lie far from all others.
    """
    low, high = -HUGE, HUGE
    seen = np.unique(sample[np.abs(sample.astype(np.float64)) < HUGE]).astype(np.float64)
    if sample.dtype.kind in "iu" and (ends := np.iinfo(sample.dtype)):
        seen = np.unique([*seen, ends.min, ends.max])
    if len(seen) > 2 * _MOST_CODES + 1:
        gap = _CODE_GAP * (seen[-1 - _MOST_CODES] - seen[_MOST_CODES])
        # Halfway across, so that a code blended with data by resampling mostly stays one.
        middles, far = (seen[1:] + seen[:-1]) / 2, np.diff(seen) > gap
        low = middles[:_MOST_CODES][far[:_MOST_CODES]].max(initial=low)
        high = middles[-_MOST_CODES:][far[-_MOST_CODES:]].min(initial=high)
    return max(float(low), _LOWEST_INT16) if sample.dtype == np.int16 else float(low), float(high)


def is_data(values: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    return np.asarray((values > np.float64(limits[0])) & (values < np.float64(limits[1])))


def value_range(sample: np.ndarray) -> tuple[float, float]:
    """What to show as black and as white. Percentiles keep a few hot pixels from taking the whole range."""
    known = sample[is_data(sample, data_limits(sample))].astype(np.float32)
    low, high = np.percentile(known, [0.01, 99.99]).tolist() if known.size else (0, 1)
    return low, high


def stretched(values: np.ndarray, low: float, high: float) -> np.ndarray:
    with np.errstate(over="ignore"):  # codes near the lowest float
        levels = (values.astype(np.float32) - low) * (255 / (high - low or 1))
    return np.nan_to_num(levels, copy=False).clip(0, 255, out=levels).round().astype(np.uint8)


def as_channels(pixels: np.ndarray) -> np.ndarray:
    """Any grey, RGB or RGBA array as (h, w, 1 or 3)."""
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    if pixels.ndim not in (2, 3) or channels not in (1, 3, 4) or not pixels.size:
        raise VedetteError(f"An image array is (height, width) or (height, width, 3), not {pixels.shape}.")
    return np.atleast_3d(pixels)[..., :3]


def _sampled(pixels: np.ndarray) -> np.ndarray:
    return pixels[:: 1 + len(pixels) // 512]


def as_rgb(pixels: np.ndarray) -> np.ndarray:
    """Any grey, RGB or RGBA array as (h, w, 3) uint8. Deeper pixels are stretched over their own range."""
    if (pixels := as_channels(pixels)).dtype != np.uint8:
        pixels = stretched(pixels, *value_range(_sampled(pixels)))
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.shape[2] == 1 else np.ascontiguousarray(pixels)


def as_values(pixels: np.ndarray) -> np.ndarray:
    """Any grey, RGB or RGBA array as (h, w) float32 grey at its full depth, with NaN for no-data."""
    grey = as_grey(pixels := as_channels(pixels))
    if pixels.dtype != np.uint8:
        grey[~is_data(pixels, data_limits(_sampled(pixels))).all(axis=2)] = np.nan
    return grey


@contextmanager
def _unreadable_on_error(source: Path | bytes) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError as error:
        raise Unreadable(source, "not an image, or damaged") from error
    except Image.DecompressionBombError as error:
        limit = f"over the limit of {2 * (Image.MAX_IMAGE_PIXELS or 0) // 10**6} megapixels"
        raise Unreadable(source, f"is {limit}; `vedette survey` takes larger rasters") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise Unreadable(source, f"cannot be read ({error})") from error


def _open(source: Path | bytes) -> Image.Image:
    formats: tuple[str, ...] = _FORMATS
    if isinstance(source, Path) and source.suffix.lower() in _HEIF:
        from pi_heif import register_heif_opener  # only phones' pictures need it

        register_heif_opener()
        formats += ("HEIF",)
    return Image.open(source if isinstance(source, Path) else io.BytesIO(source), formats=formats)


@contextmanager
def opened(source: Path | bytes) -> Iterator[Image.Image]:
    with _unreadable_on_error(source), _open(source) as image:
        yield image


def _decoded[T](
    source: Path | bytes, by_pillow: Callable[[Image.Image], T], by_gdal: Callable[[np.ndarray], T]
) -> T:
    with _unreadable_on_error(source):
        try:
            with _open(source) as image:
                tiff.warn_of_pages(image, source)
                if not tiff.needs_gdal(image):
                    return by_pillow(image)
        except UnidentifiedImageError:
            if not tiff.is_tiff(source):
                raise
        return by_gdal(tiff.read_by_gdal(source))


def _pixels(image: Image.Image, source: Path | bytes) -> np.ndarray:
    deep_colour = image.mode in ("RGB", "RGBA") and any(";16" in str(tile[3]) for tile in image.tile)  # type: ignore[attr-defined]
    ImageOps.exif_transpose(image, in_place=True)
    if deep_colour:  # Pillow would keep only the high byte of each channel
        content = source.read_bytes() if isinstance(source, Path) else source
        bgr = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
        if bgr is None:
            raise ValueError("unsupported 16-bit layout")
        return bgr[..., ::-1]
    keeps_mode = image.mode in ("RGB", "F") or image.mode.startswith("I")
    return np.asarray(image if keeps_mode else image.convert("RGB"))


def read_pixels(source: Path | bytes) -> np.ndarray:
    """The whole picture, grey or RGB, in its own type."""
    return _decoded(source, lambda image: _pixels(image, source), lambda pixels: pixels)


def read_image(source: Path | bytes) -> np.ndarray:
    """The whole picture as (h, w, 3) uint8 RGB."""
    return as_rgb(read_pixels(source))


def read_reduced(source: Path | bytes, frame: Size) -> tuple[np.ndarray, Size]:
    """The picture shrunk to fit `frame`, never enlarged, and its full size. Large JPEGs decode faster."""

    def by_gdal(pixels: np.ndarray) -> tuple[np.ndarray, Size]:
        return resize(as_rgb(pixels), min(size := size_of(pixels), fitted(size, frame))), size

    def by_pillow(image: Image.Image) -> tuple[np.ndarray, Size]:
        turn = -1 if image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8) else 1
        # Pillow itself reports a TIFF's size as displayed.
        width, height = image.size if image.format == "TIFF" else image.size[::turn]
        target = min((width, height), fitted((width, height), frame))
        image.draft(None, (target[::turn][0], target[::turn][1]))
        return resize(as_rgb(_pixels(image, source)), target), (width, height)

    return _decoded(source, by_pillow, by_gdal)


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
