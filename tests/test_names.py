"""Names of classes, files and folders stay text, whatever they hold."""

import json
import os
import shutil

import pytest
import sets
from conftest import QUICK, cli
from sets import put

import vedette
from vedette import VedetteError
from vedette.data.read import read_dataset
from vedette.utils.progress import progress

GBK = os.fsdecode("船只".encode("gbk"))  # as an archive from Chinese Windows unpacks on Linux
STEMS = [GBK, "a\nb", " padded ", "red\x1b[31m", "-rf", "x" * 246, "{0}%s", "a\\b:c", "船 只"]
CLASSES = ["../up", "=1+1", "\udcb4x", "\udcb5x", "a\uffffb", "{x}<b>"]


@pytest.fixture
def awkward(tmp_path):
    for index, stem in enumerate(STEMS):
        place = tmp_path / GBK / ("val" if index % 3 == 2 else "train")
        shape = {"label": CLASSES[index % 6], "shape_type": "rectangle", "points": [[10, 10], [50, 50]]}
        put(place / f"{stem}.jpg", sets.texture(index))
        put(place / f"{stem}.json", json.dumps({"shapes": [shape]}))
    return tmp_path / GBK


def content(dataset):
    return sorted(
        (split, one.path.read_bytes(), dataset.classes[one.class_ids[0]])
        for split, samples in dataset.splits.items()
        for one in samples
    )


@pytest.mark.parametrize("to", ["coco", "yolo", "voc", "masks"])
def test_every_name_survives_conversion(to, awkward, tmp_path):
    vedette.convert(awkward, to=to, out=tmp_path / "out")
    copy = read_dataset(tmp_path / "out")
    assert (copy.problems, len(copy.classes), len(copy.samples)) == ([], len(CLASSES), len(STEMS))
    assert content(copy) == content(read_dataset(awkward))
    assert {"船 只", "{0}%s", " padded "} <= {one.path.stem for one in copy.samples}


def test_a_set_and_a_run_in_folders_that_are_not_utf8(awkward, tmp_path):
    run = tmp_path / f"run-{GBK}"
    classes = vedette.train(awkward, epochs=1, set=QUICK, out=run)["classes"]
    assert list(vedette.load(run).card.classes) == classes == list(read_dataset(awkward).classes)
    assert "{x}&lt;b&gt;" in (run / "report.html").read_text()
    vedette.predict(run, awkward, out=tmp_path / "drawn")
    assert {file.stem for file in (tmp_path / "drawn").iterdir()} == set(STEMS)


def test_masks_of_a_video_named_by_dots_stay_in_their_folder(segmenter, clip, tmp_path):
    video = shutil.copy(clip, tmp_path / "...mp4")
    vedette.predict(segmenter, video, out=tmp_path / "a/out")
    assert list((tmp_path / "a").iterdir()) == [tmp_path / "a/out"]
    assert (tmp_path / "a/out/unnamed/000000.png").is_file()


@pytest.mark.parametrize("stem", [GBK, "red\x1b", ".."], ids=ascii)
def test_frames_of_any_video_make_a_set(stem, trained, clip, tmp_path):
    video = shutil.copy(clip, tmp_path / f"{stem}.mp4")
    written = vedette.frames(video, out=tmp_path / "out", model=trained)["frames"]
    assert len(read_dataset(tmp_path / "out").samples) == written > 0


def test_a_name_cannot_command_the_terminal(awkward, trained, tmp_path):
    put(awkward / "train/\x1b]0;title\a.jpg", "damaged")
    for done in (
        cli("check", awkward, "--out", tmp_path / "sheet"),
        cli("predict", trained, awkward, status=2),
    ):
        assert "\x1b" not in done.stdout + done.stderr and r"\x1b]0;title\x07" in done.stdout + done.stderr


def test_a_progress_bar_shows_braces(capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with progress("{camera}.mp4") as update:
        update(0.5)
    assert "{camera}.mp4" in capsys.readouterr().err


def test_a_survey_names_a_path_that_gdal_cannot_open(tmp_path):
    for raster, out in ((f"{GBK}.png", "out"), ("moon.png", GBK)):
        put(tmp_path / raster, sets.texture(0))
        with pytest.raises(VedetteError, match="not UTF-8"):
            vedette.survey("craters", tmp_path / raster, out=tmp_path / out)
        assert not (tmp_path / out).exists()


def test_a_picture_named_by_dots_is_a_picture(trained, drawn, tmp_path):
    (result,) = vedette.predict(
        trained, shutil.copy(drawn / "0000.jpg", tmp_path / "..jpg"), out=tmp_path / "out"
    )
    assert result.rate is None and (tmp_path / "out/unnamed.jpg").is_file()


@pytest.mark.parametrize("verb", [vedette.load, vedette.check, lambda path: vedette.predict("ships", path)])
def test_a_path_that_cannot_be_looked_at_is_not_called_missing(verb, tmp_path):
    (loop := tmp_path / "loop").symlink_to(loop)  # fails even for root, unlike a folder without permissions
    with pytest.raises(OSError, match="Too many levels"):
        verb(loop)
