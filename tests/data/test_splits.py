import numpy as np
import pytest
import sets
from conftest import QUICK
from PIL import Image
from sets import put, splits_of

import vedette
from vedette.core.run import Run
from vedette.data.dataset import classes_in, evenly_spaced
from vedette.data.load import load_dataset_for
from vedette.data.read import read_dataset
from vedette.data.splits import leaks
from vedette.experiments.compare import Comparison
from vedette.experiments.results import Results
from vedette.nets.weights import read_tensors, write_tensors
from vedette.training import pipeline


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


def rare_classes(root, masks=False):
    """30 views. Each of four rare classes is in two of them, and `lone` is in one."""
    names = ["ship", "a", "b", "c", "d", "lone"]
    for index in range(30):
        value = 2 + index // 2 if index < 9 else 1
        if masks:
            put(root / f"images/{index}.png", image := sets.texture(index))
            mask = np.zeros(image.size[::-1], np.uint8)
            mask[10:30, 10:30] = value
            put(root / f"masks/{index}.png", Image.fromarray(mask))
        else:
            add(root, str(index), sets.texture(index), names[value - 1])
    put(root / "classes.txt", "\n".join(["background"] * masks + names))
    return root


@pytest.mark.parametrize("masks", [False, True])
def test_every_class_is_validated_if_it_can_be_and_is_named_if_not(masks, tmp_path, capsys):
    dataset = read_dataset(rare_classes(tmp_path, masks))
    assert [name for name, count in dataset.counts("val").items() if not count] == ["lone"]
    assert (
        all(dataset.counts("train").values()) and len(dataset.split("val")) == 6 and not list(leaks(dataset))
    )
    assert vedette.check(tmp_path)["unvalidated"] == ["lone"]
    assert "validation has no labels of lone," in capsys.readouterr().err
    assert len(classes_in(evenly_spaced(dataset.samples, 6))) == 6


def test_a_fixed_cameras_classes_are_on_both_sides_wherever_they_fall_in_time(tmp_path):
    for frame in range(40):
        label = "early" if frame < 6 else "late" if frame > 35 else "ship"
        add(tmp_path, f"frame{frame}", near_copy(sets.texture(0), frame), label)
    dataset = read_dataset(tmp_path)
    assert all(dataset.counts("train").values()) and all(dataset.counts("val").values())


def test_what_began_with_the_first_split_keeps_it(tmp_path, monkeypatch, capsys):
    data = rare_classes(tmp_path / "set")
    first, newest = (read_dataset(data, split_version=version) for version in (1, 2))
    assert first.digest() == "9e5d8216c04abfa3" != newest.digest()

    def train(name, **options):
        run = Run(tmp_path / name)
        pipeline.fit_run(run, data, [], options.get("model"), None, QUICK | {"epochs": 1}, None, 0)
        return read_tensors(run.weights)[1]

    monkeypatch.setattr(pipeline, "SPLIT_VERSION", 1)
    train("old")
    monkeypatch.undo()
    assert "validation has no labels of" in (said := capsys.readouterr().err) and "lone" in said
    for file in (tmp_path / "old").glob("*.safetensors"):  # as cards were before they named a version
        tensors, card, notes = read_tensors(file)
        del card.trained_on["split_version"], notes["vedette"]
        write_tensors(file, tensors, card, **notes)
    resumed, tuned, new = train("old"), train("tuned", model=str(tmp_path / "old")), train("new")
    for card, expected in ((resumed, first), (tuned, first), (new, newest)):
        assert card.trained_on["digest"] == load_dataset_for(card, data).digest() == expected.digest()

    comparison, results = Comparison(data, ["scout-n"], None, {}), Results(tmp_path / "table")
    results.terms = comparison.terms | {"data": [first.digest(), first.digest("val")]}
    assert not comparison.conflict(results) and comparison._dataset_for(results).digest() == first.digest()
