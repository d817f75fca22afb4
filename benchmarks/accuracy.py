"""Validation scores of the exported model after a timed default training, and of a peer if asked."""

import argparse
import json
import tempfile
from pathlib import Path

from common import ours, peer

from vedette.tasks import task_named


def show(name, scores, trained):
    figures = ", ".join(
        f"{title} {100 * scores[key]:.1f}" for key, title in task_named(scores["task"]).HEADLINES.items()
    )
    print(f"{name}: {figures}; {trained.seconds:.0f} s and {trained.megabytes:.0f} MB in all")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("run", type=Path, help="a new run folder, which speed.py can then time")
    parser.add_argument("--minutes", default="5")
    parser.add_argument("--model", default="scout-n")
    parser.add_argument(
        "--peer", help="Ultralytics weights to start from: a .pt file's full path, or yolo26n.yaml"
    )
    given = parser.parse_args()

    trained = ours(
        "train", given.data, "--minutes", given.minutes, "--model", given.model, "--out", given.run, "--json"
    )
    result = json.loads(trained.output)
    print(result["size"], result["precision"], result["export"]["candidates"])
    show(given.model, json.loads(ours("eval", given.run, given.data, "--json").output), trained)
    if given.peer:
        with tempfile.TemporaryDirectory() as scratch:
            yolo, coco = Path(scratch) / "yolo", Path(scratch) / "coco"
            for copy in (yolo, coco):
                ours("convert", given.data, "--to", copy.name, "--out", copy)
            trained = peer("train", yolo, given.peer, coco / "val.json", given.minutes)
            scores = ours("eval", coco, "--predictions", yolo / "results.json", "--json")
            show(given.peer, json.loads(scores.output), trained)


if __name__ == "__main__":
    main()
