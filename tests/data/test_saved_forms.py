"""Files as people really save them give what a clean one does, or a message that names the cause."""

import contextlib
import re
import tempfile
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import sets
from harbour import fitting
from hypothesis import given, settings
from hypothesis import strategies as st
from sets import BOXES, FORMATS, SPLITS, boxes_of, put, splits_of

from vedette import VedetteError
from vedette.data.read import read_dataset
from vedette.media.video import read_video
from vedette.watching.config.site_file import SiteFile

SAVINGS = [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16-be", "\n"), ("utf-8", "\r")]
SITE = """model: runs/plates
cameras:
  Face:
    source: clips/a.mp4
    rules:
      Quay: {present: [Ship], point: bottom, latch: true, after: 2s}
"""
CRATERS = "name,x,y,diameter\nA,20.5,30,10\nB,60,40,21\n"


@pytest.mark.parametrize(("encoding", "ending"), SAVINGS)
@pytest.mark.parametrize("name", FORMATS)
def test_every_text_file_of_a_set_in_any_unicode_and_line_ending(name, encoding, ending, tmp_path):
    put(FORMATS[name](tmp_path) / "classes.txt", "ship\nbuoy\n")
    for file in tmp_path.rglob("*.*"):
        if file.suffix != ".jpg":
            mark = "\ufeff" * (encoding == "utf-16-be")
            file.write_text(mark + file.read_text(), encoding, newline=ending)
    dataset = read_dataset(tmp_path)
    assert (boxes_of(dataset), splits_of(dataset), dataset.problems) == (BOXES, SPLITS, [])


def test_data_yaml_in_another_letter_case_with_a_comment_in_a_legacy_encoding(tmp_path):
    (sets.yolo(tmp_path) / "data.yaml").unlink()
    text = "# 船舶数据\nTrain: Images\\VAL\nVAL: IMAGES/Train\nNames: [ship, buoy]\n"
    put(tmp_path / "DATA.YAML", text.encode("gbk"))
    dataset = read_dataset(tmp_path)
    assert (splits_of(dataset), dataset.problems) == ({"a": "val", "b": "val", "c": "train"}, [])
    put(tmp_path / "DATA.YAML", text.replace("buoy", "浮标").encode("gbk"))
    with pytest.raises(VedetteError, match=r"DATA\.YAML: line 4 is not UTF-8"):
        read_dataset(tmp_path)


def site(folder, content):
    put(folder / "clips/a.mp4", b"")
    put(folder / "site.yaml", content)
    file = SiteFile(folder / "site.yaml")
    return file.site.model, [camera.rules for camera in file.site.cameras.values()], file.sources


@pytest.mark.parametrize(
    "content",
    [
        *(("\ufeff" * (code == "utf-16-be") + SITE.replace("\n", end)).encode(code) for code, end in SAVINGS),
        ("# Hafen, Tür 3\n" + SITE).encode("cp1252"),
        SITE.replace("/", "\\"),
        re.sub(
            r"model|cameras|source|rules|present|point|bottom|true|2s", lambda word: word[0].upper(), SITE
        ),
    ],
)
def test_a_site_file_as_editors_save_it(content, tmp_path):
    assert site(tmp_path, content) == site(tmp_path, SITE)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (SITE.replace("Quay", "Tür").encode("cp1252"), "line 6 is not UTF-8"),
        (SITE.replace("  Face", "\tFace"), "line 3: .* spaces"),
        (SITE + "Model: other\n", "line 7, at Model: This key is given twice"),
    ],
)
def test_an_ambiguous_site_file_is_refused(content, cause, tmp_path):
    with pytest.raises(VedetteError, match=cause):
        site(tmp_path, content)


def craters(folder, content):
    put(folder / "a.png", sets.texture(0))
    put(folder / "a.CSV", content)
    return read_dataset(folder)


@pytest.mark.parametrize(
    "content",
    [
        CRATERS.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CRATERS.replace("\n", "\r").upper(),
        "sep=;\n" + CRATERS.replace(",", ";").replace(".", ",") + ";;;\n",
        CRATERS.replace("A", "Lalande Ö").encode("cp1252"),
        "# counted in 2024\n# " + CRATERS.replace(",", "   "),
        CRATERS.replace(",", ", ").replace("A", '"A, north"'),
        CRATERS.replace("diameter", '"Diameter (px)"').replace("20.5", '"20,5"'),
    ],
)
def test_a_crater_list_as_spreadsheets_and_scripts_save_it(content, tmp_path):
    dataset = craters(tmp_path, content)
    assert dataset.samples[0].xyxy.tolist() == [[15.5, 25, 25.5, 35], [49.5, 29.5, 70.5, 50.5]]
    assert not dataset.problems


def test_decimal_commas_between_commas_are_never_guessed_at(tmp_path):
    with pytest.raises(VedetteError, match="crater 1 has 5 values under 4 headings; decimal commas"):
        craters(tmp_path, CRATERS.replace(".", ","))


SCRAPS = [
    b"",
    b"\0",
    b"\xff",
    b"nan",
    b"-1",
    b"1e999",
    b"[",
    b"{a: b}",
    b"*x",
    b"~x/y",
    b'"',
    b"\n",
    b"x" * 5000,
]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.sampled_from([(site, SITE), (craters, CRATERS)]), st.data(), st.sampled_from(SCRAPS))
def test_a_mangled_site_file_or_crater_list_is_read_or_refused(case, data, scrap):
    read, content = case[0], case[1].encode()
    word = data.draw(st.sampled_from(list(re.finditer(rb"[\w./]+|\W", content))))
    with tempfile.TemporaryDirectory() as scratch, contextlib.suppress(VedetteError):
        read(Path(scratch), content[: word.start()] + scrap + content[word.end() :])


@pytest.mark.parametrize("fit_only", [None, (64, 64)])
@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_phone_video_with_sound_first_odd_sides_a_turn_and_uneven_times(suffix, fit_only, tmp_path):
    times, picture = [0, 40, 80, 500, 520, 1700], np.asarray(sets.texture(0, (161, 97)))
    with av.open(path := tmp_path / f"phone.{suffix}", "w") as container:
        sound = container.add_stream("aac", 8000, layout="mono")
        video = container.add_stream("libx264", 25, {"crf": "10"}, width=161, height=97, pix_fmt="yuv444p")
        video.codec_context.time_base = Fraction(1, 1000)
        video.set_display_rotation(-90)
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 16384), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        container.mux([*sound.encode(silence), *sound.encode()])
        for time in times:
            frame = av.VideoFrame.from_ndarray(picture)
            frame.pts, frame.time_base = time + 300, Fraction(1, 1000)
            container.mux(video.encode(frame))
        container.mux(video.encode())
    frames = list(read_video(path, fitting(fit_only)))
    assert [1000 * frame.time for frame in frames] == pytest.approx(times, abs=1)
    assert all(frame.picture.size == (97, 161) for frame in frames)
    assert np.abs(frames[-1].picture.fit((97, 161)) - np.rot90(picture, -1).astype(int)).mean() < 4
