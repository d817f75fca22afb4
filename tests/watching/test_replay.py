"""`replay`: rules on recordings, against a truth."""

import json

import pytest
import rig
from conftest import cli, snapshot
from yard import found

import vedette
from vedette import VedetteError
from vedette.watching.replay.recording import Seen, run_rules
from vedette.watching.replay.scoring import score, sweep
from vedette.watching.replay.truth import Incident, read_truth
from vedette.watching.rules.crossing import Crossing
from vedette.watching.rules.present import Present

RULES = {"buoy": {"present": "buoy", "clear_after": 1}, "line": {"crossing": [[0.5, 0], [0.5, 1]]}}
PARSED = {"quay": {"buoy": Present(**RULES["buoy"]), "line": Crossing(**RULES["line"])}}


def test_replay_raises_what_watch_does_and_touches_no_output_or_store(trained, passage, tmp_path):
    command = {"on": ["touch", "lit"], "off": ["touch", "lit"]}
    site = rig.write_site(
        tmp_path, trained, {"quay": {"source": passage, "rules": RULES}}, outputs={"command": command}
    )
    before, rules = snapshot(tmp_path), vedette.replay(site)["cameras"]["quay"]["rules"]
    assert snapshot(tmp_path) == before
    watched = sorted(
        (one["rule"], one["reason"], one["time"]) for one in vedette.watch(site) if one["type"] == "start"
    )
    assert watched == [
        (one["rule"], one["reason"], round(one["time"], 3)) for row in rules.values() for one in row["events"]
    ]
    assert len(watched) == 3


def test_a_truth_gives_counts_rates_and_a_picture_of_each_mistake(trained, passage, tmp_path):
    site = rig.write_site(tmp_path, trained, {"quay": {"source": "rtsp://camera.example", "rules": RULES}})
    (truth := tmp_path / "truth.csv").write_text(
        "rule,start,end,direction\nbuoy,2,4,\nbuoy,11,12,\nline,6,,forward\n"
    )
    options = "--truth", truth, "--video", f"quay={passage}", "--out", tmp_path / "out"
    camera = json.loads(cli("replay", site, *options, "--json").stdout)["cameras"]["quay"]
    counts = {
        name: [row[key] for key in ("caught", "missed", "false")] for name, row in camera["rules"].items()
    }
    assert counts == {"buoy": [1, 1, 1], "line": [1, 0, 0]}
    assert camera["rules"]["buoy"]["false_per_hour"] == pytest.approx(3600 / 12.5, rel=0.01)
    assert (tmp_path / "out/replay.html").read_text().count("data:image/jpeg") == len(camera["mistakes"]) == 2
    truth.write_text(
        "rule,time,false_alarm\nbuoy,1799000000,\nbuoy,1800000002.5,False\nbuoy,1800000006.5,True\n"
    )
    history = vedette.replay(
        site, truth=truth, video={"quay": passage}, began="2027-01-15 08:00Z", out=tmp_path
    )
    assert [history["cameras"]["quay"]["rules"]["buoy"][key] for key in ("caught", "missed", "false")] == [
        1,
        0,
        1,
    ]
    with pytest.raises(VedetteError, match="--video quay="):
        vedette.replay(site)


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ("rule,start,end\nbuoy,75.5,80\n", "utf-8"),
        ("Rule;Start;End\r\n\r\nBUOY;1:15,5;0:01:20\r\n;;\r\n", "utf-8-sig"),
        ('camera\trule\ttime\tlasted\n"quay"\tbuoy\t75.5\t4.5', "utf-16"),
        (
            "rule,type,time,lasted,false_alarm\nbuoy,start,75.5,4.5,False\nbuoy,end,80,4.5,False\n"
            "buoy,start,90,1,True\nblind,start,95,,False\n",
            "utf-8-sig",
        ),
    ],
)
def test_a_truth_is_read_as_spreadsheets_and_the_page_save_it(content, encoding, tmp_path):
    (file := tmp_path / "truth.csv").write_bytes(content.encode(encoding))
    assert read_truth(file, PARSED) == [Incident("quay", "buoy", 75.5, 80)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "line 1: Its first line names"),
        ("start\n5", "line 2: it needs a rule"),
        ("rule,start\nbouy,5", "Did you mean 'buoy'"),
        ("rule,start\nbuoy,5,5", "more cells"),
        ("rule,start\nbuoy,soon", "not a time"),
        ("rule,start,end\nbuoy,9,5", "ends before"),
        ("rule,start,direction\nline,5,up", "Unknown direction"),
        ("rule,start\nbuoy,1800000000", "--began"),
        pytest.param("rule,start\n" + "buoy,1\n" * 20_001, "limit is 20,000", id="too long"),
    ],
)
def test_a_faulty_truth_is_refused_with_its_line(content, cause, tmp_path):
    (file := tmp_path / "truth.csv").write_text(content)
    with pytest.raises(VedetteError, match=cause):
        read_truth(file, PARSED)


def recording(real, false):
    """Twenty stretches of ten seconds. Each has a real object for 3 s, and later a false one for 1 s."""

    def scene(time):
        score = real(time) if time % 10 < 3 else false if 6 <= time % 10 < 7 else None
        return found([[10, 10, 50, 50, score, 0]] if score else [])

    truth = [Incident("a", "r", start, start + 3) for start in range(0, 200, 10)]
    return [Seen(n, n / 4, (100, 100), scene(n / 4), None) for n in range(800)], truth


def test_a_sweep_finds_better_settings_and_scores_them_on_later_video():
    rule, (seen, truth) = Present(present="a", clear_after=1), recording(lambda _: 0.9, 0.9)
    best = sweep(rule, seen, truth, 0.5)
    assert best["better"] and best["settings"] == {"conf": 0.5, "after": 2, "clear_after": 1}
    assert (best["held_out"]["f1"], best["held_out"]["caught"], best["held_out_as_it_is"]["f1"] < 0.7) == (
        1,
        8,
        True,
    )


def test_settings_that_miss_more_of_the_later_video_are_not_recommended():
    seen, truth = recording(lambda time: 0.9 if time < 150 else 0.56, 0.55)
    best = sweep(Present(present="a", after=0.1, clear_after=1), seen, truth, 0.5)
    assert best["settings"]["conf"] == 0.6 and best["held_out"]["missed"] == 5 and not best["better"]


def test_an_alarm_that_never_ends_catches_one_incident():
    seen, truth = recording(lambda _: 0.9, None)
    rule = Present(present="a", clear_after=60)
    assert len(score(rule, truth, run_rules(seen, {"r": rule}, 0.5)).caught) == 1
