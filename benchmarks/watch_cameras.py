"""How many 1080p RTSP cameras are held at 5 analysed frames/s, and the time from a frame to its MQTT message.

python -m benchmarks.watch_cameras RUN VIDEO PICTURE [--substream] [COUNT...]

Each camera loops VIDEO, with PICTURE in place of its last quarter. The best find in it is the alarm.
With --substream, a 640x360 copy is analysed, and the 1080p stream is the `main_stream`.
"""

import re
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil

import vedette
from tests import rig
from vedette.core.letterbox import resize
from vedette.media.images import read_image
from vedette.media.video import read_video

SECONDS = 45


def measure(folder, run, loop, rule, count, small=None):
    with ExitStack() as stack:
        port = stack.enter_context(rig.rtsp_server(folder)).port
        broker = stack.enter_context(rig.broker(folder))
        centre, cameras = stack.enter_context(rig.Centre(broker.port)), {}
        for number in range(count):
            cameras[f"c{number}"] = {
                "source": stack.enter_context(rig.Camera(port, number, small or loop)).address,
                **rule,
            }
            if small:
                main = stack.enter_context(rig.Camera(port, f"main{number}", loop))
                cameras[f"c{number}"]["main_stream"] = main.address
            time.sleep(0.73)  # real cameras are not in step
        outputs = {"mqtt": {"host": rig.HOST, "port": broker.port}}
        watch = stack.enter_context(rig.Watch(rig.write_site(folder, run, cameras, outputs=outputs)))
        rig.until(lambda: "starting" not in watch.states().values())
        time.sleep(10)

        def frames():
            return np.array(
                re.findall(r"^vedette_frames_total\S+ (.*)", watch.get("metrics").text, re.MULTILINE), float
            )

        process, before, first, start = (
            psutil.Process(watch.process.pid),
            frames(),
            len(centre.events),
            time.monotonic(),
        )
        process.cpu_percent()
        time.sleep(SECONDS)
        rates = (frames() - before) / (time.monotonic() - start)
        rows = list(zip(centre.events, centre.arrivals, strict=False))[first:]
        delays = [1000 * (arrival - event["time"]) for event, arrival in rows if event["rule"] == "r"]
        print(
            f"{count} cameras: {rates.min():.2f} to {rates.max():.2f} frames/s, "
            f"{len(rows) - len(delays)} faults, {process.cpu_percent() / 100:.2f} cores, "
            f"{process.memory_info().rss / 1e6:.0f} MB; {len(delays)} events, "
            "{:.0f} ms at the median and {:.0f} at the 95th percentile".format(
                *np.percentile(delays, [50, 95])
            ),
            *watch.get("health").json()["problems"],
            flush=True,
        )


def main(run, video, picture, *counts):
    still = resize(read_image(Path(picture)), (1920, 1080))
    label = vedette.load(run).predict(still).labels[0]
    rule = {"rules": {"r": {"present": label, "after": 0.4, "clear_after": 1}}}
    with tempfile.TemporaryDirectory() as scratch:
        pictures = (
            still if frame.index > 0.75 * frame.count else frame.picture.rgb()
            for frame in read_video(Path(video))
        )
        coding = {
            "preset": "superfast",
            "profile": "main",
            "g": "50",
            "b": "4M",
            "maxrate": "4M",
            "bufsize": "4M",
        }
        loop = rig.encode(Path(scratch) / "loop.mp4", pictures, 25, **coding)
        small = None
        if "--substream" in counts:
            counts, pictures = counts[1:], (frame.picture.resized((640, 360)) for frame in read_video(loop))
            rate = dict.fromkeys(("b", "maxrate", "bufsize"), "512k")
            small = rig.encode(Path(scratch) / "small.mp4", pictures, 25, **coding | rate)
        for count in counts or (4, 8):
            (folder := Path(scratch) / str(count)).mkdir()
            measure(folder, Path(run).resolve(), loop, rule, int(count), small)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 3 else sys.exit(__doc__)
