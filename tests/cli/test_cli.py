import json
import os
import re
import subprocess
import sys
from unittest.mock import Mock

import pytest
import sets
from conftest import ROOT, cli, cli_json

from vedette import VedetteError
from vedette.training.settings import Settings
from vedette.utils import extras


def test_check_prints_the_documented_fields(tmp_path):
    result = cli_json("check", sets.yolo(tmp_path))
    expected = {
        "images": 3,
        "classes": {"ship": 3, "buoy": 2},
        "splits": {"train": 2, "val": 1},
        "problems": [],
    }
    assert expected.items() <= result.items()


def test_class_names_are_shown_as_written(tmp_path):
    sets.put(sets.yolo(tmp_path) / "data.yaml", "names: ['[/bold]', ':smile:']")
    assert all(name in cli("check", tmp_path).stdout for name in ("[/bold]", ":smile:"))


def test_a_console_that_cannot_show_a_name_still_gets_the_result(tmp_path):
    sets.put(sets.yolo(tmp_path) / "data.yaml", "names: [货船, buoy]")
    assert "\\u8d27" in cli("check", tmp_path, env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout


def test_models_lists_every_network():
    small, large, yolo, *others = cli_json("models", "--classes", 6)
    assert yolo == {"name": "yolov5s", "task": "detect", "parameters": 7077027, "gflops": 6.9}
    assert {"scout-seg", "unet", "ds-p4-unet"} <= {row["name"] for row in others if row["task"] == "segment"}
    assert (small["name"], large["name"], small["task"]) == ("scout-n", "scout-s", "detect")
    assert 0 < small["parameters"] < large["parameters"] and 0 < small["gflops"] < large["gflops"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("check nowhere", "nowhere does not exist"),
        ("check set/images", "no YOLO, Pascal VOC, COCO, labelme"),
        ("convert set --to cocoa --out new", "'coco'"),
        ("convert set --to coco --out set/data.yaml/x", "set"),
        ("train set --minutes 1 --epochs 1", "not both"),
        ("train set --set lr", "KEY=VALUE"),
        ("train set --minutes -1", "greater than 0"),
        ("train set --model scout-m", "scout-n"),
        ("predict set a.jpg", "no model.onnx"),
        ("predict set/data.yaml a.jpg", "not an ONNX model"),
        ("train set --model unet", "no masks, polygons or labelme"),
        ("predict set a.jpg --features", "--out"),
        ("eval set", "--predictions"),
        ("eval set --split test --predictions r.json", "no 'test' images"),
        ("export set", "model.safetensors does not exist"),
    ],
)
def test_a_mistake_is_one_message_and_status_2(arguments, cause, tmp_path):
    sets.yolo(tmp_path / "set")
    done = cli(*arguments.split(), "--json", status=2, cwd=tmp_path)
    assert cause in done.stderr and done.stdout == ""
    assert [path.name for path in tmp_path.iterdir()] == ["set"]


WATCHED = """
import sys
log = open(sys.argv.pop(1), "w", buffering=1)
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and log.write(event))
from vedette.cli.main import main
main()
"""


def test_the_demo_works_with_only_json_on_stdout_and_no_network(trained, tmp_path):
    """In a clean process, because CI variables and pytest each silence some libraries' telemetry."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if name in ("PATH", "HOME", "HF_HOME", "XDG_CACHE_HOME", "VEDETTE_WEIGHTS")
    }
    arguments = [
        sys.executable,
        "-c",
        WATCHED,
        "network.log",
        "demo",
        "--epochs",
        "3",
        "--seconds",
        "10",
        "--json",
    ]
    done = subprocess.run(arguments, cwd=tmp_path, env=kept, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (
        result["simulated"]
        and result["caught"] == result["incidents"] == 1
        and (tmp_path / result["site"]).is_file()
    )
    assert (tmp_path / "network.log").read_text() == ""


def test_help_and_prediction_import_nothing_heavy(trained, drawn):
    def imported(*arguments):
        done = cli(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
        return set(re.findall(r"\| +([\w.]+)$", done.stderr, re.MULTILINE))

    assert not {"numpy", "rich"} & imported("--help")
    predicting = imported("predict", trained, drawn / "0000.jpg")
    assert "numpy" in predicting and not {"torch", "av", "matplotlib", "pydantic"} & predicting


def test_the_manual_lists_every_setting():
    listed = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/training.md").read_text(), re.MULTILINE)
    assert listed == list(Settings.model_fields)


def test_the_manuals_python_example_runs(tiny, clip, tmp_path, monkeypatch):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/running.md").read_text(), re.DOTALL)
    for name, target in {"data": tiny, "photo.jpg": tiny / "0000.jpg", "clip.mp4": clip}.items():
        (tmp_path / name).symlink_to(target)
    monkeypatch.chdir(tmp_path)
    exec(example.replace("minutes=5", "epochs=1"), {})
    assert (tmp_path / "runs/data/model.onnx").is_file() and (tmp_path / "out/clip.mp4").is_file()


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("file:///srv/vedette", "git+file:///srv/vedette@abc"),
        ("https://me:secret@git.example/vedette", "git+https://git.example/vedette@abc"),
    ],
)
def test_a_missing_extra_names_the_repository_it_was_installed_from(url, expected, monkeypatch):
    origin = json.dumps({"url": url, "vcs_info": {"vcs": "git", "commit_id": "abc"}})
    monkeypatch.setattr(extras, "distribution", lambda _: Mock(read_text=lambda _: origin))
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    with pytest.raises(VedetteError, match=re.escape(f"pip install 'vedette[train] @ {expected}'")):
        extras.require_training("Training")


def test_a_command_that_loads_torch_reports_no_leaks():
    assert "leaked" not in cli("models").stderr
