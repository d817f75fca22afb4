"""`--find`: choosing frames, labelling them with a teacher, and training on the result."""

import json
from pathlib import Path

import numpy as np
import pytest
import rig
import sets
import yard
from click.testing import CliRunner
from conftest import QUICK, needs, snapshot

import vedette
from vedette import VedetteError
from vedette.cli.main import commands
from vedette.data.read import read_dataset
from vedette.labelling.choosing import choose_frames
from vedette.labelling.queries import parse_queries
from vedette.media import damage
from vedette.media.images import write_image
from vedette.media.video import read_frames, read_layout, read_video

BALLS = "red ball,blue ball"


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return yard.film(tmp_path_factory.mktemp("yard") / "yard.mp4")


@pytest.fixture
def painter(monkeypatch):
    """The teachers that were loaded, each of which finds balls by their colour."""
    loaded = []

    def load_teachers(_, queries):
        loaded.append(yard.Teacher(queries))
        return loaded[-1:]

    monkeypatch.setattr("vedette.nets.zero_shot.load_teachers", load_teachers)
    return loaded


def index_of(sample):
    return int(sample.path.stem.rpartition("-")[2])


def test_words_may_have_phrasings_and_come_from_any_keyboard():
    queries = parse_queries(" person|worker \uff0c van = van | delivery  truck,, ")
    assert [(one.name, one.phrases) for one in queries] == [
        ("person", ["person", "worker"]),
        ("van", ["van", "delivery truck"]),
    ]
    assert [one.name for one in parse_queries(["a", "b,c"])] == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("find", "example", "cause"),
    [
        (" , ", (), "at least one word"),
        ("van=", (), "short phrases"),
        ("a=x,b=X", (), "twice"),
        (",".join(map(str, range(101))), (), "at most 100"),
        (None, "plate=shot.png", "CLASS=PICTURE"),
        (None, "plate=gone.png:1,1,9,9", "does not exist"),
        (None, "plate=shot.png:300,10,400,90", "320x192 picture"),
    ],
)
def test_bad_words_and_examples_are_refused(find, example, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_image(Path("shot.png"), yard.picture({}))
    with pytest.raises(VedetteError, match=cause):
        parse_queries(find, example)


@pytest.mark.parametrize("options", [{}, {"bf": "3", "tune": "film", "preset": "fast"}])
def test_frames_read_by_index_are_those_of_a_full_decode(options, tmp_path):
    path = yard.film(tmp_path / "clip.mp4", **options)
    every, wanted = [frame.picture.rgb() for frame in read_video(path)], [0, 3, 8, 17, 23, 24, 47]
    frames = list(read_frames(path, read_layout(path), wanted))
    assert [frame.index for frame in frames] == wanted
    assert all((frame.picture.rgb() == every[frame.index]).all() for frame in frames)


def test_a_long_recording_is_scanned_by_its_key_frames_and_its_rare_event_is_chosen(tmp_path, monkeypatch):
    shown = (
        {"red ball": (40 + 5 * (index - 800), 90)} if 800 <= index < 840 else {} for index in range(1200)
    )
    path = rig.encode(tmp_path / "night.mp4", map(yard.picture, shown), yard.RATE, g="20")
    packets, decode = [], damage.Decoder.decode
    monkeypatch.setattr(damage.Decoder, "decode", lambda *both: packets.append(both[1]) or decode(*both))
    bursts = choose_frames([path], 9, 3, set())
    assert [[frame.stem[-4:] for frame in burst] for burst in bursts][1:] == [
        ["0800", "0804", "0808"],
        ["0820", "0824", "0828"],
    ]
    assert bursts[0][0].time < 100 and sum(packet is not None for packet in packets) <= 60 + 3 * 20


def test_a_stream_with_gradual_refresh_still_gives_frames(tmp_path):
    path = yard.film(tmp_path / "refresh.mp4", 400, **{"intra-refresh": "1", "g": "24"})
    assert sum(map(len, choose_frames([path], 9, 3, set()))) >= 9


def test_a_video_becomes_a_model_labelled_set_whose_val_is_its_end(video, painter, tmp_path):
    result = vedette.frames(video, find=f"{BALLS},giraffe", frames=24, out=tmp_path / "set")
    dataset = read_dataset(tmp_path / "set")
    assert dataset.classes == ("red ball", "blue ball") and not dataset.problems and dataset.own_split
    assert "'giraffe'" in result["advice"][-1] and Path(result["contact_sheet"]).is_file()
    assert max(map(index_of, dataset.split("train"))) < min(map(index_of, dataset.split("val")))
    assert {sample.labelled_by for sample in dataset.samples} == {"painter"}
    assert any(not len(sample.xyxy) for sample in dataset.samples)
    for sample in dataset.samples:
        centres = dict(zip(sample.class_ids, (sample.xyxy[:, :2] + sample.xyxy[:, 2:]) / 2, strict=True))
        truth = list(yard.balls(index_of(sample)).values())
        assert len(sample.xyxy) == len(truth) and np.allclose(
            [centres[i] for i in sorted(centres)], truth, atol=2
        )

    before = snapshot(tmp_path / "set")
    vedette.frames(video, find=BALLS, frames=6, out=tmp_path / "set")
    assert before.items() < snapshot(tmp_path / "set").items()
    assert vedette.check(tmp_path / "set")["model_labelled"] == len(dataset.samples) + 6


def test_words_that_find_nothing_are_an_error_with_advice_and_leave_nothing(video, painter, tmp_path):
    with pytest.raises(VedetteError, match=r"Nothing was found for 'giraffe'.*--example.*labels\.jpg"):
        vedette.train(video, find="giraffe", frames=6, out=tmp_path / "run")
    assert not (tmp_path / "run/model-labelled").exists()


def test_small_objects_are_found_in_tiles_and_large_ones_cost_none(video, painter, tmp_path, monkeypatch):
    assert not vedette.frames(video, find=BALLS, frames=9, out=tmp_path / "large")["tiled"]
    assert painter[0].calls == 9
    for index in range(8):
        write_image(tmp_path / f"far/{index}.png", yard.picture(yard.balls(8 + 5 * index), radius=4))
    monkeypatch.setattr("vedette.nets.zero_shot.load_teachers", lambda _, asked: [yard.Teacher(asked, 0.035)])
    result = vedette.frames(tmp_path / "far", find=BALLS, out=tmp_path / "small")
    assert result["tiled"] and result["classes"] == {"red ball": 8, "blue ball": 8}


def test_training_on_a_video_says_agreement_and_resumes_without_the_teacher(video, painter, tmp_path):
    run, options = tmp_path / "run", {"find": BALLS, "frames": 18, "epochs": 1, "set": QUICK}
    result = vedette.train(video, out=run, **options)
    assert result["model_labelled"] and result["classes"] == ["red ball", "blue ball"]
    assert vedette.load(run).card.trained_on["model_labelled"] == "18 picture(s) by painter"
    assert any("poor" in line for line in result["advice"]) and (run / "labels.jpg").is_file()
    assert all(words in (run / "report.html").read_text() for words in ("not accuracy", "more --minutes"))
    assert (
        "not accuracy" in CliRunner().invoke(commands, ["eval", str(run), str(run / "model-labelled")]).stdout
    )
    vedette.train(video, out=run, resume=True, **options)
    assert len(painter) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "--find person"),
        ({"find": BALLS, "frames": 0}, "--frames runs from 1"),
        ({"find": BALLS, "record": "2h"}, "1s to 1h"),
        ({"find": BALLS, "model": "scout-q"}, "scout-n"),
        ({"find": BALLS, "set": {"lr": -1}}, "lr=-1"),
    ],
)
def test_mistakes_are_refused_before_any_labelling(options, cause, video, painter, tmp_path):
    with pytest.raises(VedetteError, match=cause):
        vedette.train(video, out=tmp_path / "run", **options)
    assert not painter and not (tmp_path / "run").exists()


def test_a_labelled_set_is_not_labelled_again(tiny, painter, tmp_path):
    with pytest.raises(VedetteError, match="has labels already"):
        vedette.train(tiny, find="ship", out=tmp_path / "run")


@needs("mediamtx")
def test_a_live_camera_is_recorded_and_its_password_goes_nowhere(
    video, painter, tmp_path, capfd, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with rig.rtsp_server(tmp_path, "s3cret-word") as server, rig.Camera(server.port, "yard", video) as camera:
        address = camera.address.replace("//", "//viewer:s3cret-word@")
        result = vedette.frames(address, find=BALLS, record="3s", out="set")
    assert result["classes"]["red ball"] > 3 and next(Path("set/train").glob("camera-*.jpg"))
    written = b"".join(filter(None, snapshot(Path("set")).values())) + json.dumps(result).encode()
    assert b"s3cret" not in written and "s3cret" not in "".join(capfd.readouterr())
    for verb, options in ((vedette.train, {}), (vedette.frames, {"out": "more"})):
        with pytest.raises(VedetteError, match="--find") as refusal:
            verb(address, **options)
        assert "s3cret" not in str(refusal.value)


def test_the_real_teachers_travel_in_a_folder_and_find_words_and_examples(tmp_path, monkeypatch):
    vedette.weights(out=tmp_path / "carried")
    monkeypatch.setenv("VEDETTE_WEIGHTS", str(tmp_path / "carried"))
    monkeypatch.setattr("vedette.nets.pretrained.try_to_load_from_cache", None)
    for index in (10, 30):
        write_image(tmp_path / f"pictures/{index}.png", yard.picture(yard.balls(index)))
    shown = [("red", "72,37,108,73"), ("blue", "232,122,268,158")]
    examples = [f"{name}={tmp_path}/pictures/10.png:{box}" for name, box in shown]
    for name, asked in {"find": "red=red circle,blue=blue circle", "example": examples}.items():
        result = vedette.frames(tmp_path / "pictures", out=tmp_path / name, **{name: asked})
        assert result["teachers"] == ["google/owlvit-base-patch32"]
        (blue, red) = sorted(sets.boxes_of(read_dataset(tmp_path / name))["30"])
        assert (blue[0], red[0]) == ("blue", "red")
        assert [*blue[1:], *red[1:]] == pytest.approx([152, 122, 188, 158, 192, 37, 228, 73], abs=4)

    from vedette.nets.zero_shot import load_teachers

    (closed,) = load_teachers("facebook/detr-resnet-50", parse_queries("people"))
    assert not (closed.propose(yard.picture({}))[0].scores > closed.least_threshold).any()
    for teacher, cause in (
        ("facebook/detr-resnet-50", "No teacher can look for 'van'"),
        (tmp_path, "neither"),
    ):
        with pytest.raises(VedetteError, match=cause):
            load_teachers(teacher, parse_queries("van"))
