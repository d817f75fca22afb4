"""A segmenter through every command."""

import json
import re

import av
import cv2
import numpy as np
import pytest
import sets
from conftest import QUICK, cli, cli_json, snapshot
from PIL import Image

import vedette
from vedette import VedetteError
from vedette.core.card import Card
from vedette.data.read import read_dataset
from vedette.metrics.pixels import evaluate_pixels, tally
from vedette.runtime.decoders import decode
from vedette.runtime.preprocess import place

CARD = Card("unet", {}, ("a", "b"), (64, 64), (1,), "segment", "mask")


def test_a_mask_comes_back_at_the_pictures_size_without_the_padding():
    output = np.full((2, 64, 64), -4, np.float32)
    output[0, 8:16, 10:30], output[1, 20:32, 40:], output[0, 32:] = 4, 4, 9
    found = decode(output, CARD, place((128, 64), CARD), 0.5)
    expected = np.zeros((64, 128), np.uint8)
    expected[16:32, 20:60], expected[40:, 80:] = 1, 2
    assert np.array_equal(found.mask, expected) and found.pixels == {"a": 640, "b": 1152}
    regions = found.regions()
    assert sorted(zip(regions.labels, regions.xyxy.tolist(), strict=True)) == [
        ("a", [20, 16, 60, 32]),
        ("b", [80, 40, 128, 64]),
    ]
    assert not decode(output, CARD, place((128, 64), CARD), 0.99).mask.any()


@pytest.mark.parametrize("confidence", [0.5, 0.333, 0.004, None])
def test_pixel_scores_are_those_of_the_masks(confidence):
    random = np.random.default_rng(0)
    truths = random.choice(np.array([0, 0, 1, 2, 255], np.uint8), (3, 64, 64))
    outputs = random.normal(-1, 2, (3, 2, 64, 64)) + 2 * (truths[:, None] == np.array([1, 2])[:, None, None])
    found = [
        decode(one.astype(np.float32), CARD, place((64, 64), CARD), confidence or 0.5) for one in outputs
    ]
    result = evaluate_pixels(
        [None] * 3, map(tally, found, truths, strict=True), found.__getitem__, CARD.classes, confidence
    )

    masks, counted = np.stack([result.found(index).mask for index in range(3)]), truths != 255
    right, said, true = np.array(
        [
            [(part & counted).sum() for part in ((masks == v) & (truths == v), masks == v, truths == v)]
            for v in (1, 2)
        ]
    ).T
    expected = {
        "f1": np.mean(2 * right / (said + true)),
        "iou": np.mean(right / (said + true - right)),
        "precision": np.mean(right / said),
        "recall": np.mean(right / true),
        "accuracy": (masks == truths)[counted].mean(),
    }
    assert {key: result.summary[key] for key in expected} == pytest.approx(expected, abs=1e-5)
    assert result.mistakes.sum(axis=0).tolist() == [(true - right).sum(), (said - right).sum()]
    assert result.confusion.diagonal()[:2].tolist() == right.tolist()


def test_masks_train_scout_seg_by_default(segmenter):
    card = vedette.load(segmenter).card
    assert (card.network, card.task, card.classes) == ("scout-seg", "segment", ("disc", "bar"))
    assert all(row["f1"] > 0.9 for row in card.export["candidates"].values())
    page = (segmenter / "report.html").read_text()
    assert all(part in page for part in ("IoU", "Accuracy", "Training losses", "missed ones blue"))
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)"', page))


def test_predict_writes_the_masks_that_eval_scores(segmenter, blobs, tmp_path):
    lines = cli("predict", segmenter, blobs / "images", "--out", tmp_path, "--json").stdout.splitlines()
    files = sorted(tmp_path.glob("*.png"))
    masks = np.stack([cv2.imread(str(file), cv2.IMREAD_UNCHANGED) for file in files])
    truths = np.stack([np.array(Image.open(blobs / "masks" / file.name)) for file in files])
    scores = cli_json("eval", segmenter, blobs, "--split", "all")
    assert scores["accuracy"] == pytest.approx((masks == truths).mean(), abs=1e-6) and scores["iou"] > 0.8
    first = json.loads(lines[0])
    assert first["pixels"] == {"disc": (masks[0] == 1).sum(), "bar": (masks[0] == 2).sum()}
    assert {found["label"] for found in first["detections"]} == {"disc", "bar"}
    overlay, picture = (
        np.array(Image.open(folder / files[0].name)) for folder in (tmp_path / "overlays", blobs / "images")
    )
    changed = (overlay != picture).any(axis=2)[32:]  # below the key
    assert np.array_equal(changed, masks[0, 32:] > 0)


def test_predict_replaces_its_own_masks_but_never_labelled_ones(segmenter, blobs, tmp_path):
    for _ in range(2):
        vedette.predict(segmenter, blobs / "images/0.png", out=tmp_path)
    before = snapshot(blobs)
    with pytest.raises(VedetteError, match="not written by this command"):
        vedette.predict(segmenter, blobs / "images", out=blobs / "masks")
    with pytest.raises(VedetteError, match="Choose another --out"):
        vedette.predict(segmenter, tmp_path / "overlays", out=tmp_path)
    assert snapshot(blobs) == before


def test_a_video_gives_a_mask_per_frame_and_an_overlay_video(segmenter, clip, tmp_path):
    results = vedette.predict(segmenter, clip, out=tmp_path)
    assert np.array_equal(np.array(Image.open(tmp_path / "clip/000024.png")), results[24].mask)
    with av.open(tmp_path / "overlays/clip.mp4") as video:
        assert sum(1 for _ in video.decode(video=0)) == 25
    assert set(cli_json("bench", segmenter, clip)["stages"]) == {"decode", "resize", "network", "mask"}


def test_robustness_moves_the_labels_with_the_picture(segmenter, blobs, tmp_path):
    result = vedette.eval(segmenter, blobs, robustness=True, out=tmp_path)
    rows = result["robustness"]
    assert list(rows) == ["unaltered", "rotation", "brighter", "dimmer", "noise"]
    assert rows["unaltered"]["f1"] == result["f1"] and all(row["f1"] > 0.75 for row in rows.values())
    assert len({row["f1"] for row in rows.values()}) == len(rows)
    assert rows == vedette.eval(segmenter, blobs, robustness=True)["robustness"]
    assert "simulated conditions" in (tmp_path / "eval.html").read_text()
    assert "rotation" in cli("eval", segmenter, blobs, "--robustness").stdout


def test_sixteen_bit_grey_pictures_train_a_one_channel_unet(blobs, tmp_path):
    for sample in read_dataset(blobs).samples[:10]:
        inside = sample.mask.read() > 0
        sets.put(
            tmp_path / "set/images" / sample.path.name,
            Image.fromarray(inside.astype(np.uint16) * 90 + 30_000),
        )
        sets.put(tmp_path / "set/masks" / sample.path.name, Image.fromarray(inside))
    result = vedette.train(tmp_path / "set", model="ds-p8-unet", epochs=30, out=tmp_path / "run", set=QUICK)
    assert vedette.load(tmp_path / "run").card.layers["grey"] and result["scores"]["f1"] > 0.9


def test_check_counts_pixels_and_labelme_can_give_either_task(blobs, tmp_path):
    result = cli_json("check", blobs)
    assert result["task"] == "segment" and result["classes"] == read_dataset(blobs).counts()
    sets.labelme(tmp_path)
    assert vedette.check(tmp_path)["classes"] == {"buoy": 2, "ship": 3}
    assert vedette.check(tmp_path, task="segment")["classes"]["buoy"] == 11 * 17 + 21 * 29
