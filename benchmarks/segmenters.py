"""A trained segmenter's latency beside segmentation_models.pytorch's U-Nets, in every engine and precision.

python benchmarks/segmenters.py RUN IMAGES
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

from common import peer, peer_networks, table

import vedette
from vedette.core.letterbox import letterbox
from vedette.media.images import read_image
from vedette.utils.timing import time_interleaved


def main(run, images):
    model = vedette.load(run)
    card = model.card
    print(f"{card.network} at {card.size[0]}x{card.size[1]}, validation F1 {100 * card.scores['f1']:.1f}")
    picture = letterbox(read_image(min(Path(images).iterdir())), card.size)
    with tempfile.TemporaryDirectory() as scratch:
        peer(scratch, *card.size, len(card.classes), Path(images).resolve(), script="peer_unet.py")
        jobs = {f"{card.network} {model.engine.name} {card.precision}": partial(model.engine.run, picture)}
        table(
            "Network latency, ms",
            time_interleaved(jobs | peer_networks(Path(scratch), picture), rounds=7, calls=30),
            min,
        )


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 3 else sys.exit(__doc__)
