"""What is past a limit is refused by name before it is read, and what is below one stays cheap."""

import json
import os
import pickle
import struct
import tracemalloc
import zlib
from dataclasses import replace

import numpy as np
import onnx
import pytest
import sets
from sets import FORMATS, put

import vedette
from vedette import VedetteError
from vedette.data import duplicates
from vedette.data.read import read_dataset
from vedette.nets.weights import read_tensors, write_tensors
from vedette.runtime import engines
from vedette.utils.documents import read_yaml
from vedette.utils.marks import KEY
from vedette.watching.config.site_file import SiteFile

LABELS = {
    "yolo": "labels/val/c.txt",
    "voc": "Annotations/c.xml",
    "coco": "annotations/instances_val2017.json",
    "labelme": "val/c.json",
}


def problem_with(file, root):
    tracemalloc.start()
    try:
        dataset = read_dataset(root)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()
    assert sorted(sample.path.stem for sample in dataset.samples) == ["a", "b"]
    return next(problem.message for problem in dataset.problems if problem.file == file)


@pytest.mark.parametrize("name", FORMATS)
def test_a_huge_label_file_is_reported_unread(name, tmp_path):
    os.truncate(FORMATS[name](tmp_path) / LABELS[name], 1 + (10**9 if name == "coco" else 10**8))
    assert "over the limit" in problem_with(LABELS[name], tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("coco", '{"file_name": ' + "[" * 10**6, "nests too deeply"),
        ("labelme", '{"shapes": ' + "[" * 10**6, "nests too deeply"),
        ("voc", "<annotation>" + "<a>" * 10**5, "depth"),
    ],
    ids=["coco", "labelme", "voc"],
)
def test_endless_nesting_is_reported(name, content, cause, tmp_path):
    put(FORMATS[name](tmp_path) / LABELS[name], content)
    assert cause in problem_with(LABELS[name], tmp_path)


def test_a_picture_with_too_many_pixels_is_reported_undecoded(tmp_path):
    put(file := sets.yolo(tmp_path) / "images/val/c.png", sets.texture(0))
    file.with_suffix(".jpg").unlink()
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + (png := file.read_bytes())[24:29]
    put(file, png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    assert "limit of 178 megapixels" in problem_with("images/val/c.png", tmp_path)


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize("read", [read_dataset, SiteFile])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (LAUGHS + "train: *a12", "aliases"),
        (LAUGHS.replace("x, x", "") + "train: *a12", "aliases"),
        ("names: " + "[" * 10**5, "nests"),
        ("names: &a [b, *a]", "nests"),
        (f"a: &a {'[' * 15}{']' * 15}\nb: {'[' * 5}*a{']' * 5}", "nests"),
        ("#" * 2 * 10**6, "limit of 1 MB"),
    ],
    ids=["aliases", "aliases of nothing", "nesting", "inside itself", "nesting by an alias", "size"],
)
def test_yaml_past_its_limits_is_refused(read, content, cause, tmp_path):
    put(sets.yolo(tmp_path) / "data.yaml", content)
    with pytest.raises(VedetteError, match=rf"data\.yaml.*{cause}"):
        read(tmp_path / "data.yaml")


def test_yaml_at_its_limit_of_nesting_is_read(tmp_path):
    put(tmp_path / "a.yaml", f"a: &a {'[' * 15}{']' * 15}\nb: {'[' * 4}*a{']' * 4}\nc: {'[' * 19}x{']' * 19}")
    assert [key.value for key, _ in read_yaml(tmp_path / "a.yaml").value] == ["a", "b", "c"]


def test_near_duplicates_are_found_in_a_set_too_large_to_compare_all_with_all(monkeypatch):
    monkeypatch.setattr(duplicates, "_BIN", 64)
    originals, noise = np.random.default_rng(0).standard_normal((2, 1000, 313), np.float32)
    copies = originals + 0.3 * noise  # a similarity of about 0.96
    a, b = (one / np.linalg.norm(one, axis=1, keepdims=True) for one in (originals, copies))
    assert duplicates.twins(a, b) == {index: index for index in range(1000)}
    assert [group.tolist() for group in duplicates.groups(np.vstack([a, b]))] == [
        [n, n + 1000] for n in range(1000)
    ]


def test_a_chain_of_near_duplicates_is_one_group():
    angles = np.random.default_rng(0).permutation([*np.arange(0, 3, 0.3), 4.5])
    prints = np.column_stack([np.cos(angles), np.sin(angles)])
    assert sorted(map(len, duplicates.groups(prints))) == [1, 10]


@pytest.mark.parametrize("engine", engines.installed())
@pytest.mark.parametrize(
    "change",
    [
        {"size": [64, 64]},
        {"size": [10**9, 64]},
        {"classes": ["one"]},
        {"task": "segment"},
        {"confidence": "high"},
        {"strides": []},
        {"anchors": [[1, 1]]},
        None,
    ],
    ids=str,
)
def test_a_model_whose_card_is_false_or_missing_is_refused_by_name(change, engine, trained, tmp_path):
    graph = onnx.load(trained / "model.onnx")
    card = json.loads(graph.metadata_props[0].value)
    onnx.helper.set_model_props(graph, {KEY: json.dumps(card | change)} if change else {})
    onnx.save(graph, tmp_path / "other.onnx")
    with pytest.raises(VedetteError, match=r"other\.onnx"):
        vedette.load(tmp_path / "other.onnx", engine=engine)


def test_weights_cannot_ask_for_more_memory_than_they_fill(trained, tmp_path):
    tensors, card, _ = read_tensors(trained / "model.safetensors")
    write_tensors(tmp_path / "m.safetensors", tensors, replace(card, layers=card.layers | {"width": 10**6}))
    with pytest.raises(VedetteError, match=r"m\.safetensors is damaged"):
        vedette.load(tmp_path / "m.safetensors")


def test_a_network_from_a_later_release_is_not_called_damaged(trained, tmp_path):
    tensors, card, _ = read_tensors(trained / "model.safetensors")
    write_tensors(tmp_path / "m.safetensors", tensors, replace(card, network="scout-x"))
    with pytest.raises(VedetteError, match=r"m\.safetensors holds a 'scout-x'.*Upgrade"):
        vedette.load(tmp_path / "m.safetensors")


@pytest.mark.parametrize("name", ["best.pt", "model.onnx", "model.safetensors"])
def test_a_pickle_is_refused_and_never_run(name, tmp_path):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    put(tmp_path / name, pickle.dumps(Marker()))
    with pytest.raises(VedetteError, match=name):
        vedette.load(tmp_path / name)
    assert not (tmp_path / "ran").exists()
