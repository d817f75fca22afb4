"""Rasters to catalogues and hazard maps, and catalogues back to labels."""

import csv
import json
import os
import subprocess
from pathlib import Path

import moon
import numpy as np
import pyogrio
import pyproj
import pytest
import rasterio
import rasterio.shutil
import rig
import sets
from affine import Affine
from conftest import SHARED, cli, cli_json, needs, needs_shared, snapshot
from PIL import Image

import vedette
from vedette import VedetteError
from vedette.core.boxes import centres, diameters
from vedette.data.read import read_dataset
from vedette.geo.raster import open_raster
from vedette.geo.vectors import write_points
from vedette.surveying import blocks

KM_PER_DEGREE = np.radians(moon.RADIUS) / 1000
PLACES = {
    "high latitude": (
        moon.DEGREES,
        Affine(0.02, 0, 10, 0, -0.02, 74),
        (900, 400),
        [(14, 72, 14), (20, 68, 30), (25, 70, 9)],
    ),
    "pole": (
        f"+proj=stere +lat_0=-90 {moon.MOON}",
        Affine(500, 0, -120e3, 0, -500, 100e3),
        (480, 400),
        [(0, -90, 20), (179.5, -88, 12), (-70, -87.5, 40)],
    ),
    "date line": (
        moon.DEGREES,
        Affine(0.02, 0, 175, 0, -0.02, 4),
        (500, 400),
        [(179.95, 1, 20), (-177, -2, 12), (177, 2, 9)],
    ),
    "metres past 180": (
        f"+proj=eqc +lat_ts=30 {moon.MOON}",
        Affine(600, 0, 4.6e6, 0, -600, 1e6),
        (500, 400),
        [(-179, 30, 25), (178, 28, 12)],
    ),
    "whole Moon": (
        moon.DEGREES,
        Affine(0.25, 0, -180, 0, -0.25, 90),
        (1440, 720),
        [(179.5, 10, 200), (0, -62, 150), (90, 0, 900), (-178, -40, 180)],
    ),
    "Mars": (
        "+proj=sinu +lon_0=100 +a=3396190 +b=3376200",
        Affine(900, 0, -2e5, 0, -900, 2.6e6),
        (450, 400),
        [(100, 41, 45), (102, 39.5, 20)],
    ),
}


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "_SIDE", 200)


def table(file):
    with file.open() as lines:
        return [
            {key: value if key == "coordinates" else float(value or "nan") for key, value in row.items()}
            for row in csv.DictReader(lines)
        ]


def surveyed(folder, place, task="detect", change=lambda image: image, nodata=None, **options):
    crs, transform, size, listed = PLACES[place]
    moon.write(
        folder / "moon.tif", change(moon.craters(crs, transform, size, listed)), crs, transform, nodata
    )
    return vedette.survey(moon.exact(task), folder / "moon.tif", out=folder / "out", **options)


def assert_catalogued(folder, place):
    crs, _, _, listed = PLACES[place]
    rows = table(folder / "out/craters.csv")
    assert len(rows) == len(listed), rows
    for lon, lat, km in listed:
        (row,) = (row for row in rows if moon.kilometres(crs, row["lon"], row["lat"], lon, lat) < 0.1 * km)
        assert row["diameter_km"] == pytest.approx(km, rel=0.07) and -180 <= row["lon"] <= 180


@pytest.mark.parametrize("task", ["detect", "segment"])
@pytest.mark.parametrize("place", PLACES)
def test_places_diameters_and_distances_are_true_on_the_body(place, task, tmp_path):
    result = surveyed(tmp_path, place, task)
    assert_catalogued(tmp_path, place)
    crs, _, _, listed = PLACES[place]
    with rasterio.open(tmp_path / "out/hazard.tif") as hazard:
        y, x = np.mgrid[2 : hazard.height : 7, 2 : hazard.width : 7]
        found, places = hazard.read(1)[y, x] / 1000, moon.lonlat(crs, hazard.transform, x + 0.5, y + 0.5)
        assert "reliably from 6 px" in hazard.tags()["TIFFTAG_IMAGEDESCRIPTION"]

    def clearance(lon, lat):
        return np.min(
            [moon.kilometres(crs, lon, lat, *crater[:2]) - crater[2] / 2 for crater in listed], axis=0
        ).clip(0)

    slack = 0.08 * max(km for *_, km in listed)
    assert found == pytest.approx(clearance(*places), abs=slack, rel=0.01)
    assert result["landing_sites"]
    for site in result["landing_sites"]:
        assert (
            result["landing_radius"]
            <= site["clearance_m"]
            <= 1000 * (clearance(site["lon"], site["lat"]) + slack)
        )


@pytest.mark.parametrize("place", ["date line", "whole Moon"])
def test_a_segmenters_mask_lies_on_the_raster(place, tmp_path):
    surveyed(tmp_path, place, "segment")
    with rasterio.open(tmp_path / "out/mask.tif") as mask, rasterio.open(tmp_path / "moon.tif") as source:
        assert (mask.crs, mask.transform) == (source.crs, source.transform)
        assert (mask.read(1) != (source.read(1) > moon.GROUND + 40)).mean() < 0.002


def spoiled(dtype, gain, hole):
    """The right tenth has no data, and there is a deep shadow at the bottom left."""

    def change(image):
        image[:6, :6], image[300:, :150] = 255, 0
        values = (image * gain + gain).astype(dtype) if dtype != "uint8" else np.maximum(image, 1)
        values[:, 450:] = hole
        return values

    return change


@pytest.mark.parametrize(
    ("dtype", "gain", "hole", "nodata"),
    [
        ("uint8", 1, 0, 0),
        ("uint16", 9.0, 65535, 65535),
        ("int16", 3.0, -32768, -32768),
        ("float32", 1e-3, np.nan, None),
        ("float32", 1e-3, -3.4e38, None),
    ],
)
def test_no_data_and_shadow_are_unknown_and_only_no_data_is_taken_from_the_area(
    dtype, gain, hole, nodata, tmp_path
):
    result = surveyed(tmp_path, "date line", "segment", spoiled(dtype, gain, hole), nodata, radius="15km")
    assert len([row for row in table(tmp_path / "out/craters.csv") if row["diameter_km"] > 5]) == 3
    assert result["area_km2"] == pytest.approx(
        9 * KM_PER_DEGREE * 2 * moon.RADIUS / 1000 * np.sin(np.radians(4)), rel=1e-3
    )
    with (
        rasterio.open(tmp_path / "out/hazard.tif") as hazard,
        rasterio.open(tmp_path / "out/mask.tif") as mask,
    ):
        unknown, expected = np.isnan(hazard.read(1)), np.zeros((400, 500), bool)
        expected[:, 450:] = expected[300:, :150] = True
        assert np.array_equal(unknown, expected) and (mask.read(1)[:, 450:] == mask.nodata).all()
    y, x = np.nonzero(np.pad(expected, 1, constant_values=True))
    assert len(result["landing_sites"]) > 2
    for site in result["landing_sites"]:
        assert np.hypot(x - 0.5 - site["x_px"], y - 0.5 - site["y_px"]).min() * 0.02 * KM_PER_DEGREE >= 15


RING = [[179, -3], [-176, -3], [-176, 3], [179, 3], [179, -3]]


@pytest.mark.parametrize(
    "area",
    [
        "179,-3 184,3",
        "179,-3 -176,-3 -176,3 179,3",
        "POLYGON ((179 -3, 184 -3, 184 3, 179 3, 179 -3))",
        "area.geojson",
    ],
)
def test_an_area_bounds_the_count_the_catalogue_and_the_landing(area, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "area.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": [RING]}))
    result = surveyed(tmp_path, "date line", area=area)
    assert result["craters"] == 2 and all(site["x_px"] >= 220 for site in result["landing_sites"])
    assert result["area_km2"] == pytest.approx(
        5 * KM_PER_DEGREE * 2 * moon.RADIUS / 1000 * np.sin(np.radians(3)), rel=1e-3
    )


@pytest.mark.parametrize("area", ["-180,-90 180,-87.7", "0,-87.7 90,-87.7 180,-87.7 -90,-87.7"])
def test_an_area_round_the_pole(area, tmp_path):
    result = surveyed(tmp_path, "pole", area=area)
    assert result["craters"] == 2 and result["area_km2"] == pytest.approx(
        np.pi * (2.3 * KM_PER_DEGREE) ** 2, rel=5e-3
    )


@needs("craterstats")
def test_craterstats_reads_the_diam_file(tmp_path):
    result = surveyed(tmp_path, "high latitude")
    script = "import craterstats, sys; count = craterstats.Cratercount(sys.argv[1]);"
    script += "print([count.area, *map(float, count.diam)])"
    python = Path(rig.program("craterstats")).resolve().with_name("python")
    done = subprocess.run(
        [python, "-c", script, tmp_path / "out/craters.diam"], capture_output=True, text=True, check=True
    )
    area, *sizes = json.loads(done.stdout)
    assert area == pytest.approx(result["area_km2"])
    assert sorted(sizes) == sorted(row["diameter_km"] for row in table(tmp_path / "out/craters.csv"))


def test_a_killed_survey_goes_on_and_a_finished_one_is_never_overwritten(tmp_path, monkeypatch):
    whole = surveyed(tmp_path, "date line", "segment")
    model, options = moon.exact("segment"), {"raster": tmp_path / "moon.tif", "out": tmp_path / "again"}
    plain = model.engine.run
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(
            model.engine, "run", lambda *a, **k: plain(*a, **k) if model.engine.calls < 25 else 1 / 0
        )
        vedette.survey(model, **options)
    with pytest.raises(VedetteError, match="another --conf"):
        vedette.survey(model, conf=0.9, **options)
    resumed, fresh = moon.exact("segment"), moon.exact("segment")
    assert vedette.survey(resumed, **options) | {"out": ""} == whole | {"out": ""}
    vedette.survey(fresh, tmp_path / "moon.tif", out=tmp_path / "fresh")
    assert 0 < resumed.engine.calls < fresh.engine.calls - 8
    assert all(
        (tmp_path / "again" / name).read_bytes() == (tmp_path / "out" / name).read_bytes()
        for name in ("craters.csv", "mask.tif")
    )

    (tmp_path / "again/craters.csv").write_text("corrected")
    before = snapshot(tmp_path / "again")
    assert vedette.survey(model, **options)["craters"] == 3 and snapshot(tmp_path / "again") == before
    with pytest.raises(VedetteError, match="already holds something"):
        vedette.survey(model, tmp_path / "moon.tif", out=tmp_path)
    assert not (tmp_path / ".lock").exists()


def test_the_ready_model_surveys_a_plain_image_without_torch(tmp_path):
    circles = [(100, 120, 30), (416, 312, 50), (700, 150, 18), (600, 560, 240)]
    Image.fromarray(moon.shaded((900, 760), circles)).save(tmp_path / "moon.png")
    (tmp_path / "craters").mkdir()  # a folder of that name is no model
    done = cli(
        "survey",
        "craters",
        "moon.png",
        "--out",
        "out",
        "--json",
        cwd=tmp_path,
        env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
    )
    assert "| torch" not in done.stderr and json.loads(done.stdout)["reliable_from_px"]
    assert (tmp_path / "out/craters.csv").read_text().startswith("x_px,y_px,diameter_px,score,")
    rows = np.array([list(row.values())[:3] for row in table(tmp_path / "out/craters.csv")])
    assert all(np.abs(rows - circle).max(axis=1).min() < 0.25 * circle[2] for circle in circles)
    assert (
        not (tmp_path / "out/craters.diam").exists()
        and "CC BY 4.0" in (tmp_path / "out/report.html").read_text()
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"area": "0,0 1,1"}, "no data inside --area"),
        ({"area": "somewhere.gpkg"}, "--area will not do"),
        ({"area": "0,0 400,300"}, "beyond 90"),
        ({"radius": "wide"}, "like 500m"),
    ],
)
def test_mistakes_leave_the_folder_free(options, cause, tmp_path):
    with pytest.raises(VedetteError, match=cause):
        surveyed(tmp_path, "date line", **options)
    assert surveyed(tmp_path, "date line", area="181,-1 182,0")["craters"] == 0


def test_a_raster_that_is_cut_short_is_named(tmp_path):
    file = moon.write(tmp_path / "moon.tif", np.ones((400, 400), np.uint8))
    file.write_bytes(file.read_bytes()[:90_000])
    assert (
        "moon.tif: damaged or cut short"
        in cli("survey", "craters", file, "--out", tmp_path / "out", status=2).stderr
    )


@needs_shared
@pytest.mark.parametrize("name", ["wac-90e", "shadowcam-polar", "moon-global"])
def test_real_rasters(name, tmp_path):
    result = vedette.survey("craters", SHARED / f"data/rasters/{name}.tif", out=tmp_path)
    assert 5 < result["craters"] == pyogrio.read_info(tmp_path / "craters.gpkg")["features"]


@pytest.mark.parametrize(
    "text",
    [
        "ID,X,Y,W,H,C_X,CY\n1,30.0,20.0,20.0,20.0,40,30\n",
        "x_px,y_px,diameter_px,score\n40,30,20,0.9\n",
        "\ufeffX;Y;Radius\r\n40,0;30,0;10,0\r\n\r\n",
        "x\ty\tDiameter (px)\n40\t30\t20",
    ],
)
def test_crater_lists_in_pixels(text, tmp_path):
    sets.put(tmp_path / "a.png", sets.texture(0))
    sets.put(tmp_path / "a.txt", text)
    dataset = read_dataset(tmp_path)
    assert sets.boxes_of(dataset) == {"a": [("crater", 30, 20, 50, 40)]} and not dataset.problems
    assert read_dataset(tmp_path, "segment").counts()["crater"] == pytest.approx(100 * np.pi, rel=0.05)


@pytest.mark.parametrize("place", ["high latitude", "pole", "date line", "metres past 180"])
@pytest.mark.parametrize("name", ["craters.csv", "craters.gpkg"])
def test_our_own_catalogue_labels_its_raster(name, place, tmp_path):
    surveyed(tmp_path, place)
    (tmp_path / "set").mkdir()
    for file in (tmp_path / "moon.tif", tmp_path / "out" / name):
        file.rename(tmp_path / "set" / file.name)
    scores = vedette.eval(moon.exact("detect"), tmp_path / "set", split="all")["craters"]
    assert (
        scores["craters"] == len(PLACES[place][3]) and scores["f1"] == 1 and scores["diameter_error"] < 0.06
    )


@pytest.mark.parametrize(
    ("code", "driver", "latitudes"),
    [
        (49912, "GTiff", "planetocentric"),
        (49911, "GTiff", "planetographic"),
        (49902, "GTiff", "planetocentric"),
        (49901, "GTiff", "planetographic"),
        (49901, "VRT", "planetographic"),
        (49901, "PNG", "planetographic"),
    ],
)
def test_mars_is_reported_in_the_rasters_own_latitudes(code, driver, latitudes, tmp_path):
    """A crater at 45°N and 30° of longitude, as the raster's coordinate system counts them."""
    crs = pyproj.CRS(f"IAU_2015:{code}")
    east = -1 if any(axis.direction == "west" for axis in crs.geodetic_crs.axis_info) else 1
    x, y, step = 30, 45, 0.01
    if crs.is_projected:
        x, y = pyproj.Transformer.from_crs(crs.geodetic_crs, crs).transform(45, 30)
        step = 600
    image = moon.discs((200, 200), [(100, 100, 30)]) + moon.texture((200, 200))
    (folder := tmp_path / "set").mkdir()
    file = moon.write(
        folder / "mars.tif", image, crs, Affine(step, 0, x - 100 * step, 0, -step, y + 100 * step)
    )
    if driver != "GTiff":
        rasterio.shutil.copy(file, file := tmp_path / f"mars.{driver.lower()}", driver=driver)
    result = vedette.survey(moon.exact("detect"), file, out=(out := tmp_path / "out"))
    (row,) = table(out / "craters.csv")
    assert (row["lon"], row["lat"]) == pytest.approx((30 * east, 45), abs=0.02)
    assert result["coordinates"] == row["coordinates"] == f"{latitudes} latitude and east longitude"
    assert all(
        latitudes in (out / name).read_text() for name in ("landing.csv", "craters.diam", "report.html")
    )
    assert latitudes.encode() in (out / "craters.gpkg").read_bytes()
    for name in ("craters.csv", "craters.gpkg"):
        (out / name).rename(folder / name)
        (sample,) = read_dataset(folder).samples
        assert centres(sample.xyxy)[0] / sample.size == pytest.approx([0.5, 0.5], abs=0.01)


@pytest.mark.parametrize(
    ("heading", "value", "unit"),
    [
        ("diameter", 300, "km"),
        ("diameter_km", 300, "km"),
        ("diameter_m", 0.3, "m"),
        ("diameter", 0.3, None),
        ("diameter_m", 300, None),
    ],
)
def test_diameters_in_a_unit_that_cannot_be_right_are_refused(heading, value, unit, tmp_path):
    moon.write(tmp_path / "a.tif", moon.texture((400, 400)), moon.DEGREES, Affine(5e-4, 0, 0, 0, -5e-4, 0.1))
    sets.put(
        tmp_path / "a.csv", f"lon,lat,{heading}\n" + "".join(f"0.{n}5,0,{value}\n" for n in ("0", "1", "10"))
    )
    if unit:
        with pytest.raises(VedetteError, match=f"cannot be in {unit}:"):
            read_dataset(tmp_path)
    else:
        (sample,) = read_dataset(tmp_path).samples
        assert diameters(sample.xyxy) * 5e-4 * KM_PER_DEGREE == pytest.approx([0.3] * 3, rel=0.01)


def test_a_surveys_own_maps_are_not_taken_for_pictures(tmp_path):
    surveyed(tmp_path, "date line", "segment")
    (tmp_path / "moon.tif").rename(tmp_path / "out/moon.tif")
    dataset = read_dataset(tmp_path / "out")
    assert dataset.counts() == {"crater": 3} and not dataset.problems


def test_a_crater_that_was_moved_or_added_in_qgis_is_read_where_it_now_lies(tmp_path):
    crs, transform, size, _ = PLACES["date line"]
    with open_raster(
        moon.write(tmp_path / "moon.tif", np.ones(size[::-1], np.uint8), crs, transform)
    ) as raster:
        stale = {
            "lon": np.array([176, np.nan, np.nan]),
            "x_px": np.array([50, np.nan, np.nan]),
            "diameter_km": np.array([12, 6, np.nan]),
        }
        write_points(
            tmp_path / "craters.gpkg",
            np.array([177, -179, 178]),
            np.array([2, 0, 0]),
            raster.ground.degrees,
            stale,
            "",
        )
    dataset = read_dataset(tmp_path)
    (sample,) = dataset.samples
    assert centres(sample.xyxy) == pytest.approx(np.array([[100, 100], [300, 200]]))
    assert diameters(sample.xyxy) * 0.02 * KM_PER_DEGREE == pytest.approx([12, 6], rel=1e-3)
    assert [problem.message for problem in dataset.problems] == [
        "1 crater(s) have no diameter; they are left out"
    ]


@needs_shared
def test_the_real_crater_lists_are_read():
    dataset = read_dataset(SHARED / "data/craters-nac")
    assert (dataset.format, len(dataset.samples)) == ("craters", 12) and dataset.counts()["crater"] > 5000


def test_the_ready_models_are_listed_with_their_credit_and_can_be_fine_tuned(tmp_path):
    ready = {row["name"]: row for row in cli_json("models") if row.get("ready")}
    assert list(ready) == ["craters", "ships"] and all(
        "CC BY 4.0" in row["credit"] and row["limits"] for row in ready.values()
    )
    circles = [(60 + 90 * (n % 4), 60 + 90 * (n // 4), 14 + 3 * n) for n in range(12)]
    for seed in range(3):
        sets.put(tmp_path / f"set/{seed}.png", Image.fromarray(moon.shaded((400, 310), circles, seed)))
        sets.put(
            tmp_path / f"set/{seed}.csv", "x,y,diameter\n" + "".join(f"{x},{y},{d}\n" for x, y, d in circles)
        )
    vedette.train(
        tmp_path / "set", model="craters", epochs=3, out=tmp_path / "run", set={"precision": "float"}
    )
    card = vedette.load(tmp_path / "run").card
    assert card.tiled and card.trained_on["credit"] == ready["craters"]["credit"]
    assert "all from 10" in cli("eval", tmp_path / "run", tmp_path / "set", "--out", tmp_path / "page").stdout
    assert "Craters one by one" in (tmp_path / "page/eval.html").read_text()
