"""Large pictures, tile by tile."""

import cv2
import harbour
import moon
import numpy as np
import pytest
from conftest import cli_json
from hypothesis import given, settings
from hypothesis import strategies as st

import vedette
from vedette.core.boxes import centres, diameters, iou
from vedette.media.images import write_image
from vedette.runtime.decoders import decode
from vedette.runtime.preprocess import place
from vedette.surveying.circles import craters
from vedette.surveying.scores import CraterScores


def circles_of(found):
    return np.column_stack([centres(found.xyxy), diameters(found.xyxy)])


def assert_same(found, circles, slack=0.06):
    assert len(found) == len(circles)
    for circle in circles:
        assert np.abs(found - circle).max(axis=1).min() <= 1.2 + slack * circle[2], (circle, found)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.integers(60, 520), st.integers(60, 400), st.integers(0, 10**6))
def test_each_object_is_found_once_wherever_the_seams_fall(width, height, seed):
    random, circles = np.random.default_rng(seed), []
    for diameter in np.sort(np.exp(random.uniform(np.log(6), np.log(min(width, height) * 0.7), 25)))[::-1]:
        place = random.uniform(diameter / 2 + 1, np.array([width, height]) - diameter / 2 - 1)
        if all(np.hypot(*(place - other[:2])) > (diameter + other[2]) * 0.62 + 6 for other in circles):
            circles.append(np.array([*place, diameter]))
    assert_same(circles_of(moon.exact("detect").predict(moon.discs((width, height), circles))), circles)


def test_a_small_crater_survives_inside_one_that_is_larger_than_a_tile():
    circles = [(300, 250, 330), (310, 240, 12), (208, 304, 20)]
    image, model = moon.discs((640, 512), circles), moon.exact("detect")
    assert_same(circles_of(model.predict(image)), circles)
    assert len(model.predict(image, tile=False)) < 3


def test_masks_show_no_seams_even_if_the_network_is_unsure_at_its_edges(monkeypatch):
    model = moon.exact("segment")
    slope = np.linspace(-1, 1, 128, dtype=np.float32) ** 3
    monkeypatch.setattr(model.engine, "run", lambda image, shared: (slope + slope[:, None] - 5)[None])
    logits = model.predict(np.zeros((300, 500), np.uint8)).likeliest()[1]
    assert max(np.abs(np.diff(logits, axis=axis)).max() for axis in (0, 1)) < 0.1  # a cut would jump by 0.8


def test_a_region_larger_than_a_tile_comes_from_a_coarser_level(monkeypatch):
    model, image = moon.exact("segment"), moon.discs((640, 512), [(300, 250, 330), (560, 60, 14)])
    plain = model.engine.run

    def only_whole_ones(tile, shared):
        output = plain(tile)
        _, numbers = cv2.connectedComponents((output[0] > 0).view(np.uint8))
        cut = np.isin(numbers, np.concatenate([numbers[0], numbers[-1], numbers[:, 0], numbers[:, -1]]))
        return np.where(cut, np.float32(-8), output)

    monkeypatch.setattr(model.engine, "run", only_whole_ones)
    assert (model.predict(image).mask != (image > moon.GROUND)).mean() < 0.02


def test_touching_craters_are_split_and_their_rims_fitted():
    circles = [
        (40, 40, 50),
        (76, 44, 36),
        (92, 60, 16),
        (30, 105, 9),
        (126, 100, 40),
    ]  # the last is half outside
    image = np.maximum.reduce([moon.discs((128, 128), [circle]) for circle in circles])
    model = moon.exact("segment")
    found = craters(
        decode(model.engine.run(image[..., None]), model.card, place((128, 128), model.card), 0.5)
    )
    assert_same(circles_of(found), circles, slack=0.02)


def test_craters_are_matched_one_to_one_and_scored_by_diameter():
    def squares(*rows):
        return np.array([[x - d / 2, y - d / 2, x + d / 2, y + d / 2] for x, y, d in rows]).reshape(-1, 4)

    truth = squares((50, 50, 20), (100, 100, 12), (200, 200, 6), (300, 300, 50))
    found = squares((51, 50, 22), (50, 53, 20), (200, 200, 6), (400, 400, 5), (300, 300, 30))
    summary = CraterScores(
        [(truth, np.zeros(4, bool), found), (found[:1], np.ones(1, bool), found[:1])]
    ).summary
    assert (summary["craters"], summary["precision"], summary["recall"]) == pytest.approx(
        (3, 1 / 3, 1 / 3), abs=1e-5
    )
    assert (summary["centre_error_px"], summary["diameter_error"]) == (1, 0.1)
    assert summary["bands"]["0 to 10"]["precision"] == 0.5 and summary["reliable_from_px"] is None
    many = squares(*((100 * n, 100 * row, d) for n in range(6) for row, d in enumerate((6, 8, 12, 30))))
    assert CraterScores([(many, np.zeros(24, bool), many[diameters(many) > 10])]).reliable_from == 10


def test_a_model_trained_on_crops_of_large_pictures_tiles_by_itself(trained, tmp_path):
    random, names = np.random.default_rng(0), "\n".join(harbour.CLASSES)
    for index in range(6):
        scenes = [harbour._scene(random) for _ in range(25)]
        pictures = [harbour._paint(*scene) for scene in scenes]
        write_image(
            tmp_path / f"set/{index}.jpg", np.vstack([np.hstack(pictures[row::5]) for row in range(5)])
        )
        placed = [
            (one.class_id, one.xyxy + np.tile(np.multiply(divmod(n, 5), (512, 288)), 2))
            for n, scene in enumerate(scenes)
            for one in scene[1]
        ]
        rows = [
            f"{kind} {' '.join(map(str, np.append(centres(box), box[2:] - box[:2]) / ((2560, 1440) * 2)))}"
            for kind, box in placed
        ]
        (tmp_path / f"set/{index}.txt").write_text("\n".join(rows))
    (tmp_path / "set/classes.txt").write_text(names)
    result = vedette.train(tmp_path / "set", epochs=3, out=tmp_path / "run", set={"precision": "float"})
    assert vedette.load(tmp_path / "run").card.tiled and result["scores"]["map50"] > 0.7

    truth = np.array([box for _, box in placed])

    def recall(*arguments):
        boxes = np.array(
            [one["box"] for one in cli_json("predict", *arguments, tmp_path / "set/5.jpg")["detections"]]
        )
        return (iou(truth[:, None], boxes.reshape(-1, 4)).max(axis=1, initial=0) > 0.5).mean()

    assert min(recall(tmp_path / "run"), recall(trained, "--tile")) > 0.7 and recall(trained) < 0.4
