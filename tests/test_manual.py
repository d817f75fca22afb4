"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import subprocess
from pathlib import Path

import moon
import numpy as np
import pytest
from affine import Affine
from click.testing import CliRunner
from conftest import ROOT

from vedette.cli.main import commands
from vedette.experiments import latency_pruning
from vedette.experiments.results import Results
from vedette.nets.variants import variant
from vedette.reports.comparison import summarise
from vedette.reports.tables import comparison_tables
from vedette.simulator import scenes
from vedette.training.recipes import RECIPES

PAGES = {page: page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]}
SHORTER = {
    r"(train .*)--minutes \d+": r"\1--epochs 1 --set precision=float --set val_images=4",
    r"--epochs 30": "--epochs 1 --size 64",
    r"(shrink .*)--minutes \d+": r"\1--minutes 0.01 --max-loss 100",
}


def follow(title):
    section = next(
        part for part in PAGES[ROOT / "docs/walkthroughs.md"].split("\n## ") if part.startswith(title)
    )
    printed = ""
    for kind, block in re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL):
        if kind == "yaml":
            Path(block.split()[1]).write_text(block)
            continue
        for line in block.splitlines():
            for pattern, quick in SHORTER.items():
                line = re.sub(pattern, quick, line)
            if (words := shlex.split(line))[0] != "vedette":
                subprocess.run(words, check=True)
                continue
            done = CliRunner().invoke(commands, words[1:], catch_exceptions=False)
            assert done.exit_code == 0, done.output
            printed += done.stdout
    return printed


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)  # `watch` would keep SIGTERM from pytest
    monkeypatch.setattr("vedette.watching.watcher.never_found", lambda *_: [])  # one epoch finds nothing


def test_the_engineers_walkthrough():
    scenes.draw_clip(Path("face.mp4"), 2, 0)
    scenes.draw_set(Path("face"), 30)
    assert "plates/model.onnx" in follow("A mine") and Path("mine-data/events.sqlite").is_file()


def test_the_port_operators_walkthrough(tiny, clip):
    Path("boats").symlink_to(tiny)
    Path("quay.mp4").symlink_to(clip)
    follow("A port")
    assert Path("annotated/quay.mp4").is_file() and Path("port-data/events.sqlite").is_file()


def test_the_scientists_walkthrough():
    circles = np.random.default_rng(0).uniform((0, 0, 15), (700, 400, 45), (12, 3))
    moon.write("moon.tif", moon.shaded((700, 400), circles), moon.DEGREES, Affine.scale(0.0033, -0.0033))
    follow("A planetary")
    assert Path("second/craters.diam").is_file()


def test_the_researchers_walkthrough(blobs, monkeypatch):
    Path("masks").symlink_to(blobs)
    monkeypatch.setattr(latency_pruning, "_ROUNDS", 2)
    monkeypatch.setattr("vedette.exporting.precision._ATTEMPTS", 1)
    printed = follow("A researcher")
    assert "ds-p4-unet" in printed and "x as fast" in printed


def test_every_command_and_option_is_in_the_manual_and_every_option_there_is_real():
    manual = "".join(PAGES.values())
    for name, command in commands.commands.items():
        options = {
            word for one in command.params for word in (*one.opts, *one.secondary_opts) if word[0] == "-"
        }
        assert f"`{name}`" in PAGES[ROOT / "docs/reference.md"] and all(word in manual for word in options)
        for line in re.findall(rf"^ *vedette {name} ([^#\n]*)", manual, re.MULTILINE):
            assert set(re.findall(r"--[a-z-]+", line)) <= options, line


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_papers_table_has_every_row_as_it_was_recorded(recipe):
    runs, task = Results(ROOT / "benchmarks/tables" / recipe).runs, variant(RECIPES[recipe].model).task
    rows = [
        summarise(row.name, task, [runs[at] for seed in range(9) if (at := row.place(seed)) in runs])
        for row in RECIPES[recipe].rows
    ]
    header, *lines = comparison_tables({"task": task, "rows": rows})["Accuracy, size and speed"]
    table = PAGES[ROOT / f"docs/papers/{recipe}.md"].split("\n| Row ")[1].split("\n\n")[0]
    names, _, *printed = (re.split(r" *\| *", line.strip("| ")) for line in f"Row {table}".splitlines())
    shared = [name for name in names if name in header]
    assert len(shared) > 5
    for recorded, shown in zip(lines, printed, strict=True):
        assert [shown[names.index(name)] for name in shared] == [recorded[header.index(n)] for n in shared]


def test_every_link_leads_somewhere():
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", text):
            headings = re.findall(
                r"^#+ (.*)", PAGES[(page.parent / file).resolve() if file else page], re.MULTILINE
            )
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert not anchor or anchor in anchors, (page.name, file, anchor)
