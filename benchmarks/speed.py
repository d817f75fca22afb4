"""A trained run beside YOLO26n and YOLO11n at the same input: latency, video, cold start and memory.

python benchmarks/speed.py RUN VIDEO
"""

import statistics
import sys
import tempfile
import time
from functools import partial
from itertools import islice
from pathlib import Path

from common import ours, peer, peer_networks, table

import vedette
from vedette.core.letterbox import letterbox
from vedette.media.images import write_image
from vedette.media.video import read_video
from vedette.utils.timing import time_interleaved

ROUNDS = 3


def our_rate(model, video):
    start = time.perf_counter()
    return len(vedette.predict(model, video)) / (time.perf_counter() - start)


def main(run, video):
    model = vedette.load(run)
    size, name = model.card.size, f"{model.card.network} {model.engine.name} {model.card.precision}"
    print(f"{name} at {size[0]}x{size[1]}, validation mAP50-95 {100 * model.card.scores['map50_95']:.1f}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for frame in islice(read_video(video), 0, 320, 10):
            write_image(folder / f"images/{frame.index}.jpg", frame.picture.rgb())
        peer("export", folder, *size, len(model.card.classes), folder / "images")

        picture = letterbox(frame.picture.rgb(), size)
        jobs = {name: partial(model.engine.run, picture), **peer_networks(folder, picture)}
        table("Network latency, ms", time_interleaved(jobs, rounds=10, calls=30), min)
        del jobs

        exports = sorted([*folder.glob("*_openvino_model"), *folder.glob("*.onnx")])
        rates = {name: [], **{export.name: [] for export in exports}}
        model.engine.run(picture, shared=True)
        for _ in range(ROUNDS):
            rates[name].append(our_rate(model, video))
            for export in exports:
                rates[export.name].append(float(peer("video", export, video, *size).output.split()[-1]))
        table(
            "Video to boxes, frames/s", {key: statistics.median(found) for key, found in rates.items()}, max
        )

        fastest, image = (
            max(exports, key=lambda export: statistics.median(rates[export.name])),
            folder / "images/0.jpg",
        )
        commands = {
            "vedette predict, one image": partial(ours, "predict", run, image),
            "vedette predict, the video": partial(ours, "predict", run, video, "--json"),
            "vedette predict, the video, --out": partial(
                ours, "predict", run, video, "--out", folder / "out"
            ),
            f"{fastest.name}, one image": partial(peer, "image", fastest, image, *size),
            f"{fastest.name}, the video": partial(peer, "video", fastest, video, *size),
        }
        print("\nWhole processes: seconds, peak MB")
        for title, command in commands.items():
            runs = [command() for _ in range(ROUNDS)]
            seconds = statistics.median(one.seconds for one in runs)
            print(f"  {title:42} {seconds:6.2f} {max(one.megabytes for one in runs):6.0f}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]).resolve())
