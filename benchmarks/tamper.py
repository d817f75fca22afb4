"""Tamper detection's misses and false faults, on real footage with simulated faults and harmless changes.

python -m benchmarks.tamper DATA [unaltered] [faults] [harmless] [restarts] [cost] [--sheet FILE.png]

DATA holds videos/, tracks/ and shore-cams/. With no part named, all are run.
"""

import argparse
import copy
import itertools
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from tests.overlays import DEPARTURES, FAULTS, HARMLESS, KNOCKS, captioned, moored, noisy
from vedette.core.letterbox import fitted, resize, size_of
from vedette.media.images import read_image
from vedette.media.video import read_video
from vedette.utils.files import alone_in
from vedette.watching.cameras.tamper import TamperDetector

MOVING = {"harbour-1080p", "ship-small"}  # filmed from boats
PRINTED = ", on a camera that prints two captions"
SETTINGS = [((416, 416), 5), ((128, 64), 12), ((640, 640), 1), ((320, 320), 2)]  # input size, frames/s


@dataclass
class Scene:
    name: str
    frames: list  # at 5 frames/s or, for a still, just one
    fixed: bool = True

    def at(self, seconds):
        """A clip plays forwards and backwards for as long as is needed."""
        count = len(self.frames)
        return self.frames[abs((round(seconds * 5) + count - 1) % max(2 * count - 2, 1) - count + 1)]


def detector(fixed, **more):
    return TamperDetector(2, 15, fixed_view=fixed, **more)


def clips(data):
    return sorted([*data.glob("videos/*.mp4"), *data.glob("tracks/*.mp4")])


def stills(data):
    """Each shore camera's pictures, in order of time."""
    files = sorted(data.glob("shore-cams/images/*/*.jpg"), key=lambda file: file.name)
    return {name: list(group) for name, group in itertools.groupby(files, lambda file: file.name[:8])}


def fit(image, size):
    return resize(image, fitted(size_of(image), size))


def scenes(data, per_camera):
    for file in clips(data):
        frames = []
        for frame in itertools.takewhile(lambda frame: frame.time < 20, read_video(file)):
            if frame.time >= len(frames) / 5:
                frames.append(frame.picture.fit((480, 480)))
        yield Scene(file.stem, frames, file.stem not in MOVING)
    for files in stills(data).values():
        for file in files[len(files) // (2 * per_camera) :: len(files) // per_camera][:per_camera]:
            yield Scene(file.stem, [fit(read_image(file), (480, 480))])


def play(watcher, scene, size, rate, start, seconds, change=None):
    """The verdicts. A change is laid over the picture before sensor noise and the reduction to `size`."""
    verdicts = []
    for elapsed in np.arange(round(seconds * rate)) / rate:
        image = scene.at(start + elapsed)
        image = noisy(change(image, elapsed) if change else image)
        verdicts.append(watcher.check(fit(image, size), start + elapsed))
    return verdicts


def trials(every, changes, lead, before=None):
    """Each change on each scene, with a detector that has seen the lead. Scenes take the settings in turn."""
    for scene, (size, usual_rate) in zip(every, itertools.cycle(SETTINGS)):
        ready = detector(scene.fixed)
        play(ready, scene, size, usual_rate, 0, lead, before)
        for name, (seconds, change) in changes.items():
            if scene.fixed or name.removesuffix(PRINTED) not in KNOCKS:
                watcher, rate = copy.deepcopy(ready), 1 if seconds > 20 else usual_rate
                during = play(watcher, scene, size, rate, lead, seconds, change)
                after = play(watcher, scene, size, usual_rate, lead + seconds, 1)
                yield name, f"{scene.name[:30]}@{size[0]}", during, after, rate


def longest(verdicts, rate):
    """Seconds."""
    return max((len(list(run)) for bad, run in itertools.groupby(verdicts, bool) if bad), default=0) / rate


def faults(every, lead):
    """A fault is caught if each of its frames has a verdict; a gradual one, from when it is complete."""
    rows = defaultdict(list)
    changes = FAULTS | KNOCKS
    printed = {
        name + PRINTED: (3, lambda image, t, change=changes[name][1]: captioned(change(image, t), t))
        for name in ("veil", "8% light", "knocked 5%", "another scene")
    }
    runs = trials(every, changes, lead), trials(every, printed, lead, captioned)
    for name, scene, during, after, rate in itertools.chain(*runs):
        due = during[-2 * rate :] if " over " in name else during
        rows[name].append((scene, all(due), not after[-1], due[-1]))
    print("\n| Simulated fault | Caught | Ended with it | As | Missed |\n| --- | --- | --- | --- | --- |")
    for name, row in rows.items():
        names, caught, ended, verdicts = zip(*row, strict=True)
        missed = [scene for scene, good in zip(names, caught, strict=True) if not good]
        reasons = ", ".join(verdict for verdict, _ in Counter(filter(None, verdicts)).most_common())
        print(f"| {name} | {sum(caught)} of {len(row)} | {sum(ended)} | {reasons} | {' '.join(missed[:6])} |")


def harmless(every, lead):
    rows = defaultdict(list)
    runs = trials(every, HARMLESS, lead), trials(every, DEPARTURES, lead, lambda image, _: moored(image))
    for name, scene, during, after, rate in itertools.chain(*runs):
        rows[name].append((scene, longest(during + after, rate), next(filter(None, during + after), None)))
    print("\n| Simulated harmless change | Scenes | Any verdict | For 3 s | Where |\n" + "| --- " * 5 + "|")
    for name, row in rows.items():
        wrong = [f"{scene}:{verdict}" for scene, seconds, verdict in row if seconds]
        lasting = sum(seconds >= 3 for _, seconds, _ in row)
        print(f"| {name} | {len(row)} | {len(wrong)} | {lasting} | {' '.join(wrong[:6])} |")


def unaltered(data):
    """Whole clips at four sizes and three rates, each also joined late, and each still with no past."""
    print("\n| Unaltered | Pictures judged | False verdicts |\n| --- | --- | --- |")
    for file in clips(data):
        sizes = [(128, 64), (320, 320), (640, 640), (1824, 1024)]
        runs = {
            key: detector(file.stem not in MOVING) for key in itertools.product(sizes, (1, 5, 25), (0, 6))
        }
        verdicts, last = Counter(), {}
        for frame in read_video(file):
            images = {size: frame.picture.fit(size) for size in sizes}
            for (size, rate, start), watcher in runs.items():
                if frame.time >= start and last.get(watcher) != (tick := int(frame.time * rate)):
                    last[watcher] = tick
                    verdicts[watcher.check(images[size], frame.time)] += 1
        print(f"| {file.stem} | {verdicts.total()} | {wrong(verdicts)} |")
    files = itertools.chain(*stills(data).values())
    verdicts = Counter(detector(True).check(fit(read_image(file), (416, 416)), 0) for file in files)
    print(f"| shore-cams | {verdicts.total()} | {wrong(verdicts)} |")


def wrong(verdicts):
    return ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items() if verdict) or "0"


def displacement(one, other):
    """The share of the width between two pictures' views, by SIFT, or None if too little agrees."""
    if min(len(one[0]), len(other[0])) < 15:
        return None
    pairs = cv2.BFMatcher().knnMatch(one[1], other[1], k=2)
    good = [first for first, second in pairs if first.distance < 0.75 * second.distance]
    if len(good) < 15:
        return None
    before = np.float32([one[0][match.queryIdx].pt for match in good])
    after = np.float32([other[0][match.trainIdx].pt for match in good])
    inliers = cv2.estimateAffinePartial2D(before, after)[1].ravel() > 0
    return np.hypot(*(after - before)[inliers].T).mean() / 480 if inliers.sum() >= 15 else None


def restarts(data):
    """Stops on one real picture and starts on another. The cameras pan, so SIFT tells which views agree."""
    rows, sift = defaultdict(Counter), cv2.SIFT.create(400)
    cameras = [[fit(read_image(file), (480, 480)) for file in files[::2]] for files in stills(data).values()]
    with tempfile.TemporaryDirectory() as folder, alone_in(Path(folder), ""):
        for number, images in enumerate(cameras):
            features = [sift.detectAndCompute(image, None) for image in images]
            for first, image in enumerate(images):
                file = Path(folder, f"{number}-{first}.json")
                play(detector(True, file=file), Scene("", [image]), (416, 416), 1, 0, 12)
                others = cameras[number - 1]
                cases = [("another camera's picture", others[first % len(others)])]
                for second in range(first + 1, len(images)):
                    apart = displacement(features[first], features[second])
                    if apart is not None and apart < 0.015:
                        cases.append(("the same view at another time", images[second]))
                        cases.append(("that with an 85% veil", FAULTS["veil"][1](images[second], 0)))
                    elif apart is not None and apart > 0.04:
                        cases.append(("the camera has panned", images[second]))
                kept = file.read_bytes() if file.exists() else b""
                for name, later in cases:
                    file.write_bytes(kept)
                    rows[name][detector(True, file=file).check(noisy(fit(later, (416, 416))), 0)] += 1
    print("\n| After a restart | Pairs | Verdicts |\n| --- | --- | --- |")
    for name, verdicts in rows.items():
        print(f"| {name} | {verdicts.total()} | {wrong(verdicts)} |")


def cost(every):
    cv2.setNumThreads(0)
    scene = every[0]
    print(f"\n| CPU ms per call, {scene.name} | Any view | Fixed view | Knocked |\n| --- | --- | --- | --- |")
    for size in (128, 64), (416, 416), (640, 640), (1824, 1024):
        row = []
        for fixed, knocked in (False, False), (True, False), (True, True):
            watcher, spent = detector(fixed), 0.0
            for index in range(300):
                image = scene.at(index / 5)
                image = fit(KNOCKS["knocked 5%"][1](image, 0) if knocked and index > 15 else image, size)
                start = time.process_time()
                watcher.check(image, index / 5)
                spent += time.process_time() - start
            row.append(f"{spent / 0.3:.2f}")
        print(f"| {image.shape[1]}x{image.shape[0]} | {' | '.join(row)} |")


def sheet(scene, file):
    tiles = []
    for name, (seconds, change) in (FAULTS | KNOCKS | HARMLESS | DEPARTURES).items():
        tile = cv2.resize(noisy(change(scene.at(0), 0.7 * seconds)), (240, 135), interpolation=cv2.INTER_AREA)
        tiles.append(cv2.putText(tile, name, (3, 130), 0, 0.4, (255, 255, 0)))
    tiles += [tiles[0] * 0] * (-len(tiles) % 6)
    cv2.imwrite(
        file, np.vstack([np.hstack(row) for row in itertools.batched(tiles, 6, strict=True)])[..., ::-1]
    )


def main():
    parts = {part.__name__: part for part in (unaltered, faults, harmless, restarts, cost)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", choices=parts)
    parser.add_argument("--sheet", help="write a contact sheet of the overlays")
    parser.add_argument("--stills", type=int, default=3, help="scenes from each shore camera")
    parser.add_argument("--lead", type=int, default=60, help="seconds of good pictures before a change")
    arguments = parser.parse_args()
    every = list(scenes(arguments.data, arguments.stills))
    if arguments.sheet:
        sheet(every[0], arguments.sheet)
    for name in arguments.parts or parts:
        if name in ("faults", "harmless"):
            parts[name](every, arguments.lead)
        else:
            parts[name](every if name == "cost" else arguments.data)


if __name__ == "__main__":
    main()
