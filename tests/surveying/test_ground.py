"""A survey does not depend on how its raster was stored, and ground that cannot be read is never clear."""

import cv2
import moon
import numpy as np
import pytest
import rasterio
from conftest import SHARED, cli, needs_shared

import vedette
from vedette import VedetteError
from vedette.core.contrast import normalised
from vedette.core.letterbox import PAD
from vedette.geo.raster import open_raster
from vedette.surveying.terrain import scan

SIDE = 380
CIRCLES = [(70, 80, 30), (190, 60, 18), (300, 110, 50), (90, 290, 22), (290, 300, 36)]
GREY = moon.shaded((SIDE, SIDE), CIRCLES)
NOISE = np.random.default_rng(1).normal(0, 1, GREY.shape)


def coded(values, code):
    values[5:15, 200:210] = code
    return values


@pytest.fixture(scope="module")
def model():
    return vedette.load("craters")


def surveyed(model, pixels, folder):
    result = vedette.survey(model, moon.write(folder / "ground.tif", pixels), out=folder / "out")
    rows = np.loadtxt(folder / "out/craters.csv", delimiter=",", skiprows=1, usecols=(0, 1, 2), ndmin=2)
    return result, rows


def unknown(file, normalises=True):
    with open_raster(file) as raster:
        terrain = scan(raster, None, None, normalises, None, lambda _: None)
    return terrain.surveyed & ~terrain.known, terrain.surveyed


@pytest.mark.parametrize(("gain", "offset"), [(257, 0), (1e-4, 0), (3, 20_000), (0.01, -40)])
def test_normalised_pixels_do_not_depend_on_gain_or_offset(gain, offset):
    plain = normalised(GREY)
    assert plain.std() > 10
    assert cv2.absdiff(normalised(GREY.astype(np.float32) * gain + offset), plain).max() <= 1


def test_no_data_and_blank_ground_normalise_to_the_padding():
    holed = GREY.astype(np.float32)
    holed[:, 300:] = np.nan
    assert (normalised(holed)[:, 300:] == PAD).all() and (normalised(GREY * 0 + 7) == PAD).all()
    assert cv2.absdiff(normalised(holed), normalised(GREY))[:, :200].max() <= 2


@pytest.mark.parametrize(
    "pixels",
    [
        pytest.param(GREY, id="8-bit"),
        pytest.param(GREY.astype(np.uint16) * 257, id="16-bit"),
        pytest.param(GREY // 8 + 10, id="faint"),
        pytest.param(GREY // 2 + 120, id="bright"),
        pytest.param(coded(GREY.astype(np.int16) * 4, -32764), id="a saturation code"),
        pytest.param(coded(GREY.astype(np.uint16) * 4, 65535), id="a high code"),
        pytest.param(coded(GREY / np.float32(4000), -9999), id="undeclared no-data"),
    ],
)
def test_depth_brightness_contrast_and_codes_do_not_change_the_catalogue(pixels, model, tmp_path):
    _, rows = surveyed(model, pixels, tmp_path)
    assert (rows[:, 2] >= model.card.scores["reliable_from_px"]).sum() == len(CIRCLES)
    assert all(np.abs(rows - circle).max(axis=1).min() < 0.2 * circle[2] for circle in CIRCLES)


SPOILED = {
    "blank": np.full(GREY.shape, 85),
    "saturated": np.full(GREY.shape, 255),
    "noise": 85 + 20 * NOISE,
    "grain": 85 + 60 * cv2.GaussianBlur(NOISE, (0, 0), 0.8),
    "smeared": np.tile(GREY[0], (SIDE, 1)),
    "blurred": cv2.GaussianBlur(GREY, (0, 0), 10),
    "noisy shadow": 6 + 2 * NOISE,
}


@pytest.mark.parametrize("kind", SPOILED)
def test_ground_that_cannot_be_read_is_unknown_and_has_no_landing_circle(kind, model, tmp_path):
    result, _ = surveyed(model, np.hstack([GREY, SPOILED[kind].clip(0, 255).astype(np.uint8)]), tmp_path)
    with rasterio.open(tmp_path / "out/hazard.tif") as hazard:
        unread = np.isnan(hazard.read(1))
    assert unread[:, SIDE + 40 :].mean() > 0.97 and unread[:, : SIDE - 60].mean() < 0.03
    assert result["landing_sites"]
    assert all(site["x_px"] + result["landing_radius"] <= SIDE for site in result["landing_sites"])


def test_a_raster_with_no_readable_ground_is_refused(tmp_path):
    file = moon.write(tmp_path / "ground.tif", SPOILED["noise"].astype(np.uint8))
    assert "cannot read any" in cli("survey", "craters", file, "--out", tmp_path / "out", status=2).stderr


def test_faint_ground_is_unknown_to_a_model_that_does_not_normalise(tmp_path):
    file = moon.write(tmp_path / "ground.tif", moon.texture((300, 300)) // 2 + 10)
    assert unknown(file)[0].mean() < 0.03
    with pytest.raises(VedetteError, match=r"cannot read any.*normalise=true"):
        vedette.survey(moon.exact("detect"), file, out=tmp_path / "out")


@needs_shared
@pytest.mark.parametrize("case", ["saturated", "other-depth"])
def test_real_tiles_give_the_craters_of_their_clean_copies(case, model, tmp_path):
    found, clean = (
        vedette.survey(model, SHARED / "ordinary" / case / name, out=tmp_path / name)
        for name in ("moon.tif", "clean.png")
    )
    assert clean["craters"] > 30 and found["craters"] == pytest.approx(clean["craters"], abs=3)
    assert found["unknown_share"] < 0.02


@needs_shared
@pytest.mark.parametrize(
    ("name", "least", "most"),
    [
        ("rasters/wac-90e.tif", 0, 0.02),
        ("rasters/moon-global.tif", 0, 0.2),
        ("rasters/shadowcam-polar.tif", 0, 0.4),
        ("craters-mars/tile1_24.png", 0, 0.02),
        ("craters-nac/M180000082_mosaic_train_small.png", 0.05, 0.15),  # a low sun
    ],
)
def test_real_ground_is_known_but_for_its_shadows(name, least, most):
    unread, has_data = unknown(SHARED / "data" / name)
    assert least <= unread.sum() / has_data.sum() < most
