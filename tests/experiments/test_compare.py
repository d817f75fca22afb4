import csv
import shutil
import statistics
from dataclasses import replace

import pytest
from conftest import snapshot

import vedette
from vedette import VedetteError
from vedette.cli import show
from vedette.experiments import compare
from vedette.experiments.compare import Comparison
from vedette.nets.weights import read_tensors
from vedette.training.recipes import RECIPES, Row


def test_it_goes_on_where_it_stopped_and_reports_the_spread(blobs, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    options, real = {"size": 64, "epochs": 2}, compare.export_and_report

    def stop_at_the_second(run, *arguments):
        if "p32" in str(run.folder):
            raise KeyboardInterrupt
        return real(run, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(compare, "export_and_report", stop_at_the_second)
        vedette.compare(blobs, models="p16-unet, p32-unet", **options)
    folder = tmp_path / "runs/blobs-compared"
    assert "p16-unet" in (folder / "table.csv").read_text("utf-8-sig")
    first = snapshot(folder / "p16-unet")
    result = vedette.compare(blobs, models=["p16-unet", "p32-unet"], **options)
    assert snapshot(folder / "p16-unet") == first
    assert [(row["name"], row["epochs"], row["pretrained"]) for row in result["rows"]] == [
        ("p16-unet", 2, False),
        ("p32-unet", 2, False),
    ]
    assert result["rows"][0]["parameters"] > result["rows"][1]["parameters"] > 0
    assert (folder / "report.html").read_text().count("image/svg+xml") == 3

    (row,) = vedette.compare(blobs, models="p32-unet", seeds=2, **options)["rows"]
    scores = [vedette.eval(run, blobs)["f1"] for run in row["runs"]]
    assert row["scores"]["f1"] == pytest.approx(
        {"mean": statistics.mean(scores), "spread": statistics.stdev(scores)}, abs=1e-3
    )
    (line,) = csv.DictReader((folder / "table.csv").read_text("utf-8-sig").splitlines())
    assert float(line["f1_spread"]) == row["scores"]["f1"]["spread"]

    shutil.rmtree(folder / "p32-unet/seed-0")  # another seed's model is timed in its place
    with monkeypatch.context() as patch:
        patch.setattr(compare, "time_interleaved", lambda jobs: dict.fromkeys(jobs, 123.0))
        assert vedette.compare(blobs, models="p32-unet", seeds=2, **options)["rows"][0]["milliseconds"] == 123

    shutil.rmtree(folder / "p32-unet")  # the ledger alone is enough
    show.comparison(vedette.compare(blobs, models="p32-unet", seeds=2, **options))
    assert "±" in capsys.readouterr().out and not (folder / "p32-unet").exists()
    with pytest.raises(VedetteError, match="epochs=2, not 3"):
        vedette.compare(blobs, models="p32-unet", size=64, epochs=3, out=folder)


def planned(data, models, recipe, **asked):
    comparison = Comparison(data, models, recipe, asked)
    shape = comparison._shape()
    return {row.name: comparison._settings(row, 0, shape) for row in comparison._rows}


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_papers_rows_start_alike_and_end_with_a_pretrained_scout(recipe, blobs):
    *rows, scout = planned(blobs, [], recipe, epochs=3, size=64).values()
    assert all(row | {"box_loss": None} == rows[0] | {"box_loss": None} for row in rows)
    assert not rows[0]["pretrained"] and rows[0]["optimiser"] == RECIPES[recipe].settings["optimiser"]
    assert scout["pretrained"] and "optimiser" not in scout and (scout["epochs"], scout["size"]) == (3, 64)
    assert len({row.place(0) for row in RECIPES[recipe].rows}) == len(rows) + 1


def test_starting_weights_are_used_only_if_every_row_has_them(tiny):
    def starts(*models):
        return [row["pretrained"] for row in planned(tiny, models, None).values()]

    assert starts("a-yolov5s", "a-yolov5s-se") == [True, True]
    assert starts("a-yolov5s", "yolov5s", "scout-n") == [False, False, True]


def test_a_distilled_row_learns_from_its_own_seed_and_robustness_is_scored(blobs, tmp_path, monkeypatch):
    rows = Row("small, taught", "p64-unet", teacher="large"), Row("large", "p32-unet")
    monkeypatch.setitem(RECIPES, "craters", replace(RECIPES["craters"], rows=rows))
    result = vedette.compare(
        blobs, recipe="craters", size=64, epochs=1, set={"batch": 32}, out=tmp_path / "c"
    )
    student = result["rows"][0]
    assert (
        read_tensors(tmp_path / "c/small-taught/seed-0/model.safetensors")[1].trained_on["teacher"]["network"]
        == "p32-unet"
    )
    scored = vedette.eval(student["runs"][0], blobs, robustness=True)["robustness"]
    assert {name: one["f1"]["mean"] for name, one in student["robustness"].items()} == pytest.approx(
        {name: one["f1"] for name, one in scored.items() if name != "unaltered"}
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "--models"),
        ({"models": "scout-n,unet"}, "no score fits both"),
        ({"models": "scout-m"}, "scout-n"),
        ({"recipe": "ship"}, "ships"),
        ({"models": "scout-n", "seeds": 0}, "--seeds"),
        ({"models": "scout-n", "out": "."}, "already holds something else"),
    ],
)
def test_a_mistake_writes_nothing(options, cause, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.txt").touch()
    with pytest.raises(VedetteError, match=cause):
        vedette.compare(tiny, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
