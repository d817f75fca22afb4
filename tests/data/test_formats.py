import base64
import contextlib
import json
import re
import shutil
import tempfile
from pathlib import Path

import pytest
import sets
from conftest import SHARED, needs_shared, snapshot
from hypothesis import given, settings
from hypothesis import strategies as st
from sets import BOXES, FORMATS, SPLITS, boxes_of, put, splits_of

import vedette
from vedette import VedetteError
from vedette.data.read import read_dataset

SCRAPS = [b"", b"-1", b"1e999", b"NaN", b"null", b"[]", b"{}", b"[[1]]", b"\xff", b"\0", b"9" * 30]


def problems(dataset):
    return {problem.file: problem.message for problem in dataset.problems}


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_is_recognised_and_read_with_its_splits(name, tmp_path):
    root = FORMATS[name](tmp_path)
    for litter in (".DS_Store", "Thumbs.db", "__MACOSX/a.xml", "README.txt", "notes.json"):
        put(root / litter, "{}")
    before = snapshot(root)
    dataset = read_dataset(root)
    assert (dataset.format, boxes_of(dataset), splits_of(dataset)) == (name, BOXES, SPLITS)
    assert dataset.problems == []
    assert snapshot(root) == before


@pytest.mark.parametrize("target", ["yolo", "voc", "coco"])
@pytest.mark.parametrize("name", FORMATS)
def test_conversion_keeps_boxes_splits_and_class_order(name, target, tmp_path):
    source = FORMATS[name](tmp_path / "source")
    vedette.convert(source, to=target, out=tmp_path / "out")
    copy = read_dataset(tmp_path / "out")
    assert (copy.format, boxes_of(copy), splits_of(copy)) == (target, BOXES, SPLITS)
    assert copy.classes == read_dataset(source).classes
    assert copy.problems == []


def test_conversion_keeps_images_that_share_a_name(tmp_path):
    for index, day in enumerate(("monday", "tuesday", "wednesday")):
        put(tmp_path / "in" / day / "1.jpg", sets.texture(index))
        put(tmp_path / "in" / day / "1.xml", sets.voc_xml([("ship", index, 0, 50, 50)]))
    vedette.convert(tmp_path / "in", to="voc", out=tmp_path / "out")
    assert sorted(boxes[0][1] for boxes in boxes_of(read_dataset(tmp_path / "out")).values()) == [0, 1, 2]


def test_conversion_never_writes_over_or_into_existing_data(tmp_path):
    source, other = sets.yolo(tmp_path / "source"), sets.voc(tmp_path / "other")
    before = snapshot(tmp_path)
    for out in (source, source / "copy", other):
        with pytest.raises(VedetteError, match="--out"):
            vedette.convert(source, to="coco", out=out)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    "description",
    [
        "train: ../images/train\nval: ../images/val\nnames: {1: buoy, 0: ship}",
        "path: C:\\sets\\gone\ntrain: images\\train\nval: [images/val]\ntest:\nnames: [ship, buoy]",
        "train: /content/moved/images/train\nvalid: /content/moved/images/val\nnames: [ship, buoy]",
        "train: first.list\nval: second.list\nnames: [ship, buoy]",
        "names: [ship, buoy]",
    ],
)
def test_data_yaml_as_people_write_it(description, tmp_path):
    sets.yolo(tmp_path)
    put(tmp_path / "data.yaml", description.encode("utf-16"))
    put(tmp_path / "first.list", "./images/train/a.jpg\nD:\\old\\b.jpg\n")
    put(tmp_path / "second.list", "images/val/c.jpg")
    for data in (tmp_path, tmp_path / "data.yaml"):
        dataset = read_dataset(data)
        assert (boxes_of(dataset), splits_of(dataset), dataset.problems) == (BOXES, SPLITS, [])


def test_data_yaml_outranks_folder_names_and_keeps_names_as_text(tmp_path):
    put(sets.yolo(tmp_path) / "data.yaml", "train: images/val\nval: images/train\nnames: [no, 010]")
    dataset = read_dataset(tmp_path)
    assert dataset.classes == ("no", "010")
    assert splits_of(dataset) == {"a": "val", "b": "val", "c": "train"}


@pytest.mark.parametrize(
    "row",
    [
        "\ufeff0\t0.5\t0.45\t0.6\t0.5\r\n\r\n",
        "0.0,0.5,0.45,0.6,0.5",
        "0 0.2 0.2 0.8 0.3 0.5 0.7",
        "0 .5 .45 .6 .5 0.93",
    ],
)
def test_yolo_rows_as_tools_write_them(row, tmp_path):
    put(sets.yolo(tmp_path) / "labels/val/c.txt", row)
    assert boxes_of(read_dataset(tmp_path)) == BOXES


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0 50 36 60 40", "pixels"),
        ("0 0,5 0,45 0,6 0,5", "decimal commas"),
        ("0 0.5 0.5", "3 values"),
        ("-1 .5 .5 .1 .1", "class id"),
    ],
)
def test_a_bad_yolo_file_is_named_and_its_image_left_out(row, cause, tmp_path):
    put(sets.yolo(tmp_path) / "labels/train/b.txt", row)
    dataset = read_dataset(tmp_path)
    assert set(boxes_of(dataset)) == {"a", "c"}
    assert cause in problems(dataset)["labels/train/b.txt"]


def test_yolo_ids_beyond_the_names_are_refused(tmp_path):
    put(sets.yolo(tmp_path) / "data.yaml", "names: [ship]")
    with pytest.raises(VedetteError, match=r"class id 1.*data\.yaml"):
        read_dataset(tmp_path)


def test_missing_partners_are_reported_and_masks_are_not_images(tmp_path):
    sets.yolo(tmp_path)
    put(tmp_path / "labels/train/c.txt", "0 .5 .5 .2 .2")  # val's c.jpg is not its image
    put(tmp_path / "images/train/empty.jpg", sets.texture(1))
    put(tmp_path / "masks/train/a.png", sets.texture(2))
    dataset = read_dataset(tmp_path)
    assert boxes_of(dataset) == BOXES | {"empty": []}
    assert set(problems(dataset)) == {"labels/train/c.txt", "images/train/empty.jpg"}


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-8"])
def test_voc_in_any_declared_encoding(encoding, tmp_path):
    xml = f'<?xml version="1.0" encoding="{encoding}"?>' + sets.voc_xml(
        [(" 货船 ", 80.5, 56, 20, 16)], (0, 0)
    )
    put(sets.voc(tmp_path) / "Annotations/c.xml", xml.encode(encoding))
    assert boxes_of(read_dataset(tmp_path))["c"] == [("货船", 20, 16, 80.5, 56)]


def test_faulty_boxes_and_files_cost_only_themselves(tmp_path):
    shutil.rmtree(sets.voc(tmp_path) / "ImageSets")
    extra = [("ship", 3, 3, 3, 9), ("ship", 200, 0, 300, 9), ("ship", "nan", 0, 9, 9), BOXES["a"][0]]
    put(tmp_path / "Annotations/a.xml", sets.voc_xml(BOXES["a"] + extra))
    put(tmp_path / "Annotations/b.xml", sets.voc_xml(BOXES["b"])[:90])
    for stem, size in (("resized", (200, 160)), ("cut", (100, 80))):
        put(tmp_path / f"JPEGImages/{stem}.jpg", sets.texture(3))
        put(tmp_path / f"Annotations/{stem}.xml", sets.voc_xml(BOXES["c"], size))
    put(tmp_path / "JPEGImages/cut.jpg", (tmp_path / "JPEGImages/cut.jpg").read_bytes()[:1200])
    put(tmp_path / "JPEGImages/unlabelled.jpg", sets.texture(4))
    dataset = read_dataset(tmp_path)
    assert boxes_of(dataset) == {"a": BOXES["a"], "c": BOXES["c"]}
    assert {file.split("/")[1] for file in problems(dataset)} == {
        "a.xml",
        "b.xml",
        "resized.xml",
        "cut.jpg",
        "unlabelled.jpg",
    }


def test_coco_crowds_are_kept_as_crowds(tmp_path):
    file = sets.coco(tmp_path / "in") / "annotations/instances_val2017.json"
    content = json.loads(file.read_text())
    content["annotations"][0] |= {"iscrowd": 1, "area": 77}
    put(file, json.dumps(content))
    vedette.convert(tmp_path / "in", to="coco", out=tmp_path / "out")
    (written,) = json.loads((tmp_path / "out/val.json").read_text())["annotations"]
    assert (written["iscrowd"], written["area"], written["image_id"], written["category_id"]) == (
        1,
        77,
        ord("c"),
        7,
    )


def test_labelme_shapes_groups_and_embedded_pictures(tmp_path):
    put(tmp_path / "picture.png", sets.texture(0))
    shapes = [
        {"label": "buoy", "shape_type": "circle", "points": [[20, 20], [23, 24]]},
        {"label": "ship", "group_id": 0, "points": [[40, 10], [50, 10], [45, 30]]},
        {"label": "ship", "group_id": 0, "points": [[60, 15], [70, 15], [65, 35]]},
        {"label": "mast", "shape_type": "point", "points": [[1, 1]]},
    ]
    data = base64.b64encode((tmp_path / "picture.png").read_bytes()).decode()
    put(tmp_path / "set/x.json", json.dumps({"shapes": shapes, "imagePath": "..\\x.png", "imageData": data}))
    dataset = read_dataset(tmp_path / "set")
    assert boxes_of(dataset) == {"x": [("buoy", 15, 15, 25, 25), ("ship", 40, 10, 70, 35)]}
    assert "point" in problems(dataset)["x.json"]


def test_class_order_does_not_follow_file_order_and_a_list_pins_it(tmp_path):
    shutil.rmtree(sets.voc(tmp_path) / "ImageSets")
    assert read_dataset(tmp_path).classes == ("buoy", "ship")
    put(tmp_path / "classes.txt", "ship\nbuoy\n")
    shutil.copy(tmp_path / "JPEGImages/a.jpg", tmp_path / "JPEGImages/0.jpg")
    put(tmp_path / "Annotations/0.xml", sets.voc_xml([("anchor", 1, 1, 9, 9)]))
    assert read_dataset(tmp_path).classes == ("ship", "buoy", "anchor")


@needs_shared
@pytest.mark.parametrize("case", sorted(SHARED.glob("inputs/[civyl]*")), ids=lambda case: case.name)
def test_shared_inputs(case, tmp_path):
    expected = json.loads((case / "expected.json").read_bytes())
    if expected["outcome"] == "refuse":
        with pytest.raises(VedetteError, match=expected["names"][0]):
            vedette.check(case / "data", out=tmp_path)
        return
    result = vedette.convert(case / "data", to="coco", out=tmp_path)
    assert all(name in str(result["problems"]) for name in expected.get("names", ()))
    assert bool(result["problems"]) == (expected["outcome"] == "read-and-report")
    read = {stem: sorted(boxes) for stem, boxes in boxes_of(read_dataset(tmp_path)).items()}
    assert read == {stem: sorted(map(tuple, boxes)) for stem, boxes in expected["boxes"].items()}


def test_a_folder_of_face_masks_is_data(tmp_path):
    for seed, name in enumerate(("masks/1.jpg", "masks/2.png", "faces/1.jpg")):
        put(tmp_path / name, sets.texture(seed))
        put((tmp_path / name).with_suffix(".xml"), sets.voc_xml(BOXES["c"]))
    assert len(read_dataset(tmp_path).samples) == 3


def test_voc_trainval_does_not_leak_val_and_unlisted_images_are_reported(tmp_path):
    (sets.voc(tmp_path) / "ImageSets/Main/train.txt").unlink()
    put(tmp_path / "ImageSets/Main/trainval.txt", "a\r\nc\r\n")
    dataset = read_dataset(tmp_path)
    assert [[s.path.stem for s in samples] for samples in dataset.splits.values()] == [["a"], ["c"]]
    assert list(problems(dataset)) == ["Annotations/b.xml"]


def test_stray_characters_make_no_new_class(tmp_path):
    file = sets.labelme(tmp_path) / "val/c.json"
    put(file, file.read_text().replace('"ship"', '"\\ufeffship\\u0000\\n"'))
    assert boxes_of(read_dataset(tmp_path)) == BOXES


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.sampled_from(list(FORMATS)), st.randoms(use_true_random=True), st.sampled_from(SCRAPS))
def test_a_mangled_label_file_is_read_reported_or_refused(name, random, scrap):
    with tempfile.TemporaryDirectory() as scratch:
        root = FORMATS[name](Path(scratch))
        file = random.choice(sorted(path for path in root.rglob("*.*") if path.suffix != ".jpg"))
        word = random.choice(list(re.finditer(rb"[\w.]+|\[[^][]*\]", content := file.read_bytes())))
        put(file, content[: word.start()] + scrap + content[word.end() :])
        with contextlib.suppress(VedetteError):
            for sample in read_dataset(root).samples:
                assert (sample.xyxy[:, 2:] > sample.xyxy[:, :2]).all()
                assert (sample.xyxy >= 0).all() and (sample.xyxy <= sample.size * 2).all()


@pytest.mark.parametrize("line", ["C", "c.JPG", "JPEGImages/c.jpg", r"D:\ships\JPEGImages\c.jpg"])
def test_a_list_in_image_sets_may_name_whole_files(line, tmp_path):
    put(sets.voc(tmp_path) / "ImageSets/Main/val.txt", f"{line}\r\n")
    dataset = read_dataset(tmp_path)
    assert (sets.splits_of(dataset), dataset.problems) == (sets.SPLITS, [])


@pytest.mark.parametrize("name", sets.FORMATS)
def test_a_held_out_split_is_read_without_the_others(name, tmp_path):
    whole, part = (read_dataset(sets.FORMATS[name](tmp_path), only=only) for only in (None, "val"))
    assert sets.boxes_of(part) == {"c": sets.boxes_of(whole)["c"]}
    assert (part.classes, part.own_split) == (whole.classes, True)
    assert part.coco_categories.get("val") == whole.coco_categories.get("val")


def test_a_val_split_that_repeats_train_is_held_out_even_when_it_alone_is_wanted(tmp_path):
    put(sets.voc(tmp_path) / "ImageSets/Main/val.txt", "a\nb\n")
    assert sets.splits_of(read_dataset(tmp_path, only="val")) == sets.splits_of(read_dataset(tmp_path))
