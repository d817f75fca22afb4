"""Whether alarms are right: on simulated patrols, or on a validation set that is shown as a clip."""

import argparse
import tempfile
from collections import Counter
from itertools import groupby
from pathlib import Path

import numpy as np

import vedette
from tests import rig
from vedette.api.demo import simulated_site
from vedette.core.letterbox import letterbox
from vedette.data.read import read_dataset
from vedette.media.images import read_image
from vedette.simulator.scenes import Incident, draw_clip, verdict

CLIPS, SECONDS = 10, 120
TUNED_ON = 250  # pictures
RATE, SHOWN = 5, 2  # frames per second, and seconds per picture


def starts(site):
    return [event["time"] for event in vedette.watch(site) if event["type"] == "start"]


def patrols(run, folder):
    totals = Counter()
    for seed in range(100, 100 + CLIPS):
        incidents = draw_clip(folder / "clip.mp4", SECONDS, seed)
        (folder / "site.yaml").write_bytes(
            simulated_site(run, "clip.mp4") + b"storage: {before: 0, after: 0}"
        )
        totals.update(verdict(incidents, starts(folder / "site.yaml")))
    print(f"{CLIPS * SECONDS / 60:.0f} simulated minutes: {dict(totals)}")


def slide_show(samples, wanted, folder):
    """Writes the clip, and returns its incidents: the stretches of pictures that have the class `wanted`."""
    pictures = (letterbox(read_image(sample.source), samples[0].size) for sample in samples)
    rig.encode(folder / "clip.mp4", (one for one in pictures for _ in range(RATE * SHOWN)), RATE, crf="20")
    stretches = [
        list(numbers)
        for has, numbers in groupby(range(len(samples)), lambda n: wanted in samples[n].class_ids)
        if has
    ]
    return [Incident(SHOWN * numbers[0], SHOWN * (numbers[-1] + 1)) for numbers in stretches]


def tuned(run, folder, camera, incidents):
    (folder / "truth.csv").write_text(
        "start,end\n" + "".join(f"{one.start},{one.end}\n" for one in incidents)
    )
    result = vedette.replay(
        rig.write_site(folder, run, {"a": camera}), truth=folder / "truth.csv", out=folder
    )
    print(*result["advice"][-1:])
    best = result["cameras"]["a"]["rules"]["r"]["recommended"]
    return best["settings"] if best["better"] else {}


def slides(run, folder, data, label, tune):
    """A second alarm within an incident counts as false."""
    dataset = read_dataset(data)
    wanted, rule = dataset.classes.index(label), {"present": label, "clear_after": 1}
    camera = {"source": "clip.mp4", "rules": {"r": rule}}
    if tune:
        rule |= tuned(run, folder, camera, slide_show(dataset.split("train")[:TUNED_ON], wanted, folder))
    incidents = slide_show(dataset.split("val"), wanted, folder)
    alarms = starts(rig.write_site(folder, run, {"a": camera}, storage={"before": 0, "after": 0}))
    caught = verdict(incidents, alarms, slack=0)["caught"]
    f1 = np.divide(2 * caught, len(incidents) + len(alarms))
    print(f"{len(incidents)} incidents, {len(alarms)} alarms, {caught} caught: F1 {100 * f1:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=lambda path: Path(path).resolve(), help="without --data, the demo's run")
    parser.add_argument("--data")
    parser.add_argument("--label", default="head", help="what raises the alarm in --data")
    parser.add_argument("--tune", action="store_true", help="take `replay`'s settings from training pictures")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        slides(given.run, Path(scratch), given.data, given.label, given.tune) if given.data else patrols(
            given.run, Path(scratch)
        )
