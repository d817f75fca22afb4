"""AP50 of one class after a timed training with every default, and on whole frames shrunk to 416 pixels.

python benchmarks/small_objects.py DATA CLASS default|whole RUN [MINUTES]
"""

import sys

import vedette

WHOLE = {"size": "416x256", "window": "416x256"}


def main(data, label, way, run, minutes=15):
    trained = vedette.train(data, minutes=float(minutes), out=run, set=WHOLE if way == "whole" else {})
    scores = vedette.eval(run, data)["classes"]
    figures = {name: round(100 * row["ap50"], 1) for name, row in scores.items()}
    print(f"{way}, {trained['size']}, {trained['precision']}: {label} AP50 {figures[label]}; {figures}")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 4 else sys.exit(__doc__)
