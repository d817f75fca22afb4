"""What decoding without deblocking costs: mAP on a 1080p H.264 film of a set's val images, at two bit rates.

python benchmarks/decoding.py RUN DATA
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np

import vedette
from vedette.data.read import read_dataset
from vedette.media.images import read_image
from vedette.metrics.detection import evaluate

SIZE, FRAMES_EACH, PAN = (1920, 1080), 6, 5


def film(samples, path, bit_rate):
    """Pans onto each picture. Key frames are ten seconds apart, so that decoding errors can pile up."""
    labelled = []
    with av.open(path, "w") as container:
        options = {"preset": "superfast", "x264-params": "keyint=250:scenecut=0"}
        stream = container.add_stream(
            "libx264", 25, options, width=SIZE[0], height=SIZE[1], bit_rate=bit_rate
        )
        for sample in samples:
            picture = cv2.resize(read_image(sample.source), SIZE)
            for left in reversed(range(FRAMES_EACH)):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(picture, PAN * left, axis=1))))
            labelled.append(
                replace(sample, size=SIZE, xyxy=sample.xyxy * np.tile(np.divide(SIZE, sample.size), 2))
            )
        container.mux(stream.encode())
    return labelled


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    model = vedette.load(sys.argv[1])
    dataset = read_dataset(sys.argv[2]).renumbered(model.card.classes)
    for megabits in (4, 1):
        with tempfile.TemporaryDirectory() as scratch:
            samples = film(dataset.split("val"), path := Path(scratch) / "film.mp4", megabits * 10**6)
            for exact in (True, False):
                results = vedette.predict(model, path, conf=0.001, exact=exact)[
                    FRAMES_EACH - 1 :: FRAMES_EACH
                ]
                scores = evaluate(samples, [result.detections for result in results], dataset.classes).summary
                print(f"{megabits} Mbit/s, exact={exact}: mAP50-95 {100 * scores['map50_95']:.1f}")
