import json
import os
import shutil

import numpy as np
import pytest
from conftest import cli, cli_json, snapshot
from PIL import Image

import vedette
from vedette import VedetteError
from vedette.core.boxes import iou
from vedette.data.read import read_dataset
from vedette.media.video import read_video
from vedette.runtime import engines
from vedette.runtime.engines import cache


def test_a_lone_model_file_finds_the_objects_in_a_larger_picture(trained, drawn, tmp_path):
    model = vedette.load(shutil.copy(trained / "model.onnx", tmp_path / "alone.onnx"))
    sample = read_dataset(drawn).split("val")[0]
    found = model.predict(Image.open(sample.path).resize((1536, 864)))
    overlaps = iou(3 * sample.xyxy[:, None], found.xyxy)
    assert (overlaps.max(axis=1) > 0.5).all()
    assert found.class_ids[overlaps.argmax(axis=1)].tolist() == sample.class_ids.tolist()


def test_files_arrays_and_the_command_line_agree(trained, drawn):
    path, model = drawn / "0000.jpg", vedette.load(trained)
    expected = model.predict(path).to_json()
    assert expected and model.predict(np.asarray(Image.open(path))).to_json() == expected
    assert cli_json("predict", trained, path) == {
        "source": str(path),
        "frame": 0,
        "time": 0,
        "detections": expected,
    }


def test_onnx_runtime_takes_the_float_file_and_agrees(trained, drawn):
    other = vedette.load(trained, engine="onnxruntime")
    assert (other.engine.name, other.card.precision) == ("onnxruntime", "float")
    ours, theirs = (model.predict(drawn / "0001.jpg") for model in (vedette.load(trained), other))
    assert iou(ours.xyxy[0], theirs.xyxy).max() > 0.85


def test_a_gpu_provider_that_is_listed_but_broken_is_passed_over(trained, drawn, monkeypatch, capsys):
    from vedette.runtime.engines.onnxruntime import OnnxEngine

    working = OnnxEngine._session

    def session(self, provider, threads, **settings):
        return working(self, provider, threads) if provider.startswith("CPU") else object()

    monkeypatch.setattr(
        "onnxruntime.get_available_providers", lambda: ["CUDAExecutionProvider", "CPUExecutionProvider"]
    )
    monkeypatch.setattr(OnnxEngine, "_session", session)
    assert len(vedette.load(trained, engine="onnxruntime").predict(drawn / "0001.jpg"))
    assert "CUDAExecutionProvider is installed but does not work" in capsys.readouterr().err


def test_a_video_gives_every_frame_in_order_and_an_annotated_copy(trained, clip, tmp_path):
    lines = [
        json.loads(line)
        for line in cli("predict", trained, clip, "--json", "--out", tmp_path).stdout.splitlines()
    ]
    assert [(line["frame"], line["time"]) for line in lines] == [(index, index / 25) for index in range(25)]
    assert all(line["detections"] for line in lines)
    assert lines == [result.to_json() for result in vedette.predict(trained, clip)]
    drawn, plain = list(read_video(tmp_path / "clip.mp4")), list(read_video(clip))
    assert (
        len(drawn) == 25
        and (np.abs(drawn[9].picture.rgb().astype(int) - plain[9].picture.rgb()) > 60).sum() > 500
    )


def test_one_bad_file_costs_no_other_and_same_names_do_not_collide(trained, drawn, clip, tmp_path):
    for folder in ("a", "b"):
        (tmp_path / "in" / folder).mkdir(parents=True)
        shutil.copy(drawn / "0000.jpg", tmp_path / "in" / folder / "x.jpg")
    shutil.copy(clip, tmp_path / "in/z.mp4")
    for name in ("broken.jpg", "broken.mp4"):
        (tmp_path / "in" / name).write_text("not a picture")
    done = cli("predict", trained, tmp_path / "in", "--out", tmp_path / "out", status=2)
    assert "broken.jpg" in done.stderr and "broken.mp4" in done.stderr
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"x.jpg", "x-2.jpg", "z.mp4"}


def test_sources_are_never_overwritten(trained, drawn):
    before = snapshot(drawn)
    for source in (drawn, drawn / "0000.jpg"):
        with pytest.raises(VedetteError, match="--out"):
            vedette.predict(trained, source, out=drawn)
    assert snapshot(drawn) == before


@pytest.mark.parametrize("engine", engines.installed())
@pytest.mark.parametrize("name", ["model.onnx", "model.safetensors"])
def test_a_damaged_model_is_refused_by_name(name, engine, trained, tmp_path):
    (tmp_path / name).write_bytes((trained / name).read_bytes()[:5000])
    with pytest.raises(VedetteError, match=f"{name}.*damaged"):
        vedette.load(tmp_path / name, engine=engine)


def test_bench_covers_each_engine_precision_and_stage(trained, clip):
    result = cli_json("bench", trained, clip)
    assert len(result["engines"]) == 2 * len(engines.installed()) and result["frames"] == 25
    assert list(result["stages"]) == ["decode", "resize", "network", "boxes"]
    assert "frames/s" in cli("bench", trained, clip).stdout


def test_a_damaged_or_unwritable_cache_changes_nothing(trained, drawn, tmp_path):
    def answer(folder):
        return cli(
            "predict", trained, drawn / "0000.jpg", "--json", env=os.environ | {"XDG_CACHE_HOME": str(folder)}
        ).stdout

    expected = answer(tmp_path)
    assert answer(tmp_path) == expected
    for blob in tmp_path.rglob("*.blob"):
        content = blob.read_bytes()
        blob.unlink()
        blob.write_bytes(content[: len(content) // 2])
    assert answer(tmp_path) == expected
    assert answer(drawn / "0000.jpg") == expected


def test_a_full_cache_loses_its_oldest_files(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr(cache, "_MOST_BYTES", 25)
    folder = cache.cache_folder("engine")
    for name, written in {"a": 3, "b": 1, "c": 4, "d": 2}.items():
        (folder / name).write_bytes(bytes(10))
        os.utime(folder / name, (written, written))
    assert sorted(file.name for file in cache.cache_folder("engine").iterdir()) == ["a", "c"]


def test_drawing_leaves_the_callers_array_alone(trained, drawn, tmp_path):
    array = np.array(Image.open(drawn / "0000.jpg"))
    before = array.copy()
    vedette.predict(trained, array, out=tmp_path)
    assert np.array_equal(array, before) and not np.array_equal(Image.open(tmp_path / "array-0.png"), before)
