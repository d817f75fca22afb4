"""Each command's time on a small and a large input: as a cold process, and as a second call in Python.

python benchmarks/commands.py DATA RUN

DATA holds the real sets, and RUN is a `scout-n` trained on ship-types.
"""

import contextlib
import io
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import vedette

OUT = Path(tempfile.mkdtemp(prefix="vedette-")) / "out"


def site(video, run):
    cameras = {"a": {"source": str(video), "rules": {"count": {"crossing": [[0.5, 0], [0.5, 1]]}}}}
    file = OUT.with_name(f"{video.stem}.yaml")
    file.write_text(json.dumps({"model": str(run), "cameras": cameras, "storage": {"path": str(OUT)}}))
    return file


def cases(data, run):
    """A verb, its input's name, its arguments and its options."""
    sets = {name: data / name for name in ("craters-nac", "hardhat")}
    videos = {name: data / f"videos/{name}.mp4" for name in ("ship-small", "one-by-one-person-detection")}
    yield "models", "", [], {}
    yield "weights", "", [], {"out": OUT}
    for name, folder in sets.items():
        yield "check", name, [folder], {"out": OUT}
        yield "convert", name, [folder], {"to": "coco", "out": OUT}
    yield "eval", "craters-nac", ["craters", sets["craters-nac"]], {}
    yield "eval", "ship-types", [run, data / "ship-types"], {}
    yield "predict", "one image", [run, min((data / "hardhat/images/val").iterdir())], {}
    yield "predict", "shore-cams", [run, data / "shore-cams/images"], {}
    for name, video in videos.items():
        yield "predict", name, [run, video], {}
        yield "frames", name, [video], {"out": OUT}
        yield "bench", name, [run, video], {}
        yield "watch", name, [site(video, run)], {}
    for name in ("wac-90e", "moon-global"):
        yield "survey", name, ["craters", data / f"rasters/{name}.tif"], {"out": OUT}
    ships = {"two SeaShips frames": data / "formats/seaships", "ship-types": data / "ship-types"}
    for name, folder in ships.items():
        yield "train", name, [folder], {"epochs": 1, "out": OUT}
        yield "export", name, [shutil.copytree(OUT, OUT.with_name(name))], {}
        yield "compare", name, [folder], {"models": "scout-n,scout-s", "epochs": 1, "out": OUT}
    yield (
        "shrink",
        "ship-types",
        [run],
        {"speedup": 1.1, "minutes": 0.5, "data": data / "ship-types", "out": OUT},
    )
    yield "demo", "", [], {"minutes": 0.25, "seconds": 5, "out": OUT}


def seconds(job, *arguments, **options):
    shutil.rmtree(OUT, ignore_errors=True)
    start = time.perf_counter()
    with contextlib.redirect_stderr(io.StringIO()):
        job(*arguments, **options)
    return f"{time.perf_counter() - start:.2f}"


def cold(*words):
    subprocess.run([sys.executable, "-m", "vedette", *map(str, words)], check=True, capture_output=True)


def main(data, run):
    print("| `--help` | |", min(seconds(cold, "--help") for _ in range(3)), "| |")
    called = set()
    for verb, name, arguments, options in cases(Path(data).absolute(), Path(run).absolute()):
        flags = [word for key, value in options.items() for word in (f"--{key}", value)]
        shell, function = seconds(cold, verb, *arguments, *flags), getattr(vedette, verb)
        if verb not in called and float(shell) < 10:
            seconds(function, *arguments, **options)  # pays for the imports
        called.add(verb)
        print(f"| `{verb}` | {name} | {shell} | {seconds(function, *arguments, **options)} |", flush=True)
    shutil.rmtree(OUT.parent)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 3 else sys.exit(__doc__)
