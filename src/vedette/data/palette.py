"""Which class each value or colour in a set's masks stands for, deduced from all its masks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from vedette.core.masks import IGNORED, MOST_CLASSES
from vedette.media.mask_images import COLOURED, colour_of
from vedette.utils.errors import VedetteError

FOREGROUND = "foreground"
_MOST_SHADES = 32  # more unnamed colours or scattered grey levels than this are blends, not classes
_BLEND = 40  # how far compression or soft edges move most pixels from black or white


@dataclass(frozen=True)
class Palette:
    classes: list[str]
    values: dict[int, int]  # from a key of `read_mask` to 0, a class's value or IGNORED
    guessed: bool = False  # whether several classes had to be named after their values


def _voc_colour(index: int) -> int:
    """Pascal VOC's palette deals an index's bits out to red, green and blue, from the top bit down."""
    return sum((index >> bit & 1) << (23 - 8 * (bit % 3) - bit // 3) for bit in range(8))


_VOC = {_voc_colour(index): index for index in range(256)}


def _is_soft_binary(pixels: Counter[int]) -> bool:
    """Whether these are black and white masks that were smoothed or saved as JPEG."""
    shades = [key for key in pixels if 127 < key < 255]
    white = sum(count for key, count in pixels.items() if key >= 255 - _BLEND)
    blended = [count for key, count in pixels.items() if _BLEND < key < 255 - _BLEND]
    return max(pixels) <= 255 and len(shades) > 4 and white > 3 * max(blended, default=0)


def _by_index(index: Mapping[int, int], names: Sequence[str], first: Mapping[int, Path]) -> Palette:
    """Each key has a class index, and 255 marks pixels that belong to no class."""
    largest = max((key for key in index if index[key] != IGNORED), key=index.__getitem__)
    if names and index[largest] > len(names):
        raise VedetteError(
            f"{first[largest]} holds the value {index[largest]}, but the set names {len(names)} class(es) "
            "after the background. Complete classes.txt or correct the mask."
        )
    numbers = [str(value) for value in range(1, index[largest] + 1)]
    classes = list(names) or (numbers if len(numbers) > 1 else [FOREGROUND])
    return Palette(classes, dict(index), not names and len(numbers) > 1)


def deduce(masks: Mapping[Path, Mapping[int, int]], names: Sequence[str]) -> Palette:
    """`masks` has each file's pixels per key, and `names` the declared classes without the background."""
    pixels: Counter[int] = Counter()
    first: dict[int, Path] = {}
    for file, counts in masks.items():
        pixels.update(counts)
        first = dict.fromkeys(counts, file) | first
    marks = sorted(pixels.keys() - {0})
    single = list(names) if len(names) == 1 else [FOREGROUND]

    if not marks:
        return Palette(list(names) or single, {0: 0})
    if marks[-1] >= COLOURED:
        if all(colour_of(key) in _VOC or key < 64 for key in marks) and (names or len(marks) > 1):
            return _by_index({key: _VOC.get(colour_of(key), key) for key in pixels}, names, first)
    elif marks[-1] > len(names) and _is_soft_binary(pixels):
        return Palette(single, {key: int(key > 127) for key in pixels})
    elif (
        marks == [1, IGNORED] and len(names) < 2 and not any(set(marks) <= set(one) for one in masks.values())
    ):
        return Palette(single, {0: 0, 1: 1, IGNORED: 1})  # binary masks from two tools
    elif indices := [key for key in marks if key != IGNORED]:
        dense = indices[-1] <= (len(names) if names else min(2 * len(indices) + 8, MOST_CLASSES))
        if (dense and (names or len(marks) > 1)) or (names and indices[0] <= len(names)):
            return _by_index({key: key for key in pixels}, names, first)

    # The keys are shades or colours that were chosen to be seen.
    values = {0: 0} | {key: value for value, key in enumerate(marks, 1)}
    if len(marks) == 1:
        return Palette(single, values)
    if len(marks) > _MOST_SHADES:
        file = max(masks, key=lambda file: len(masks[file]))
        raise VedetteError(
            f"The masks hold {len(marks)} different values or colours, {len(masks[file])} of them in {file}. "
            "Save them as PNG with one value per class and no soft edges."
        )
    if marks[-1] < COLOURED:
        named = len(names) == len(marks)
        return Palette(list(names) if named else list(map(str, marks)), values, not named)
    return Palette([f"#{colour_of(key):06x}" for key in marks], values, True)
