"""The papers' small networks beside their large ones: parameters, and latency in each engine and precision.

python benchmarks/papers.py IMAGES

The networks are untrained, which does not change their speed. IMAGES is a folder to calibrate INT8 on.
"""

import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from vedette.core.letterbox import letterbox
from vedette.exporting import graph
from vedette.media.images import read_image
from vedette.nets.variants import build, cost, new_card
from vedette.runtime import engines
from vedette.utils.timing import time_interleaved

PAIRS = [("a-yolov5s", "yolov5s", 9, (608, 608)), ("ds-p4-unet", "unet", 1, (416, 416))]


def exported(card, pictures, folder):
    """An engine for each way of running the network."""
    plain = graph.to_onnx(build(card, pretrained=True), card.size)
    for precision, model in (("float", plain), ("int8", graph.to_int8(plain, pictures, correct_bias=False))):
        graph.save(
            model, replace(card, precision=precision), file := folder / f"{card.network}-{precision}.onnx"
        )
        for engine in engines.installed():
            yield f"{engine} {precision}", engines.open_engine(file, engine)


def main(images, *only):
    for small, large, classes, size in PAIRS:
        if only and small not in only:
            continue
        pictures = [letterbox(read_image(file), size) for file in sorted(Path(images).iterdir())[:2]]
        cards = [new_card(name, tuple(map(str, range(classes))), size) for name in (small, large)]
        few, many = (cost(card)["parameters"] for card in cards)
        print(f"\n{small} and {large} at {size}: {few:,} and {many:,} parameters, {1 - few / many:.1%} fewer")
        with tempfile.TemporaryDirectory() as scratch:
            ours, theirs = (dict(exported(card, pictures, Path(scratch))) for card in cards)
        for way in ours:
            jobs = {small: partial(ours[way].run, pictures[0]), large: partial(theirs[way].run, pictures[0])}
            quick, slow = time_interleaved(jobs, rounds=5, calls=20).values()
            print(f"  {way:20} {quick:7.1f} and {slow:7.1f} ms: {1 - quick / slow:.1%} less time")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
