"""Draws simulated terrain with every crater labelled, which the ready `craters` model also learns from.

It adds what craters-wac lacks: any sun, plains, flat floors, and other landforms such as valleys and dunes.

python benchmarks/drawn_craters.py FOLDER [COUNT]
"""

import sys
from pathlib import Path

import cv2
import numpy as np

SIDE = 416
LABELLED_FROM = 8  # pixels


def field(random, wavelength):
    """Smooth noise with a deviation of about 1."""
    cells = max(2, round(SIDE / wavelength)) + 2
    noise = random.standard_normal((cells, cells), np.float32)
    return cv2.GaussianBlur(
        cv2.resize(noise, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC), (0, 0), min(wavelength / 6, 4)
    )


def fractal(random, longest, power=1.0):
    lengths = [length for length in (2, 4, 8, 16, 32, 64, 128, 256) if length <= longest]
    return sum(field(random, length) * (length / longest) ** power for length in lengths)


def landforms(random):
    """Heights in pixels."""
    heights = fractal(random, 128, random.uniform(0.8, 1.3)) * random.uniform(0.3, 2.5)
    if random.random() < 0.4:  # scarps and mesas
        edge = fractal(random, random.choice([64, 128, 256]), 1.3) - random.uniform(0, 1.5)
        heights += np.tanh(edge * random.uniform(3, 12)) * random.uniform(-6, 6)
    if random.random() < 0.3:  # canyons, whose walls are wider than most craters
        edge = fractal(random, 256, 1.6) - random.uniform(0, 1)
        heights += np.tanh(edge * random.uniform(1, 4)) * random.uniform(-20, 20)
    if random.random() < 0.25:  # knobs
        heights += (fractal(random, random.choice([16, 32]), 1.5) - 1.5).clip(0) * random.uniform(1, 4)
    if random.random() < 0.4:  # valleys and ridges
        line = fractal(random, 256, 1.4) * random.uniform(3, 20)
        heights += np.exp(-(line**2)) * random.uniform(-10, 4)
    if random.random() < 0.2:  # dunes
        angle, length, (y, x) = random.uniform(0, np.pi), random.uniform(1, 4), np.mgrid[:SIDE, :SIDE]
        waves = np.sin((x * np.cos(angle) + y * np.sin(angle)) / length + 2 * field(random, 32))
        heights += waves * field(random, 128).clip(0, 1) * length * random.uniform(0.03, 0.2)
    return heights.astype(np.float32)


def dig(heights, x, y, diameter, wobble, random):
    """A bowl with a rim, which may be worn, partly filled or peaked, and wipes out older ground."""
    rows, columns = (slice(max(0, int(c - 1.3 * diameter)), int(c + 1.3 * diameter) + 2) for c in (y, x))
    ground, (down, across) = heights[rows, columns], (np.arange(SIDE)[one] + 0.5 for one in (rows, columns))
    r = np.hypot(across - x, down[:, None] - y) / (diameter / 2)
    r *= 1 + wobble[rows, columns] * min(0.05, 1.5 / diameter)
    depth = diameter * np.exp(random.uniform(np.log(0.035), np.log(0.2)))
    rim, floor = random.uniform(0.05, 0.35), random.uniform(0, 0.8) * (random.random() < diameter / 50)
    bowl = (np.maximum(r, floor) ** 2 - 1) / (1 - floor**2) ** 0.5
    shape = np.where(r < 1, bowl + rim, rim * (np.maximum(r, 1) ** -4 - 0.022).clip(0))
    if floor > 0.4 and random.random() < 0.3:
        shape += 0.3 * np.exp(-((r / 0.15) ** 2))
    shape = cv2.GaussianBlur(shape, (0, 0), 0.3 + diameter * random.uniform(0, 0.05))
    level = ground[r < 1.5].mean()
    ground += (level - ground) * 0.7 * (3 * (1.1 - r)).clip(0, 1) + depth * shape


def lit(heights, random):
    azimuth, elevation = random.uniform(0, 2 * np.pi), np.radians(random.uniform(12, 50))
    down, across = np.gradient(heights)
    facing = np.sin(elevation) - np.cos(elevation) * (across * np.cos(azimuth) + down * np.sin(azimuth))
    light = (facing / np.sqrt(1 + down**2 + across**2)).clip(0) / np.sin(elevation)
    light *= np.exp(fractal(random, 128, 0.5) * random.uniform(0, 0.05))  # albedo
    light = cv2.GaussianBlur(light, (0, 0), random.uniform(0.3, 1))
    return (20 + 90 * light + random.normal(0, random.uniform(0.3, 3), light.shape)).clip(0, 255)


def picture(seed):
    """Grey pixels, and rows of x, y and diameter."""
    random = np.random.default_rng(seed)
    if seed % 25 == 0:  # nothing but noise
        return 110 + 10 * field(random, random.uniform(1, 2)), []
    heights, wobble, craters = landforms(random), fractal(random, 16), []
    diameters = 3 * random.random(round(np.exp(random.uniform(3, 6)))) ** (-1 / random.uniform(1.2, 2))
    for diameter in np.sort(diameters[diameters < 180])[::-1]:
        x, y = random.uniform(0, SIDE, 2)
        if all(np.hypot(x - a, y - b) > 0.4 * d or diameter < d / 2 for a, b, d in craters):
            dig(heights, x, y, diameter, wobble, random)
            craters += [(x, y, diameter)] * bool(diameter >= LABELLED_FROM)
    if random.random() < 0.5:  # rubble, over the craters too
        patches = (1 + 0.5 * field(random, 128)).clip(0)
        heights += fractal(random, 8, random.uniform(0.3, 1)) * patches * random.uniform(0.03, 0.25)
    return lit(heights, random), craters


def write(folder, seed):
    image, craters = picture(seed)
    cv2.imwrite(folder / f"{seed}.png", image.round().astype(np.uint8))
    x, y, diameter = np.reshape(craters, (-1, 3)).T / SIDE
    low, high = ((np.array([x, y]) + sign * diameter / 2).clip(0, 1) for sign in (-1, 1))
    np.savetxt(folder / f"{seed}.txt", np.vstack([(low + high) / 2, high - low]).T, "0 %.5f %.5f %.5f %.5f")


def main(folder, count=100):
    Path(folder).mkdir(parents=True, exist_ok=True)
    (Path(folder) / "classes.txt").write_text("crater\n")
    for seed in range(int(count)):
        write(Path(folder), seed)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
