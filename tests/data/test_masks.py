"""Masks as tools and people save them."""

import base64
import io
import json

import cv2
import numpy as np
import pytest
import sets
from conftest import SHARED, needs_shared, snapshot
from PIL import Image
from sets import put

import vedette
from vedette import VedetteError
from vedette.data.read import read_dataset

TRUTH = np.zeros((80, 100), np.uint8)
TRUTH[10:30, 20:60], TRUTH[40:70, 5:25] = 1, 2
BINARY = (TRUTH > 0).astype(np.uint8)


def write(root, masks, image="images/{}.jpg", mask="masks/{}.png", **texts):
    """The same mask for three pictures, or one of three for each."""
    for stem, pixels in zip("abc", masks if isinstance(masks, list) else [masks] * 3, strict=True):
        put(root / image.format(stem), sets.texture(ord(stem)))
        put(root / mask.format(stem), pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels))
    for name, text in texts.items():
        put(root / f"{name}.txt", text)
    return root


def painted(*colours, dtype=np.uint8):
    return np.array(colours, dtype)[TRUTH]


def paletted(indices, *colours):
    image = Image.fromarray(indices)
    image.putpalette([channel for colour in colours for channel in colour])
    return image


def assert_reads(root, classes, values, problems=0):
    dataset = read_dataset(root)
    assert (dataset.task, dataset.classes, len(dataset.problems)) == ("segment", classes, problems)
    assert len(dataset.samples) == 3 and all(np.array_equal(s.mask.read(), values) for s in dataset.samples)
    return dataset


@pytest.mark.parametrize(
    "mask",
    [
        BINARY,
        BINARY * 255,
        BINARY * 38,
        BINARY > 0,
        BINARY.astype(np.uint16) * 65535,
        BINARY.astype(np.uint16),
        painted([0] * 3, [255] * 3, [255] * 3),
        painted([0] * 3, [128, 0, 0], [128, 0, 0]),
        painted([0] * 3, [0, 255, 0], [0, 255, 0]),
        painted([0, 0, 0, 255], [255] * 4, [255] * 4),
        painted([255, 255, 255, 0], [255] * 4, [255] * 4),
        painted([0] * 4, [0, 0, 0, 255], [0, 0, 0, 255]),
        paletted(BINARY, [0] * 3, [128, 0, 0]),
        paletted(1 - BINARY, [255] * 3, [0] * 3),
        [BINARY, BINARY * 255, BINARY > 0],
    ],
)
def test_binary_masks_in_any_form(mask, tmp_path):
    assert_reads(write(tmp_path, mask), ("foreground",), BINARY)


@pytest.mark.parametrize("name", ["masks/{}.jpg", "masks/{}.png"])
def test_jpeg_and_soft_edges_make_no_further_classes(name, tmp_path):
    soft = cv2.GaussianBlur(BINARY * 255, (0, 0), 0.8) if name.endswith("png") else BINARY * 255
    dataset = read_dataset(write(tmp_path, np.dstack([soft] * 3), mask=name))
    assert dataset.classes == ("foreground",) and (dataset.samples[0].mask.read() != BINARY).sum() <= 8


@pytest.mark.parametrize(
    ("mask", "listed"),
    [
        (TRUTH, "background\nship\nbuoy\n"),
        (TRUTH, "\ufeffBackground\r\nship\r\nbuoy"),
        (TRUTH, "__ignore__\n_background_\nship\nbuoy\n"),
        (TRUTH, "sea\nship\nbuoy\n"),
        (TRUTH, "ship\nbuoy\n"),
        (TRUTH.astype(np.uint16), "background\nship\nbuoy\n"),
        (paletted(TRUTH, [9] * 3, [0, 0, 255], [255] * 3), "background\nship\nbuoy\n"),
        (painted([0] * 3, [128, 0, 0], [0, 128, 0]), "background\nship\nbuoy\n"),
        (painted(0, 127, 255), "background\nship\nbuoy\n"),
    ],
)
def test_several_classes_take_their_names_from_the_list(mask, listed, tmp_path):
    assert_reads(write(tmp_path, mask, classes=listed), ("ship", "buoy"), TRUTH)


def test_colours_take_their_names_from_a_label_map(tmp_path):
    listed = "# label:color_rgb:parts:actions\nbackground:0,0,0::\nship:250,50,83::\nbuoy:90,90,90::\n"
    assert_reads(
        write(tmp_path, painted([0] * 3, [250, 50, 83], [90] * 3), labelmap=listed), ("ship", "buoy"), TRUTH
    )


@pytest.mark.parametrize(
    ("mask", "classes"),
    [
        (TRUTH, ("1", "2")),
        (painted(0, 128, 255), ("128", "255")),
        (painted([0] * 3, [0, 0, 255], [255, 0, 0]), ("#0000ff", "#ff0000")),
    ],
)
def test_unnamed_classes_are_called_by_their_values_and_reported(mask, classes, tmp_path):
    assert_reads(write(tmp_path, mask), classes, TRUTH, problems=1)


def test_255_beside_a_class_belongs_to_none(tmp_path):
    dataset = assert_reads(write(tmp_path, painted(0, 1, 255)), ("foreground",), painted(0, 1, 255))
    assert dataset.counts() == {"foreground": 3 * 800}


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{}.png", "{}_mask.png"),
        ("imgs/{}.jpg", "Labels/{}.PNG"),
        ("train_images/{}.jpg", "train_masks/{}_mask.tif"),
        ("train/images/{}.jpg", "train/gt/{}.bmp"),
        ("JPEGImages/{}.jpg", "SegmentationClass/{}.png"),
    ],
)
def test_layouts(image, mask, tmp_path):
    assert_reads(write(tmp_path, BINARY, image, mask), ("foreground",), BINARY)


def test_the_same_stem_in_two_splits_gets_its_own_mask(tmp_path):
    write(tmp_path, BINARY, "train_images/{}.jpg", "train_masks/{}.png")
    write(tmp_path, 1 - BINARY, "val_images/{}.jpg", "val_masks/{}.png")
    dataset = read_dataset(tmp_path)
    assert [dataset.counts(split)["foreground"] for split in ("train", "val")] == [3 * 1400, 3 * 6600]


def test_faulty_masks_are_named_and_the_rest_is_read(tmp_path):
    write(tmp_path, [BINARY, BINARY[:50], np.array(sets.texture(1))])
    put(tmp_path / "images/d.jpg", sets.texture(4))
    put(tmp_path / "images/e.jpg", sets.texture(5))
    put(tmp_path / "masks/e.png", b"\x89PNG")
    dataset = read_dataset(tmp_path)
    assert [sample.path.stem for sample in dataset.samples] == ["a"]
    assert {p.file for p in dataset.problems} == {"masks/b.png", "masks/c.png", "masks/e.png", "images/d.jpg"}


def test_a_value_without_a_name_is_refused(tmp_path):
    with pytest.raises(VedetteError, match=r"b\.png holds the value 7"):
        read_dataset(write(tmp_path, [TRUTH, painted(0, 1, 7), TRUTH], classes="background\nship\nbuoy"))


def test_boxes_come_first_and_masks_take_the_same_names_and_splits(tmp_path):
    sets.yolo(tmp_path)
    with pytest.raises(VedetteError, match="no masks, polygons or labelme"):
        read_dataset(tmp_path, "segment")
    for stem, split in sets.SPLITS.items():
        put(tmp_path / f"masks/{split}/{stem}.png", Image.fromarray(TRUTH))
    assert read_dataset(tmp_path).task == "detect" and not read_dataset(tmp_path).problems
    dataset = read_dataset(tmp_path / "data.yaml", "segment")
    assert sets.splits_of(dataset) == sets.SPLITS and dataset.counts("val") == {"ship": 800, "buoy": 600}


def test_masks_convert_to_masks_and_to_boxes(tmp_path):
    source = write(tmp_path / "set", paletted(TRUTH, *[[7] * 3] * 3), classes="sea\nship\nbuoy")
    before = snapshot(source)
    vedette.convert(source, to="masks", out=tmp_path / "masks")
    assert (tmp_path / "masks/classes.txt").read_text() == "sea\nship\nbuoy\n"
    (file,) = (tmp_path / "masks/masks/val").iterdir()
    assert np.array_equal(cv2.imread(str(file), cv2.IMREAD_UNCHANGED), TRUTH)
    assert sets.splits_of(assert_reads(tmp_path / "masks", ("ship", "buoy"), TRUTH)) == sets.splits_of(
        read_dataset(source)
    )
    vedette.convert(source, to="voc", out=tmp_path / "voc")
    assert sets.boxes_of(read_dataset(tmp_path / "voc"))["a"] == [
        ("ship", 20, 10, 60, 30),
        ("buoy", 5, 40, 25, 70),
    ]
    assert snapshot(source) == before


def test_renumbering_classes_renumbers_masks(tmp_path):
    dataset = read_dataset(write(tmp_path, painted(0, 1, 255), classes="background\nship"))
    assert np.array_equal(dataset.renumbered(("x", "ship")).samples[0].mask.read(), painted(0, 2, 255))


def test_every_labelme_shape_is_painted(tmp_path):
    stencil = io.BytesIO()
    Image.fromarray(np.eye(4, dtype=np.uint8)).save(stencil, "PNG")
    shapes = [
        ("box", "rectangle", [[29, 0], [0, 19]]),
        ("_background_", "rectangle", [[0, 0], [9, 9]]),
        ("__ignore__", "polygon", [[10, 0], [19, 0], [19, 9], [10, 9]]),
        ("disc", "circle", [[60, 20], [60, 35]]),
        ("crack", "linestrip", [[0, 50], [49, 50]]),
        ("dot", "point", [[70, 60]]),
        ("stencil", "mask", [[90, 70], [93, 73]]),
        ("box", "polygon", [[80, 5], [90, 5]]),
    ]
    rows = [{"label": label, "shape_type": kind, "points": points} for label, kind, points in shapes]
    rows[6]["mask"] = base64.b64encode(stencil.getvalue()).decode()
    put(tmp_path / "a.jpg", sets.texture(0))
    put(tmp_path / "a.json", json.dumps({"shapes": rows}))
    dataset = read_dataset(tmp_path, "segment")
    counts, mask = dataset.counts(), dataset.samples[0].mask.read()
    assert (counts["box"], counts["crack"], counts["stencil"], (mask == 255).sum()) == (400, 500, 4, 100)
    assert (counts["disc"], counts["dot"]) == pytest.approx((np.pi * 15.5**2, np.pi * 5.5**2), rel=0.03)
    assert mask[73, 93] == 5 and ["cannot be drawn" in problem.message for problem in dataset.problems] == [
        True
    ]


@needs_shared
@pytest.mark.parametrize("case", sorted(SHARED.glob("inputs/mask-*")), ids=lambda case: case.name)
def test_shared_inputs(case, tmp_path):
    expected = json.loads((case / "expected.json").read_bytes())
    result = vedette.convert(case / "data", to="masks", out=tmp_path)
    assert all(name in str(result["problems"]) for name in expected.get("names", ()))
    assert bool(result["problems"]) == (expected["outcome"] == "read-and-report")
    names = (tmp_path / "classes.txt").read_text().splitlines()
    masks = {file.stem: np.array(Image.open(file)) for file in tmp_path.glob("masks/*/*.png")}
    pixels = {
        stem: {name: (mask == value).sum() for value, name in enumerate(names) if value and value in mask}
        for stem, mask in masks.items()
    }
    assert pixels == expected["pixels"]
