import json

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from vedette import VedetteError
from vedette.core import boxes
from vedette.core.box_coder import BinnedCoder
from vedette.core.card import Card
from vedette.core.detections import Detections
from vedette.core.letterbox import PAD, fitted, letterbox
from vedette.core.run import Run
from vedette.experiments.results import Results
from vedette.runtime.decoders import decode
from vedette.runtime.decoders.nms import nms_with_voting
from vedette.runtime.preprocess import Placement, place
from vedette.utils import files
from vedette.utils.threads import parallel_map
from vedette.watching.storage.shapes import Shapes

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)
CARD = Card("scout-n", {}, ("a", "b"), (64, 64), (8, 16, 32))


def test_iou_on_worked_values():
    square = np.array([0, 0, 10, 10.0])
    others = np.array([[0, 0, 10, 10], [5, 0, 15, 10], [20, 20, 30, 30], [3, 3, 3, 3]])
    assert boxes.iou(square, others) == pytest.approx([1, 1 / 3, 0, 0])


@seeded
@given(st.integers(40, 900), st.integers(40, 900), st.sampled_from([(64, 64), (416, 256), (224, 320)]))
def test_a_box_survives_the_letterbox_and_back(width, height, frame):
    image = np.zeros((height, width, 3), np.uint8)
    image[height // 4 :, width // 2 :] = 255
    boxed = letterbox(image, frame)
    w, h = fitted((width, height), frame)
    assert boxed.shape == (frame[1], frame[0], 3) and (w == frame[0] or h == frame[1])
    assert (boxed[h:] == PAD).all() and (boxed[:, w:] == PAD).all()
    seen = np.array([w - boxed[h - 1, :w, 0].sum() / 255, h - boxed[:h, w - 1, 0].sum() / 255, w, h])
    expected = [width // 2, height // 4, width, height]
    assert Placement((width, height), (w, h), frame).to_picture(seen) == pytest.approx(
        expected, abs=0.6 * max(1, width / w, height / h)
    )


def test_numpy_and_torch_decode_alike():
    coder = BinnedCoder((8, 16, 32))
    cells = coder.grid((64, 32))
    rows = np.random.default_rng(0).normal(0, 5, (len(cells), BinnedCoder.lead + 2)).astype(np.float32)
    in_torch = coder.boxes(torch.tensor(rows), torch.tensor(cells), torch)
    assert in_torch.numpy() == pytest.approx(coder.boxes(rows, cells), abs=1e-3)


def test_one_confident_cell_gives_its_box_in_picture_pixels():
    output = np.full((84, BinnedCoder.lead + 2), -30, np.float32)
    cell = 3 * 8 + 4  # row 3, column 4 of the stride-8 grid: centre (36, 28)
    output[cell, [5, 16 + 6, 32 + 7, 48 + 8]] = 30
    output[cell, -1] = 0
    found = decode(output, CARD, place((128, 128), CARD), 0.25)
    left, top, right, bottom = 8 * np.sinh(-0.5 + 0.28 * np.array([5, 6, 7, 8]))
    assert (found.labels, found.scores.tolist()) == (["b"], [0.5])
    assert found.xyxy[0] == pytest.approx(
        2 * np.array([36 - left, 28 - top, 36 + right, 28 + bottom]), abs=1e-3
    )
    assert decode(output, CARD, place((128, 128), CARD), 0.6).to_json() == []


def test_the_suppressed_vote_within_their_class():
    xyxy = np.array([[0, 0, 10, 10], [0, 0, 12, 10], [0, 0, 11, 10], [0, 0, 9, 9]], np.float32)
    scores = np.array([0.8, 0.4, 0.7, 0.1], np.float32)
    merged = nms_with_voting(Detections(xyxy, scores, np.array([0, 0, 1, 0]), CARD.classes), 0.6, 0.05, 300)
    assert merged.scores == pytest.approx([0.8, 0.7])
    assert merged.xyxy == pytest.approx(np.array([[0, 0, 10.4, 10], [0, 0, 11, 10]]))


@seeded
@given(st.integers(0, 10**6), st.floats(0.05, 0.9))
def test_raising_the_threshold_only_drops_detections(seed, confidence):
    output = np.random.default_rng(seed).normal(-1, 2, (84, BinnedCoder.lead + 2)).astype(np.float32)
    everything = decode(output, CARD, place((64, 50), CARD), 0.001)
    confident = decode(output, CARD, place((64, 50), CARD), confidence)
    assert confident.xyxy == pytest.approx(everything[everything.scores > confidence].xyxy, abs=1e-3)
    same_class = np.triu(everything.class_ids[:, None] == everything.class_ids, 1)
    assert (boxes.iou(everything.xyxy[:, None], everything.xyxy)[same_class] < CARD.nms_iou + 1e-4).all()
    assert (everything.xyxy >= 0).all() and (everything.xyxy <= [64, 50, 64, 50]).all()


def test_a_card_survives_and_a_newer_one_is_refused():
    assert Card.loads(CARD.dumps(), "m.onnx") == CARD
    with pytest.raises(VedetteError, match=r"m\.onnx has model format 99"):
        Card.loads(json.dumps(json.loads(CARD.dumps()) | {"format": 99}), "m.onnx")


@pytest.mark.parametrize(
    ("content", "cause"),
    [('{"format": 2}', "newer"), ("[]", "damaged"), ('{"format": 1, "data": 5}', "damaged")],
)
def test_a_stored_file_that_is_newer_or_damaged_is_refused(content, cause, tmp_path):
    (tmp_path / "run.json").write_text(content)
    with pytest.raises(VedetteError, match=rf"run\.json.*{cause}"):
        Run(tmp_path).place("data")


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("shapes.json", lambda file: Shapes(file, None)),
        ("comparison.json", lambda file: Results(file.parent)),
    ],
)
def test_a_stored_file_with_only_its_version_is_damaged_and_not_empty(name, read, tmp_path):
    (tmp_path / name).write_text('{"format": 1}')
    with pytest.raises(VedetteError, match=f"{name} is damaged") as caught:
        read(tmp_path / name)
    assert isinstance(caught.value.__cause__, KeyError)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    files.write(tmp_path / "model", b"old")
    with pytest.raises(OSError), files.atomic(tmp_path / "model") as scratch:
        scratch.write_bytes(b"half")
        raise OSError
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("model", b"old")]


def test_overlap_keeps_order_bounds_its_lead_and_delivers_before_failing():
    fetched, delivered = [], []

    def items():
        for number in range(50):
            fetched.append(number)
            yield number
        raise ValueError

    with pytest.raises(ValueError):
        for value in parallel_map(lambda number: -number, items(), workers=2, ahead=3):
            delivered.append(-value)
            assert len(fetched) - len(delivered) < 5
    assert delivered == list(range(50))
