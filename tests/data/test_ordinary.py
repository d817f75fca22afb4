"""Label files and media as other tools and devices write them."""

import json
from fractions import Fraction

import av
import hotcoco
import numpy as np
import pytest
import rasterio
import rig
import sets
from conftest import SHARED, needs_shared
from PIL import Image
from sets import put

from vedette import VedetteError
from vedette.core.masks import IGNORED
from vedette.data.read import read_dataset
from vedette.media.images import encode_image, read_image, read_reduced
from vedette.media.video import read_video
from vedette.runtime.sources import expand

UPRIGHT, LYING = [("ship", 95, 10, 105, 90)], [("ship", 60, 45, 140, 55)]
PICTURE = np.asarray(sets.texture(0, (200, 100)))


def coco(*annotations):
    rows = [{"image_id": 1, "category_id": 1, "bbox": [60, 45, 80, 10]} | one for one in annotations]
    images = [{"id": 1, "file_name": "a.jpg"}]
    return json.dumps({"images": images, "categories": [{"id": 1, "name": "ship"}], "annotations": rows})


def studio(**value):
    result = {"type": "rectanglelabels", "from_name": "label", "original_width": 200, "original_height": 100}
    done = {"result": [result | {"value": value | {"rectanglelabels": ["ship"]}}]}
    return json.dumps([{"data": {"image": "/data/upload/1/0badcafe-a.jpg"}, "annotations": [done]}])


def cvat(shape):
    return f'<annotations><image name="a.jpg" width="200" height="100">{shape}</image></annotations>'


def dataset(folder, files, task=None):
    put(folder / "a.jpg", encode_image(PICTURE))
    for name, text in files.items():
        put(folder / name, text.encode())
    return read_dataset(folder, task)


BRUSHED = np.zeros((100, 200), np.uint8)
BRUSHED[45:55, 60:140] = 1
CODE = hotcoco.mask.encode(np.asfortranarray(BRUSHED))
CODE["counts"] = CODE["counts"].decode()
RUNS = {"size": [100, 200], "counts": [6045, *[10, 90] * 79, 10, 6045]}


@pytest.mark.parametrize(
    ("files", "boxes"),
    [
        ({"a.txt": "0 .5 .5 .4 .1 .4 .5 .6 .5", "data.yaml": "kpt_shape: [2, 2]\nnames: [ship]"}, LYING),
        ({"a.txt": "0 .5 .5 .4 .1 .4 .5 2 .6 .5 1", "_darknet.labels": "ship"}, LYING),
        ({"set.json": coco({"attributes": {"rotation": 90}})}, UPRIGHT),
        ({"set.json": coco({"iscrowd": 1, "segmentation": RUNS, "attributes": {"occluded": False}})}, LYING),
        ({"all.json": coco(), "image_info.json": coco(), "instances.json": coco({})}, LYING),
        (
            {"set.xml": cvat('<box label="ship" xtl="60" ytl="45" xbr="140" ybr="55" rotation="90"/>')},
            UPRIGHT,
        ),
        ({"set.xml": cvat('<polygon label="ship" points="60,45;140,50;100,55"/>')}, LYING),
        ({"set.json": studio(x=30, y=45, width=40, height=10)}, LYING),
        ({"set.json": studio(x=52.5, y=10, width=40, height=10, rotation=90)}, UPRIGHT),
        ({"a.csv": "label,x,y,width,height\nship,60,45,80,10"}, LYING),
        (
            {
                "_annotations.csv": "filename;width;height;class;xmin;ymin;xmax;ymax\n"
                "a.jpg;200;100;ship;60;45;140,0;55"
            },
            LYING,
        ),
    ],
)
def test_each_tools_box_is_where_that_tool_shows_it(files, boxes, tmp_path):
    (sample,) = (found := dataset(tmp_path, files)).samples
    assert [
        (found.classes[i], *box) for i, box in zip(sample.class_ids, sample.xyxy.round(2), strict=True)
    ] == boxes
    assert not sample.crowd.any()


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": "0 .3 .45 .7 .45 .7 .55 .3 .55", "classes.txt": "ship"},
        *(
            {"set.json": coco({"segmentation": one})}
            for one in ([[60, 45, 140, 45, 140, 55, 60, 55]], RUNS, CODE)
        ),
    ],
)
def test_polygons_and_run_length_codes_are_masks(files, tmp_path):
    assert (dataset(tmp_path, files, "segment").samples[0].mask.read() == BRUSHED).all()


def test_a_box_among_polygons_is_not_taught_as_background(tmp_path):
    files = {"set.json": coco({"segmentation": RUNS}, {"bbox": [0, 0, 10, 10]})}
    assert dataset(tmp_path, files, "segment").samples[0].mask.pixels[IGNORED] == 100


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({"a.txt": "imagesource:GoogleEarth\n10 10 50 10 50 30 10 30 ship 0"}, "DOTA"),
        ({"a.txt": "Car 0.00 0 -1.58 58.0 17.3 61.4 20.0 1.65 1.67 3.64 -0.65 1.71 46.70 -1.59"}, "KITTI"),
        ({"a.txt": "68,8,27,11,1,4,0,0"}, "VisDrone"),
        ({"set.xml": "<annotations><track/></annotations>"}, "CVAT for video"),
    ],
)
def test_a_format_that_is_not_read_is_named(files, name, tmp_path):
    with pytest.raises(VedetteError, match=name):
        dataset(tmp_path, files)


@pytest.mark.parametrize("described", [True, False])
def test_darknets_split_is_kept(described, tmp_path):
    for number in range(6):
        put(tmp_path / f"obj/{number}.jpg", encode_image(np.roll(PICTURE, 30 * number, 1)))
        put(tmp_path / f"obj/{number}.txt", b"0 .5 .5 .2 .2")
    for name, numbers in (("train", "024"), ("valid", "135")):
        put(tmp_path / f"{name}.txt", "".join(f"data/obj/{n}.jpg\n" for n in numbers).encode())
    put(tmp_path / "boats.names", b"ship")
    put(tmp_path / "obj.data", b"train = data/train.txt\nvalid = data/valid.txt" * described)
    found = read_dataset(tmp_path)
    assert [one.path.stem for one in found.split("val")] == list("135") and found.classes == ("ship",)


def test_roboflows_mask_classes_have_their_names(tmp_path):
    put(tmp_path / "a_mask.png", encode_image(np.dstack([BRUSHED * 2] * 3), ".png"))
    assert dataset(
        tmp_path, {"_classes.csv": "Pixel Value, Class\n0, background\n1, buoy\n2, ship"}
    ).counts() == {"buoy": 0, "ship": 800}


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("options", [{}, {"interleave": "band", "photometric": "RGB"}, {"nodata": 60000}])
def test_gdals_deep_tiffs_keep_their_contrast(options, tmp_path):
    values = np.moveaxis(PICTURE, -1, 0).astype(np.uint16) + 5000
    values[:, :, :50] = options.get("nodata", values[:, :, :50])
    with rasterio.open(
        file := tmp_path / "a.tif", "w", "GTiff", 200, 100, 3, dtype="uint16", **options
    ) as out:
        out.write(values)
    assert np.corrcoef(read_image(file)[:, 50:].ravel(), PICTURE[:, 50:].ravel())[0, 1] > 0.999
    assert read_image(file)[:, 50:].std() >= PICTURE[:, 50:].std() and read_reduced(file, (20, 20))[1] == (
        200,
        100,
    )


def test_no_page_and_no_file_is_passed_over_in_silence(tmp_path, capsys):
    (image := Image.fromarray(PICTURE)).save(tmp_path / "a.tif", append_images=[image])
    image.save(tmp_path / "b.avif", quality=90)
    put(tmp_path / "c.cr2", b"raw")
    assert [np.abs(read_image(file) - PICTURE.astype(int)).mean() < 5 for file in expand([tmp_path])] == [
        True
    ] * 2
    said = capsys.readouterr().err
    assert "several pages" in said and "c.cr2" in said


@needs_shared
def test_a_phones_tiled_heic_is_one_picture():
    assert max(read_image(SHARED / "ordinary/phone-photo/photo.heic").shape) > 512


def film(path, frames, codec, **settings):
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, 10, {"bf": "3"} if codec == "libx264" else {})
        for name, value in ({"width": 200, "height": 100} | settings).items():
            setattr(stream.codec_context, name, value)
        for frame in [*frames, None]:
            file.mux(stream.encode(frame))
    return path


def moving(count):
    return [av.VideoFrame.from_ndarray(np.roll(PICTURE, n, 1), "rgb24") for n in range(count)]


def test_frames_are_timed_evenly_in_avi_and_in_joined_files(tmp_path):
    part = rig.encode(tmp_path / "part.ts", [PICTURE] * 15, 10).read_bytes()
    put(tmp_path / "b.ts", part * 2)
    for file in (film(tmp_path / "a.avi", moving(30), "libx264"), tmp_path / "b.ts"):
        frames = read_video(file)
        assert [next(frames).time for _ in range(30)] == pytest.approx(np.arange(30) / 10)


def test_anamorphic_video_is_seen_as_it_is_displayed(tmp_path):
    picture = next(
        read_video(film(tmp_path / "a.mp4", moving(2), "libx264", sample_aspect_ratio=Fraction(2)))
    ).picture
    assert picture.size == picture.canvas().size == picture.rgb().shape[1::-1] == (400, 100)


def test_thermal_video_is_stretched(tmp_path):
    frame = av.VideoFrame.from_ndarray(PICTURE[..., 0].astype(np.uint16) + 8000, "gray16le")
    seen = next(read_video(film(tmp_path / "a.mkv", [frame], "ffv1", pix_fmt="gray16le"))).picture.rgb()
    assert np.ptp(seen) == 255 and np.corrcoef(seen[..., 0].ravel(), PICTURE[..., 0].ravel())[0, 1] > 0.999
