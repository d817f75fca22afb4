"""Every network's validation score before and after a short run on real data.

python benchmarks/variants.py BOXES MASKS RUNS [NAME...]
"""

import sys
from pathlib import Path

import vedette
from vedette.data.read import read_dataset
from vedette.nets.engine import TorchEngine
from vedette.nets.variants import VARIANTS
from vedette.runtime.model import Model
from vedette.tasks import task_named
from vedette.tasks.scoring import validation
from vedette.training.checkpoint import read_checkpoint
from vedette.training.settings import Settings
from vedette.training.start import new_run

MINUTES = {"unet": 3, "p2-unet": 1}  # 0.5 for the others
SETTINGS = {"val_images": 40, "precision": "float"}


def main(boxes, masks, runs, *names):
    print("| Network | Score | Untrained | Trained | Minutes | Steps |")
    for name in names or VARIANTS:
        task = VARIANTS[name].task
        data, score = (masks, "f1") if task == "segment" else (boxes, "map50")
        settings = (
            SETTINGS
            | {"minutes": MINUTES.get(name, 0.5)}
            | ({} if task == "segment" else {"val_images": 125})
        )
        dataset = read_dataset(data, task)
        start = new_run(dataset, name, Settings(**settings)).trainer
        before = validation(dataset, settings)(Model(TorchEngine(start.average, start.card))).summary[score]
        after = vedette.train(data, model=name, set=settings, out=Path(runs) / name)["scores"][score]
        steps = read_checkpoint(Path(runs) / name / "last.safetensors")[2].step
        cells = (
            f"`{name}`",
            task_named(task).HEADLINES[score],
            f"{100 * before:.1f}",
            f"{100 * after:.1f}",
            settings["minutes"],
            steps,
        )
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 3 else sys.exit(__doc__)
