"""Frames per second of a video through `watch`, with every frame analysed and every event recorded.

python -m benchmarks.watch_file RUN VIDEO
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import vedette
from benchmarks.common import ours
from tests import rig
from vedette.watching.service import running


def main(run, video):
    card, rates = vedette.load(run).card, []
    rules = {"any": {"present": card.classes}, "line": {"crossing": [[0.5, 0], [0.5, 1]]}}
    with tempfile.TemporaryDirectory() as scratch:
        site = rig.write_site(
            Path(scratch), Path(run).resolve(), {"a": {"source": Path(video).resolve(), "rules": rules}}
        )
        for _ in range(3):
            events = []
            with running(site, events.append) as (watcher, _):
                start = time.perf_counter()
                rig.until(lambda: watcher.finished, 600)
                rates.append((frames := watcher.cameras["a"].frames) / (time.perf_counter() - start))
        whole = statistics.median(ours("watch", site).seconds for _ in range(3))
    print(
        f"{card.network} ({card.precision}) at {card.size[0]}x{card.size[1]}, "
        f"{frames} frames, {len(events)} events"
    )
    print(
        f"{statistics.median(rates):.0f} frames/s; the whole command, {frames / whole:.0f} in {whole:.1f} s"
    )


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 3 else sys.exit(__doc__)
