"""Shrinks a run, then scores both models afresh on all of `val` and races them.

python benchmarks/shrink.py RUN DATA SPEEDUP MINUTES OUT
"""

import sys
import time
from functools import partial

import numpy as np

import vedette
from vedette.cli import show
from vedette.tasks import main_score
from vedette.utils.timing import time_interleaved


def main(run, data, speedup, minutes, out):
    start = time.monotonic()
    show.shrunk(vedette.shrink(run, speedup=float(speedup), minutes=float(minutes), data=data, out=out))
    print(f"{time.monotonic() - start:.0f} s in all")
    models = {"before": vedette.load(run), "after": vedette.load(out)}
    card = models["before"].card
    picture = np.random.default_rng(0).integers(0, 256, (*card.size[::-1], 3), np.uint8)
    times = time_interleaved(
        {name: partial(model.engine.run, picture) for name, model in models.items()}, 15, 20
    )
    for name, model in models.items():
        score = vedette.eval(model, data)[main_score(card.task)]
        print(f"{name}: {model.card.precision}, {100 * score:.1f}, {times[name]:.2f} ms")
    print(f"{card.network} at {card.size}: {times['before'] / times['after']:.2f}x")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 6 else sys.exit(__doc__)
