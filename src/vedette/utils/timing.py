"""Measuring latency on a machine whose speed drifts."""

import statistics
import time
from collections.abc import Callable, Mapping

_LONGEST_TURN = 0.5  # seconds


def time_interleaved(
    jobs: Mapping[str, Callable[[], object]], rounds: int = 5, calls: int = 10
) -> dict[str, float]:
    """Each job's median milliseconds. Jobs take turns, so a slow spell of the machine falls on all alike.

    A slow job gets fewer calls, and at least one in each round.
    """
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            end = time.perf_counter() + _LONGEST_TURN
            job()  # warms the caches, and lets the previous engine's threads go to sleep
            for _ in range(calls):
                start = time.perf_counter()
                job()
                times[name].append((time.perf_counter() - start) * 1000)
                if time.perf_counter() > end:
                    break
    return {name: statistics.median(taken) for name, taken in times.items()}
