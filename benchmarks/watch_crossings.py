"""Crossings counted on simulated traffic. tests/traffic.py describes its flaws."""

from collections import Counter

from tests import traffic

for fps in (5, 25):
    truth, counted, wrong = Counter(), Counter(), 0
    for seed in range(1000, 1005):
        true, found = traffic.count(600, fps, seed)
        truth, counted, wrong = (
            truth + true,
            counted + found,
            wrong + ((true - found) + (found - true)).total(),
        )
    print(f"{fps} frames/s: {counted.total()} of {truth.total()}; {wrong} off by clip, class and direction")
