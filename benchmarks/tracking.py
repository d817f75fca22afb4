"""Tracks and crossings on a real clip with true tracks, and the speed of `watch` with five lines.

python -m benchmarks.tracking RUN CLIP.mp4

The true tracks are in CLIP.txt, in MOTChallenge's format. HOTA needs `pip install trackeval`.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from trackeval.metrics import HOTA

import vedette
from vedette.core import boxes
from vedette.media.video import read_layout, read_video

LINES = (0.3, 0.4, 0.5, 0.6, 0.7)  # upright, at these shares of the width
MARGIN = 0.01  # of the width, that a true track must get past a line


def hota(truth, tracks, frames):
    data = {"num_gt_dets": len(truth), "num_tracker_dets": len(tracks)}
    for name, table in (("gt", truth), ("tracker", tracks)):
        names, ids = np.unique(table[:, 1], return_inverse=True)
        data[f"num_{name}_ids"] = len(names)
        data[f"{name}_ids"] = [ids[table[:, 0] == frame] for frame in range(1, frames + 1)]
    data["similarity_scores"] = [
        boxes.iou(
            *(
                boxes.from_xywh(one)
                for one in (truth[truth[:, 0] == n, None, 2:6], tracks[tracks[:, 0] == n, 2:6])
            )
        )
        for n in range(1, frames + 1)
    ]
    scores = HOTA().eval_sequence(data)
    return ", ".join(f"{key} {100 * scores[key].mean():.1f}" for key in ("HOTA", "DetA", "AssA"))


def true_crossings(truth, width, rate):
    """Lines of a truth file for `replay`."""
    for track in (truth[truth[:, 1] == number] for number in np.unique(truth[:, 1])):
        track = track[track[:, 0].argsort()]
        for line in LINES:
            past = (track[:, 2] + track[:, 4] / 2) / width - line
            sides, frames = np.sign(past[abs(past) > MARGIN]), track[abs(past) > MARGIN, 0] - 1
            for index in np.flatnonzero(np.diff(sides)) + 1:
                yield f"{line},{frames[index] / rate:.3f},{'forward' if sides[index] > 0 else 'backward'}\n"


def main(run, clip, work):
    truth, layout = np.loadtxt(clip.with_suffix(".txt"), delimiter=","), read_layout(clip)
    vedette.predict(run, clip, mot=work)
    print(hota(truth, np.loadtxt(work / f"{clip.stem}.txt", delimiter=","), layout.count))

    rows = true_crossings(truth, next(read_video(clip)).picture.size[0], float(layout.rate))
    (work / "truth.csv").write_text("rule,time,direction\n" + "".join(rows))
    rules = {str(line): {"crossing": [[line, 0], [line, 1]]} for line in LINES}
    for fps in (5, None):
        camera = {"source": str(clip), "rules": rules} | ({"fps": fps} if fps else {})
        site = {"model": str(run), "cameras": {"a": camera}, "web": {"enabled": False}}
        (file := work / "site.yaml").write_text(json.dumps(site))
        scores = vedette.replay(file, truth=work / "truth.csv", out=work)["cameras"]["a"]["rules"].values()
        caught, missed, false = (sum(row[key] for row in scores) for key in ("caught", "missed", "false"))
        f1 = 200 * caught / (2 * caught + missed + false)
        print(f"{fps or 'All'} frames/s: crossing F1 {f1:.1f}, {missed} missed, {false} false")

    for name, verb, arguments in (
        ("predict", vedette.predict, (run, clip)),
        ("watch", vedette.watch, (file,)),
    ):
        start = time.perf_counter()
        verb(*arguments)
        print(f"{name}: {layout.count / (time.perf_counter() - start):.0f} frames/s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(*(Path(one).resolve() for one in (*sys.argv[1:3], scratch)))
