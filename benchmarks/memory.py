"""Peak memory of training on 5,000 simulated 1080p images whose tiny objects force the largest input."""

import json
import tempfile
from pathlib import Path

import cv2
import numpy as np
from common import ours

IMAGES, MINUTES = 5000, 3


def draw(folder):
    random = np.random.default_rng(0)
    for index in range(IMAGES):
        image = cv2.resize(random.integers(0, 160, (54, 96, 3), np.uint8), (1920, 1080))
        rows = []
        for x, y in random.integers(0, (1880, 1040), (8, 2)).tolist():
            image[y : y + 20, x : x + 30] = 255
            rows.append(f"0 {(x + 15) / 1920} {(y + 10) / 1080} {30 / 1920} {20 / 1080}\n")
        cv2.imwrite(str(folder / f"{index}.jpg"), image, [cv2.IMWRITE_JPEG_QUALITY, 85])
        (folder / f"{index}.txt").write_text("".join(rows))
    (folder / "classes.txt").write_text("patch")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as data, tempfile.TemporaryDirectory() as run:
        draw(Path(data))
        trained = ours("train", data, "--minutes", MINUTES, "--out", run, "--json")
        result = json.loads(trained.output)
        print(f"--minutes {MINUTES} at {result['size']}: {trained.seconds:.0f} s, {trained.megabytes:.0f} MB")
        print(f"mAP50 on the simulated data: {100 * result['scores']['map50']:.1f}")
