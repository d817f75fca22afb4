"""How long a whole command takes to refuse a file that is past a limit, and in how much memory.

python benchmarks/refusals.py
"""

import os
import sys
import tempfile
from pathlib import Path

from common import measure
from PIL import Image

ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
LONG_YAML = "".join(f"k{n}: [a, b, c]\n" for n in range(50_000))
# The file's name, how it begins, its length if more follows, and a word of the refusal.
CASES = {
    "an image of 400 megapixels": ("b.pgm", "P5 20000 20000 255\n", 401 * 10**6, "megapixels"),
    "a YOLO label file of 2 GB": ("a.txt", "0 0.5 0.5 0.1 0.1\n" * 999, 2 * 10**9, "limit"),
    "a COCO file of 2 GB": ("a.json", '{"images": [{"file_name": ' + " " * 9999, 2 * 10**9, "limit"),
    "JSON nested 90 million deep": ("a.json", '{"shapes": ' + "[" * 9 * 10**7, 0, "nests"),
    "XML nested 30 million deep": ("a.xml", "<annotation>" + "<a>" * 3 * 10**7, 0, "depth"),
    "YAML nested 900,000 deep": ("data.yaml", "names: " + "[" * 900_000, 0, "nests"),
    "YAML nested 30 deep, after 0.9 MB": ("data.yaml", f"{LONG_YAML}z: {'[' * 30}{']' * 30}", 0, "nests"),
    "YAML aliases for 500 billion values": ("data.yaml", ALIASES, 0, "aliases"),
}

if __name__ == "__main__":
    for title, (name, opening, length, word) in CASES.items():
        with tempfile.TemporaryDirectory() as scratch:
            (data := Path(scratch) / "data").mkdir()
            Image.new("RGB", (64, 64)).save(data / "a.jpg")
            if not name.startswith("a."):
                (data / "a.txt").write_text("0 0.5 0.5 0.5 0.5")
            (data / name).write_text(opening)
            os.truncate(data / name, length or len(opening))
            command = [sys.executable, "-m", "vedette", "check", data, "--out", Path(scratch) / "out"]
            done = measure("sh", "-c", '"$@" 2>&1; true', "sh", *command)
            assert word in done.output, done.output
            print(f"| {title} | {done.seconds:.2f} s | {done.megabytes:.0f} MB |", flush=True)
