import numpy as np
import sets
from PIL import Image
from sets import put, splits_of

import vedette
from vedette.data.read import read_dataset


def add(root, stem, image, label="ship"):
    put(root / f"{stem}.jpg", image)
    put(root / f"{stem}.xml", sets.voc_xml([(label, 10, 10, 50, 50)]))


def near_copy(image, seed):
    """The next frame of a video: a pixel's shift, other exposure and noise."""
    random = np.random.default_rng(seed)
    pixels = np.roll(np.asarray(image), seed % 2, axis=1) * random.uniform(0.85, 1)
    return Image.fromarray((pixels + random.normal(0, 4, pixels.shape)).clip(0, 255).astype(np.uint8))


def test_near_duplicates_stay_on_one_side_whatever_their_names(tmp_path):
    for frame in range(80):
        add(tmp_path, f"{frame:03d}", near_copy(sets.texture(frame % 20), frame // 20))
    splits = splits_of(read_dataset(tmp_path))
    assert all(split == splits[f"{int(stem) % 20:03d}"] for stem, split in splits.items())
    assert list(splits.values()).count("val") == 16
    assert vedette.check(tmp_path)["problems"] == []


def test_one_unchanging_view_is_cut_in_time(tmp_path):
    for frame in range(30):
        add(tmp_path, f"frame{frame}", near_copy(sets.texture(0), frame))
    val = sorted(int(stem[5:]) for stem, split in splits_of(read_dataset(tmp_path)).items() if split == "val")
    assert 4 <= len(val) <= 9
    assert val == list(range(30 - len(val), 30))


def test_adding_data_moves_few_images_and_every_class_is_trained(tmp_path):
    for index in range(60):
        add(tmp_path, f"old{index}", sets.texture(index), f"rare{index}" if index < 10 else "ship")
    before = splits_of(read_dataset(tmp_path))
    for index in range(20):
        add(tmp_path, f"new{index}", sets.texture(100 + index))
    after = read_dataset(tmp_path)
    assert sum(splits_of(after)[stem] != split for stem, split in before.items()) <= 4
    assert all(after.counts("train").values())


def test_check_reports_leakage_in_a_given_split_and_keeps_the_split(tmp_path):
    root = sets.yolo(tmp_path / "set")
    put(root / "images/val/c.jpg", near_copy(sets.texture(ord("a")), 1))
    result = vedette.check(root, out=tmp_path / "sheet")
    assert result["splits"] == {"train": 2, "val": 1}
    (problem,) = result["problems"]
    assert problem["file"] == "images/val/c.jpg" and "images/train/a.jpg" in problem["message"]
    assert Image.open(result["contact_sheet"]).width > 3 * 384


def test_val_is_taken_from_train_and_never_from_test(tmp_path):
    for index in range(13):
        add(tmp_path / ("test" if index < 3 else "train"), str(index), sets.texture(index))
    assert vedette.check(tmp_path)["splits"] == {"train": 8, "val": 2, "test": 3}
