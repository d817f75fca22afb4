"""Seeded histories of a simulated site, and what became of each incident.

python -m benchmarks.watch_simulation [HISTORIES]
"""

import sys
import tempfile
from pathlib import Path

from tests.site_simulation import WRONG, simulate

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        totals, failed = simulate(range(int(*sys.argv[1:] or [1000])), Path(scratch))
    print({name: totals[name] for name in ("alarm", "fault state", *WRONG)}, "Seeds that failed:", failed)
