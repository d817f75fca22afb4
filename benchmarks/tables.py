"""One paper's table on the real set that stands in for its own. It goes on from the rows in tables/.

python benchmarks/tables.py ships|craters|guard-plates DATA FOLDER
"""

import shutil
import sys
from pathlib import Path

import vedette
from vedette.metrics.tables import comparison_tables, comparison_terms

BUDGETS = {"ships": {"size": "160x128", "epochs": 60}}


def main(recipe, data, folder):
    kept, ledger = Path(__file__).with_name("tables") / f"{recipe}.json", Path(folder) / "comparison.json"
    if kept.exists() and not ledger.exists():
        ledger.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(kept, ledger)
    try:
        result = vedette.compare(data, recipe=recipe, **BUDGETS[recipe], out=folder)
    finally:
        if ledger.exists():
            kept.parent.mkdir(exist_ok=True)
            shutil.copyfile(ledger, kept)
    print(comparison_terms(result))
    for header, *rows in comparison_tables(result).values():
        print("", *(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 4 else sys.exit(__doc__)
