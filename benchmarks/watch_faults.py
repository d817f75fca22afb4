"""A watcher under faults, on simulated pictures: events lost to outages and kills, or memory over a soak.

python -m benchmarks.watch_faults outages RUN
python -m benchmarks.watch_faults soak RUN [MINUTES]

RUN is the demo's.
"""

import itertools
import random
import signal
import sqlite3
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import psutil

from tests import rig
from vedette.core.letterbox import resize
from vedette.simulator.paint import Look, Plate, Shot, paint

RULES = {
    "drum": {"present": "caimei", "after": 0, "clear_after": 0},
    "line": {"crossing": [[0.5, 0], [0.5, 1]]},
}


def loop(file, seconds, size=(640, 352), gain=1, codec="libx264"):
    """The drum is in view for the second half."""
    look = Look.random(np.random.default_rng(0))
    plates = [Plate(number, "hb90", 90) for number in range(-2, 20)]
    shots = (
        Shot(40 * t, 0, 1, plates, 0 if t >= seconds / 2 else None, t) for t in np.arange(0, seconds, 0.1)
    )
    return rig.encode(file, (resize(paint(look, shot)[0], size) * gain for shot in shots), 10, codec)


def outages(stack, folder, run, port, outputs, broker, centre):
    camera = stack.enter_context(rig.Camera(port, "a", loop(folder / "a.mp4", 0.6)))
    site = rig.write_site(
        folder, run, {"a": {"source": camera.address, "fps": 10, "rules": RULES}}, outputs=outputs
    )
    chance, watches = random.Random(0), [stack.enter_context(rig.Watch(site))]

    def kill():
        watches[-1].stop(signal.SIGKILL)
        watches.append(stack.enter_context(rig.Watch(site)))

    for number in range(20):
        rig.until(lambda: watches[-1].events)
        if number % 4 == 3:  # it hangs first, so that a message is in flight when it goes
            broker.process.send_signal(signal.SIGSTOP)
            time.sleep(0.7)
        broker.stop()
        time.sleep(chance.uniform(0.2, 1))
        if number % 2:
            kill()
        broker.start()
        if not number % 2:
            time.sleep(chance.uniform(0.5, 2.5))
            kill()
    rig.until(lambda: watches[-1].events)
    rig.until(lambda: watches[-1].events[0] in centre.events)  # it is connected again
    watches[-1].stop()
    time.sleep(3)
    with closing(sqlite3.connect(folder / "site-data/events.sqlite")) as db:
        raised = {name for (name,) in db.execute("SELECT id FROM events")}
    raised |= {event["id"] for watch in watches for event in watch.events}
    received = [event["id"] for event in centre.events]
    print(
        f"20 outages and {len(watches) - 1} kills: {len(raised)} events, "
        f"{len(raised - set(received))} lost, {len(received) - len(set(received))} repeated"
    )


def soak(stack, folder, run, port, outputs, broker, centre, minutes=30):
    forms = [
        (loop(folder / f"{n}.mp4", 12, size, codec=codec), loop(folder / f"{n}-black.mp4", 2, size, 0, codec))
        for n, (size, codec) in enumerate(
            [((1280, 720), "libx264"), ((640, 352), "libx265"), ((960, 540), "libx264")]
        )
    ]
    cameras = [stack.enter_context(rig.Camera(port, number, *form)) for number, form in enumerate(forms)]
    sources = {
        f"c{n}": {"source": one.address, "rules": RULES, "offline_after": 2} for n, one in enumerate(cameras)
    }
    watch = stack.enter_context(
        rig.Watch(rig.write_site(folder, run, sources, outputs=outputs, storage={"max_size": "100MB"}))
    )
    process, memory, chance, start = psutil.Process(watch.process.pid), [], random.Random(0), time.monotonic()

    def wait(seconds):
        """Meanwhile, someone watches the page."""
        for _ in range(seconds):
            time.sleep(1)
            memory.append(((time.monotonic() - start) / 60, process.memory_info().rss / 1e6))
            (
                watch.get("api/state"),
                watch.get("api/events"),
                watch.get("api/frame", camera=chance.choice(list(sources))),
            )

    for fault in itertools.cycle(("silent", "black", "gone", "gone")):
        if time.monotonic() - start > 60 * float(minutes):
            break
        camera = cameras[number := chance.randrange(len(cameras))]
        camera.silent, camera.showing = fault == "silent", int(fault == "black")
        if fault == "gone":
            camera.stop()
        wait(12 if fault == "black" else 5)
        camera.stop()  # and it comes back, in any of the sizes and codecs
        cameras[number] = stack.enter_context(rig.Camera(port, number, *chance.choice(forms)))
        wait(7)
    sixth = float(minutes) / 6
    medians = [statistics.median(mb for when, mb in memory if n <= when / sixth < n + 1) for n in range(6)]
    print(f"Median MB in each {sixth:g} minutes: {[round(mb) for mb in medians]}")
    print(
        f"Growth from the second to the last: {medians[-1] / medians[1] - 1:.1%}; "
        f"{process.num_threads()} threads, {process.num_fds()} files"
    )
    print(dict(Counter(event["rule"] for event in watch.seen(type="start"))))


def main(kind, run, *minutes):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        port, broker = (
            stack.enter_context(rig.rtsp_server(folder)).port,
            stack.enter_context(rig.broker(folder)),
        )
        centre, outputs = (
            stack.enter_context(rig.Centre(broker.port)),
            {"mqtt": {"host": rig.HOST, "port": broker.port}},
        )
        {"outages": outages, "soak": soak}[kind](
            stack, folder, Path(run).resolve(), port, outputs, broker, centre, *minutes
        )


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 2 else sys.exit(__doc__)
