"""No command replaces a file that it did not write, and none is stopped by its own leftovers."""

import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import sets
from conftest import QUICK, cli, dying, snapshot
from PIL import Image
from sets import put

import vedette
from vedette import VedetteError
from vedette.media.images import encode_image
from vedette.media.video import read_video
from vedette.reports.html import write_page
from vedette.utils import files

THEIRS = b"somebody's only copy"


def contents(folder):
    return {str(path.relative_to(folder)): content for path, content in snapshot(folder).items()}


def refused(folder, name, verb, *arguments, **options):
    before = snapshot(folder)
    with pytest.raises(VedetteError, match=f"{name} was not written by this command"):
        verb(*arguments, **options)
    assert snapshot(folder) == before


@pytest.mark.parametrize("by", [None, "predict"])
@pytest.mark.parametrize("kind", ["file", "empty", "link", "dangling link", "hard link", "folder"])
def test_whatever_is_in_the_way_is_kept(kind, by, tmp_path):
    put(original := tmp_path / "original", THEIRS)
    path = tmp_path / "a.jpg"
    {
        "file": lambda: path.write_bytes(THEIRS),
        "empty": path.touch,
        "link": lambda: path.symlink_to(original),
        "dangling link": lambda: path.symlink_to("unplugged/a.jpg"),
        "hard link": lambda: path.hardlink_to(original),
        "folder": path.mkdir,
    }[kind]()
    inode = path.lstat().st_ino
    refused(tmp_path, "a.jpg", files.write, path, encode_image(np.zeros((8, 8, 3), np.uint8)), by)
    assert path.lstat().st_ino == inode


def test_a_file_that_appears_during_a_long_write_is_kept_and_a_scratch_link_is_not_followed(tmp_path):
    put(tmp_path / "original", THEIRS)
    (tmp_path / ".partial-a").symlink_to("original")
    with pytest.raises(VedetteError), files.atomic(tmp_path / "a") as scratch:
        scratch.write_bytes(b"ours")
        put(tmp_path / "a", THEIRS)
    assert contents(tmp_path) == {"original": THEIRS, "a": THEIRS}


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".mp4", ".html"])
def test_a_seal_holds_for_its_writer_until_any_byte_changes(suffix, tmp_path):
    content = encode_image(np.zeros((8, 8, 3), np.uint8), ".jpg" if suffix == ".jpg" else ".png")
    files.write(path := tmp_path / f"a{suffix}", content, "predict")
    files.write(path, content, "predict")
    refused(tmp_path, path.name, files.write, path, content, "check")
    sealed = path.read_bytes()
    flipped = (sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :] for at in range(len(sealed)))
    for edited in (*flipped, sealed + b"\n", sealed[:-1], content):
        path.write_bytes(edited)
        with pytest.raises(VedetteError):
            files.require_replaceable(path, "predict")


@pytest.fixture
def day(drawn, clip, tmp_path):
    (folder := tmp_path / "tuesday").mkdir()
    shutil.copy(drawn / "0000.jpg", folder / "IMG_0001.JPG")
    Image.open(drawn / "0001.jpg").save(folder / "scan.bmp")
    shutil.copy(clip, folder)
    return folder


@pytest.mark.parametrize("name", ["IMG_0001.JPG", "scan.png", "clip.mp4"])
def test_predict_refuses_before_it_writes_anything(name, trained, day, tmp_path):
    put(tmp_path / "monday" / name, THEIRS)
    refused(tmp_path, name, vedette.predict, trained, day, out=tmp_path / "monday")


def test_a_clash_is_status_2_with_the_name(trained, day, tmp_path):
    monday = shutil.copytree(day, tmp_path / "monday")
    assert str(monday / "IMG_0001.JPG") in cli("predict", trained, day, "--out", monday, status=2).stderr
    assert contents(monday) == contents(day)


def test_predict_replaces_its_own_copies_even_in_a_copied_folder(trained, day, tmp_path):
    vedette.predict(trained, day, out=tmp_path / "first")
    out = shutil.copytree(tmp_path / "first", tmp_path / "out", copy_function=shutil.copyfile)
    vedette.predict(trained, day, out=out, conf=1)
    first, second = contents(tmp_path / "first"), contents(out)
    assert set(second) == {"IMG_0001.JPG", "scan.png", "clip.mp4"}
    assert all(first[name] != second[name] for name in second)
    assert np.array_equal(cv2.imread(out / "scan.png"), cv2.imread(day / "scan.bmp"))
    assert np.asarray(Image.open(out / "IMG_0001.JPG")).shape == cv2.imread(day / "IMG_0001.JPG").shape
    assert len(list(read_video(out / "clip.mp4"))) == 25


@pytest.mark.parametrize("name", ["scan.png", "clip/000020.png", "overlays/scan.png", "features/scan.jpg"])
def test_a_corrected_output_is_the_users(name, segmenter, day, tmp_path):
    options = {"out": tmp_path / "out", "features": name.startswith("features")}
    vedette.predict(segmenter, day, **options)
    with Image.open(path := tmp_path / "out" / name) as image:
        image.putpixel((0, 0), 1)
        image.save(path)  # keeps a JPEG's comment
    refused(tmp_path, name, vedette.predict, segmenter, day, **options)


def test_frames_to_label_are_not_predicts_to_replace(trained, clip, tmp_path):
    for folder in ("a", "b"):
        vedette.frames(clip, out=tmp_path / folder)
    refused(tmp_path, "clip-000000.jpg", vedette.predict, trained, tmp_path / "a", out=tmp_path / "b")


def test_check_eval_and_export_replace_only_their_unchanged_files(trained, tiny, drawn, tmp_path):
    run = shutil.copytree(trained, tmp_path / "run")
    for name, verb in {
        "labels.jpg": lambda: vedette.check(tiny, out=run),
        "eval.html": lambda: vedette.eval(trained, tiny, out=run),
    }.items():
        verb()
        verb()
        put(run / name, (run / name).read_bytes() + b"a note")
        refused(run, name, verb)
    for name in ("report.html", "model.float.onnx", "model.onnx"):
        ours = (run / name).read_bytes()
        put(run / name, THEIRS)
        refused(run, name, vedette.export, run, precision="float", data=drawn)
        put(run / name, ours)


def test_a_page_from_before_seals_is_replaced_but_a_page_with_its_seal_removed_is_not(tmp_path):
    head = '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
    head += '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
    put(page := tmp_path / "report.html", f"{head}<title>run · Vedette</title>\n".encode())
    write_page(page, "page.html", title="run")
    put(page, page.read_bytes().rpartition(b"<!--")[0])
    refused(tmp_path, page.name, write_page, page, "page.html", title="run")


def test_train_keeps_a_run_json_of_another_program(tiny, tmp_path):
    put(tmp_path / "run.json", '{"format": "mine"}')
    refused(tmp_path, "run.json", vedette.train, tiny, epochs=1, set=QUICK, out=tmp_path)


def test_weights_are_copied_again_but_never_over_other_files(tmp_path, monkeypatch):
    monkeypatch.setattr("vedette.nets.pretrained.TEACHERS", ())
    copies = vedette.weights(out=tmp_path)
    assert vedette.weights(out=tmp_path) == copies
    Path(copies[0]).unlink()
    put(Path(copies[1]), THEIRS)
    refused(tmp_path, Path(copies[1]).name, vedette.weights, out=tmp_path)


KILLED = """
import os, signal, sys
left = int(sys.argv.pop(1))
def count(event, arguments):
    global left
    if event == "os.rename" and "out" in str(arguments[1]).split(os.sep) and (left := left - 1) < 0:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count)
from vedette.cli.main import main
main()
"""


def killed(files_written, *arguments, cwd):
    """Runs a command with `--out out`, and kills it as it is about to give one more file its name."""
    words = map(str, (files_written, *arguments, "--out", "out"))
    done = subprocess.run([sys.executable, "-c", KILLED, *words], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == -9, done.stderr
    return cwd / "out"


@pytest.mark.parametrize("files_written", [0, 4])
def test_a_killed_conversion_starts_again(files_written, tmp_path):
    data = sets.yolo(tmp_path / "set")
    out = killed(files_written, "convert", data, "--to", "voc", cwd=tmp_path)
    put(out / "notes.txt", THEIRS)
    vedette.convert(data, to="voc", out=out)
    vedette.convert(data, to="voc", out=tmp_path / "whole")
    assert contents(out) == contents(tmp_path / "whole") | {"notes.txt": THEIRS}
    with pytest.raises(VedetteError, match="already holds something"):
        vedette.convert(data, to="voc", out=out)


def test_starting_again_deletes_nothing_that_was_changed_or_lies_behind_a_link(tmp_path):
    with pytest.raises(OSError), files.job(out := tmp_path / "out", "convert", ""):
        files.write(out / "images/a.jpg", THEIRS)
        files.write(out / "a.txt", b"0 0.5 0.5 0.1 0.1")
        raise OSError
    data = sets.yolo(tmp_path / "set")
    (out / "images").rename(tmp_path / "originals")
    (out / "images").symlink_to(tmp_path / "originals")
    refused(tmp_path, "a.jpg", vedette.convert, data, to="yolo", out=out)
    (out / "images").unlink()
    put(out / "a.txt", "corrected")
    refused(tmp_path, "a.txt", vedette.convert, data, to="yolo", out=out)


def test_killed_frames_go_on_and_keep_corrected_labels(trained, clip, tmp_path):
    out = killed(3, "frames", clip, "--every", "0.2s", "--model", trained, cwd=tmp_path)
    put(out / "clip-000000.xml", THEIRS)
    for folder in (out, tmp_path / "whole"):
        vedette.frames(clip, every="0.2s", model=trained, out=folder)
    assert contents(out) == contents(tmp_path / "whole") | {"clip-000000.xml": THEIRS}


def test_a_killed_training_or_comparison_goes_on_with_the_same_command(blobs, tmp_path, monkeypatch):
    options = {"size": 64, "epochs": 1, "set": {"precision": "float"}}
    run = {"model": "p64-unet", "out": tmp_path / "run", **options}
    for name in ("last.safetensors", "model.onnx"):
        dying(monkeypatch, name, vedette.train, blobs, **run)
    with pytest.raises(VedetteError, match="already holds a run"):
        vedette.train(blobs, **run | {"model": "p32-unet"})
    vedette.train(blobs, **run)
    assert len(contents(tmp_path / "run").keys() - {"labels.jpg"}) == 5

    table = {"models": "p64-unet", "out": tmp_path / "table", **options}
    for name in ("comparison.json", "p64-unet/seed-0/last.safetensors", "table.csv"):
        dying(monkeypatch, name, vedette.compare, blobs, **table)
    path = Path(vedette.compare(blobs, **table)["table"])
    assert not list(tmp_path.rglob(".*"))
    put(path, path.read_bytes() + b"my own row")
    refused(tmp_path, "table.csv", vedette.compare, blobs, **table)
