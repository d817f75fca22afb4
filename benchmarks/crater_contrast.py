"""Per-crater F1 of `survey` on the same pictures saved with other bit depths, brightness and contrast.

python benchmarks/crater_contrast.py craters-mars [MODEL]
"""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

import vedette
from vedette.data.read import read_dataset
from vedette.media.images import read_image
from vedette.surveying.scores import CraterScores

FROM_PX = 12
FORMS = {
    "8-bit": lambda grey: grey,
    "16-bit": lambda grey: grey.astype(np.uint16) * 257,
    "a quarter of the contrast": lambda grey: grey // 4 + 96,
    "half the contrast, brightened": lambda grey: grey // 2 + 120,
}


def surveyed(model, pixels):
    """The catalogue's boxes, and the share of the ground that is unknown."""
    with tempfile.TemporaryDirectory() as scratch:
        cv2.imwrite(raster := Path(scratch) / "ground.tif", pixels)
        result = vedette.survey(model, raster, out=(out := Path(scratch) / "out"))
        rows = np.loadtxt(out / "craters.csv", delimiter=",", skiprows=1, usecols=(0, 1, 2), ndmin=2)
    centres, radii = rows[:, :2], rows[:, 2:] / 2
    return np.hstack([centres - radii, centres + radii]), result["unknown_share"]


def scores(data, model):
    samples, table = read_dataset(data).samples, {}
    for name, form in FORMS.items():
        results = [surveyed(model, form(read_image(sample.source)[..., 0])) for sample in samples]
        pictures = [(s.xyxy, s.crowd, found) for s, (found, _) in zip(samples, results, strict=True)]
        table[name] = CraterScores(pictures).band(FROM_PX) | {"unknown": np.mean([r[1] for r in results])}
    return table


def main(data, model="craters"):
    for name, row in scores(data, vedette.load(model)).items():
        figures = (f"{key} {100 * row[key]:.1f}" for key in ("f1", "precision", "recall", "unknown"))
        print(f"{name}: {', '.join(figures)}")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
