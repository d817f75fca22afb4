"""`survey` end to end on rasters of 0.1 and 1 gigapixel, which are mosaics of real tiles.

python benchmarks/survey.py TILES [MODEL [SIDE...]]
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from common import ours
from rasterio.windows import Window

from vedette.media.images import read_image


def mosaic(file, tiles, side):
    """An 8-bit tiled GeoTIFF, compressed, at 100 m per pixel astride the equator."""
    place = {"crs": "+proj=eqc +R=1737400", "transform": Affine(100, 0, 0, 0, -100, 50 * side)}
    random, count = np.random.default_rng(0), -(-side // len(tiles[0]))
    with rasterio.open(
        file, "w", "GTiff", side, side, 1, dtype="uint8", tiled=True, compress="deflate", zlevel=1, **place
    ) as out:
        for top in range(0, side, len(tiles[0])):
            row = np.hstack([tiles[n] for n in random.integers(len(tiles), size=count)])[: side - top, :side]
            out.write(row, 1, window=Window(0, top, side, len(row)))


def main(folder, model="craters", *sides):
    tiles = [read_image(file)[..., 0] for file in sorted(Path(folder).iterdir())]
    for side in map(int, sides or (10_000, 31_623)):
        with tempfile.TemporaryDirectory() as scratch:
            mosaic(raster := Path(scratch) / "moon.tif", tiles, side)
            for number, options in enumerate((["--levels", 1], [])):
                done = ours("survey", model, raster, "--out", Path(scratch) / str(number), "--json", *options)
                print(
                    f"{side**2 / 1e9:.1f} gigapixel, {'one scale' if options else 'all scales'}: "
                    f"{done.seconds:.1f} s, "
                    f"{side**2 / 1e6 / done.seconds:.1f} megapixels/s, {done.megabytes:.0f} MB, "
                    f"{json.loads(done.output)['craters']:,} craters",
                    flush=True,
                )


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
