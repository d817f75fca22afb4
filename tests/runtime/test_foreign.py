"""Other tools' ONNX detectors run in every command, and other kinds of model are named."""

import json
import shutil

import graphs
import harbour
import numpy as np
import onnx
import pytest
import sets
from conftest import QUICK, RELEASED, cli, cli_json, snapshot
from PIL import Image

import vedette
from vedette import VedetteError
from vedette.data.read import read_dataset
from vedette.runtime import engines

BOX = [120, 40, 280, 120]
RUN = RELEASED / "run"
each_engine = pytest.mark.parametrize("engine", engines.installed())


def assert_finds(model, label, size=(400, 200), box=BOX, pixels=5):
    found = model.predict(graphs.scene(size, box))
    assert found.labels == [label] and found.scores[0] == pytest.approx(0.9, abs=0.01)
    assert found.xyxy[0] == pytest.approx(box, abs=pixels)
    assert not len(model.predict(np.zeros((50, 70, 3), np.uint8)))


@each_engine
@pytest.mark.parametrize("layout", ["yolo", "yolov5", "end-to-end"])
@pytest.mark.parametrize(("size", "dtype"), [((128, 96), "float"), (None, "float"), ((96, 96), "float16")])
def test_each_yolo_layout_gives_the_box_in_the_pictures_pixels(layout, size, dtype, engine, tmp_path):
    model = vedette.load(
        graphs.yolo(tmp_path / "m.onnx", layout, size, dtype, imgsz=[160, 160]), engine=engine
    )
    assert model.card.size == (size or (160, 160)) and model.engine.name == engine
    assert_finds(model, "pilot's launch")
    assert_finds(model, "pilot's launch", (150, 380), [30, 200, 120, 300])


@pytest.mark.parametrize("layout", ["yolo", "yolov5", "end-to-end"])
@pytest.mark.parametrize("classes", [1, 2])
def test_layouts_that_share_a_side_of_six_are_told_apart(layout, classes, tmp_path):
    names = ["a", "b"][:classes]
    file = graphs.yolo(tmp_path / "m.onnx", layout, classes=classes, names=names, end2end=layout[0] == "e")
    assert_finds(vedette.load(file), names[-1])


def test_an_int8_model_runs_where_its_sums_are_exact(tmp_path):
    model = vedette.load(file := graphs.yolo(tmp_path / "m.onnx", int8=True))
    assert (model.engine.name, model.card.precision) == ("onnxruntime", "int8")
    assert_finds(model, "pilot's launch")
    assert [row["engine"] for row in vedette.bench(file)["engines"]] == ["onnxruntime"]


@each_engine
def test_weights_may_lie_in_a_file_beside_the_graph(engine, tmp_path):
    graph = onnx.load(graphs.yolo(tmp_path / "whole.onnx"))
    onnx.save(graph, tmp_path / "m.onnx", save_as_external_data=True, location="m.data", size_threshold=200)
    assert_finds(vedette.load(tmp_path / "m.onnx", engine=engine), "pilot's launch")
    (tmp_path / "m.data").unlink()
    with pytest.raises(VedetteError, match="file beside it"):
        vedette.load(tmp_path / "m.onnx", engine=engine)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.txt", b"a\nb\nc d\n"),
        ("m.names", "\ufeffa \r\nb\r\nc d\r\n\r\n".encode()),
        ("classes.txt", "a\nb\nc d".encode("utf-16")),
        ("labelmap.txt", b"0  a\n2  c d\n"),
    ],
)
def test_names_come_from_a_text_file_if_the_model_has_none(name, content, tmp_path):
    file = graphs.yolo(tmp_path / "m.onnx", names=None)
    with pytest.raises(VedetteError, match=r"their 3 names in .*m\.txt"):
        vedette.load(file)
    (tmp_path / name).write_bytes(content)
    assert_finds(vedette.load(file), "c d")
    (tmp_path / name).write_text("a\nb\n")
    with pytest.raises(VedetteError, match=f"3 class.*{name} names 2"):
        vedette.load(file)


def test_metadata_is_never_evaluated(tmp_path):
    file = graphs.yolo(tmp_path / "m.onnx", names=f"[open({str(tmp_path / 'ran')!r}, 'w'), 'b', 'c']")
    with pytest.raises(VedetteError, match="does not name its classes"):
        vedette.load(file)
    assert not (tmp_path / "ran").exists()


@each_engine
@pytest.mark.parametrize(
    ("options", "config", "preprocessing"),
    [
        ({}, {}, {"size": {"shortest_edge": 120, "longest_edge": 200}}),
        ({"softmax": False, "size": (128, 128), "pixel_mask": False}, {}, None),
        ({"softmax": False, "pixel_mask": False, "least": 0.6}, {"model_type": "rt_detr"}, None),
        (
            {"least": 200},
            {},
            {"do_rescale": False, "do_normalize": False, "size": {"height": 90, "width": 150}},
        ),
    ],
)
def test_detr_models_follow_their_configuration(options, config, preprocessing, engine, tmp_path):
    (tmp_path / "onnx").mkdir()
    file = graphs.detr(tmp_path / "onnx/model.onnx", **options)
    (tmp_path / "config.json").write_text(json.dumps({"id2label": graphs.NAMES} | config))
    if preprocessing:
        (tmp_path / "preprocessor_config.json").write_text(json.dumps(preprocessing))
    assert_finds(model := vedette.load(file.parent, engine=engine), "boat")
    assert_finds(model, "boat", (150, 380), [30, 200, 120, 300])


NOISE = np.random.default_rng(0).normal(0, 3, (1, 200, 200))


@pytest.mark.parametrize(
    ("outputs", "options", "cause"),
    [
        ([np.zeros((1, 56, 84))], {"task": "pose"}, "a pose model"),
        ([np.zeros((1, 8, 84))], {"task": "obb"}, "oriented boxes"),
        ([np.zeros((1, 1000))], {}, "a classification model"),
        ([np.zeros((1, 39, 84)), np.zeros((1, 32, 16, 16))], {}, "instance segmentation"),
        ([np.zeros((1, 7, 84))], {"shape": (4, 3, 64, 64)}, "4 pictures at once"),
        (
            [np.zeros((1, 7, 84))],
            {"shape": (1, 64, 64, 3)},
            r"does not know.*images float32 \[1, 64, 64, 3\]",
        ),
        ([np.zeros((1, 3, 64, 64))], {}, "does not know"),
        ([NOISE[:, :7]], {"names": graphs.NAMES}, "does not know"),  # logits, or a pose with no metadata
        ([np.abs(NOISE[..., :8]) / 20], {"names": graphs.NAMES}, "does not know"),  # boxes as shares
    ],
)
def test_another_kind_of_model_is_named(outputs, options, cause, tmp_path):
    with pytest.raises(VedetteError, match=rf"other\.onnx .*{cause}"):
        vedette.load(graphs.constant(tmp_path / "other.onnx", *outputs, **options))


def test_a_checkpoint_gets_the_command_that_exports_it(tiny, tmp_path):
    (file := tmp_path / "best.pt").write_bytes(b"PK")
    for call in (lambda: vedette.load(file), lambda: vedette.train(tiny, teacher=file, out=tmp_path / "run")):
        with pytest.raises(VedetteError, match=r"yolo export model=best\.pt format=onnx"):
            call()


@pytest.fixture
def coco_like(tmp_path):
    names = [*(f"thing {number}" for number in range(79)), "boat"]
    return graphs.yolo(tmp_path / "yolo.onnx", size=(160, 160), classes=80, names=dict(enumerate(names)))


@pytest.fixture
def film(tmp_path):
    """The rectangle shows from 1 s on."""
    return harbour.film(
        tmp_path / "film.mp4", 3, lambda t: graphs.scene(box=BOX if t >= 1 else [0] * 4), rate=10
    )


def test_predict_bench_and_frames_take_a_foreign_model(coco_like, film, tmp_path):
    lines = cli("predict", coco_like, film, "--json").stdout.splitlines()
    assert [len(json.loads(line)["detections"]) for line in lines] == [0] * 10 + [1] * 20
    assert json.loads(lines[-1])["detections"][0]["box"] == pytest.approx(BOX, abs=5)
    assert cli_json("bench", coco_like, film)["frames"] == 30
    vedette.frames(film, out=tmp_path / "frames", model=coco_like)
    assert read_dataset(tmp_path / "frames").counts()["boat"] == 1


def test_eval_scores_only_the_classes_that_the_set_labels(coco_like, tmp_path):
    (data := tmp_path / "data").mkdir()
    Image.fromarray(graphs.scene()).save(data / "a.png")
    (data / "a.txt").write_text("0 0.5 0.4 0.4 0.4\n")
    (data / "classes.txt").write_text("boat\n")
    scores = vedette.eval(coco_like, data, split="all", out=tmp_path / "out")
    assert list(scores["classes"]) == ["boat"] and scores["map50_95"] > 0.89 and scores["f1"] == 1


def test_a_rule_uses_a_few_of_a_foreign_models_classes(coco_like, film, tmp_path):
    rules = {"boats": {"present": ["boat"]}, "things": {"present": ["thing 3"]}}
    site = {"model": coco_like.name, "web": {"enabled": False}, "cameras": {"a": {"source": film.name}}}
    site["cameras"]["a"] |= {"rules": rules, "least_detail": 0}
    (tmp_path / "site.yaml").write_text(json.dumps(site))
    starts = [event for event in vedette.watch(tmp_path / "site.yaml") if event["type"] == "start"]
    assert [(event["rule"], event["time"]) for event in starts] == [("boats", pytest.approx(1.5, abs=0.11))]


@each_engine
def test_a_model_copied_over_an_int8_runs_is_the_one_that_runs(engine, tmp_path):
    run = shutil.copytree(RUN, tmp_path / "run")
    assert vedette.load(run, engine=engine).card.precision == ("int8" if engine == "openvino" else "float")
    for other in (RUN.parent / "craters.onnx", graphs.yolo(tmp_path / "m.onnx")):
        shutil.copy(other, run / "model.onnx")
        assert vedette.load(run, engine=engine).card == vedette.load(other).card


def rectangles(folder, count):
    folder.mkdir()
    for number, (x, y) in enumerate(np.random.default_rng(0).integers(0, 100, (count, 2)).tolist()):
        image = graphs.scene(box=[x, y, x + 160, y + 80])
        image[:, 300:] = np.asarray(sets.texture(number, (100, 200)))[..., 1:2]
        Image.fromarray(image).save(folder / f"{number}.png")
        yield folder / f"{number}.txt", f"0 {(x + 80) / 400} {(y + 40) / 200} 0.4 0.4\n"


def test_an_onnx_teacher_adds_the_labels_that_a_set_lacks(coco_like, tmp_path):
    for number, (file, labels) in enumerate(rectangles(data := tmp_path / "data", 20)):
        file.write_text(labels if number % 2 else "")
    (data / "classes.txt").write_text("boat\n")
    empty = sum(not len(sample.xyxy) for sample in read_dataset(data).split("train"))
    before = snapshot(data)
    result = vedette.train(data, teacher=coco_like, epochs=1, set=QUICK, out=tmp_path / "run")
    assert result["teacher"]["added_boxes"] == empty > 0 and result["teacher"]["scores"]["recall"] == 1
    assert result["classes"] == ["boat"] and not result["model_labelled"] and snapshot(data) == before


def test_an_onnx_teacher_labels_pictures_and_videos_that_have_none(coco_like, film, tmp_path):
    list(rectangles(data := tmp_path / "data", 10))
    result = vedette.train(
        [data, film], teacher=coco_like, epochs=1, set=QUICK, out=(run := tmp_path / "run")
    )
    assert result["model_labelled"] and result["classes"] == ["boat"] and "teacher" not in result
    assert read_dataset(run / "model-labelled").counts() == {"boat": 10}
    assert read_dataset(run / "model-labelled-2").counts() == {"boat": 1}
    assert "not accuracy" in (run / "report.html").read_text()


def test_a_teacher_that_knows_none_of_the_classes_is_refused(coco_like, tiny, tmp_path):
    with pytest.raises(VedetteError, match=r"finds none of .*ship"):
        vedette.train(tiny, teacher=coco_like, out=tmp_path / "run")
