import json
from functools import cache
from itertools import islice

import harbour
import numpy as np
import overlays
import pytest
from conftest import SHARED, needs_shared
from overlays import DEPARTURES, FAULTS, HARMLESS, KNOCKS, caption, lamp, lit, noisy, turned, veil

from vedette.core.letterbox import resize
from vedette.media.video import read_video
from vedette.simulator import paint, scenes
from vedette.utils.files import alone_in
from vedette.watching.cameras.tamper import TamperDetector


@cache
def quay():
    """A drawn view with edges in every direction and at several scales."""
    random = np.random.default_rng(0)
    ground = sum(resize(random.normal(0, 14, (108 // n, 192 // n)), (192, 108)) for n in (2, 5, 12))
    return (0.5 * overlays.hull(108, 192, 1) + 80 + ground[..., None]).clip(0, 255).astype(np.uint8)


class Camera:
    def __init__(self, least_detail=2, frozen_after=15, fixed_view=True, **options):
        self.detector, self.clock = (
            TamperDetector(least_detail, frozen_after, fixed_view=fixed_view, **options),
            0,
        )

    def show(self, seconds, change=lambda image, time: image, rate=2, noise=2):
        times = np.arange(round(seconds * rate)) / rate
        verdicts = [self.detector.check(noisy(change(quay(), t), noise), self.clock + t) for t in times]
        self.clock += seconds
        return verdicts


def settled(**options):
    camera = Camera(**options)
    assert set(camera.show(4)) == {None}
    return camera


def dusty(image, time):
    return veil(image)


def knocked(image, time):
    return turned(image, 0.08)


@pytest.mark.parametrize("name", FAULTS | KNOCKS)
def test_a_fault_shows_from_its_first_picture_to_its_last(name):
    camera, (seconds, change) = settled(), (FAULTS | KNOCKS)[name]
    verdicts = camera.show(seconds, change)[-6 if " over " in name else 0 :]
    assert set(verdicts) <= ({"moved"} if name in KNOCKS else {"black", "covered", "dark", "veiled"})
    assert set(camera.show(1)) == {None}


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_change_is_no_fault(name):
    camera = settled()
    assert set(camera.show(*HARMLESS[name]) + camera.show(2)) == {None}


@pytest.mark.parametrize(
    ("reason", "change"), [("veiled", dusty), ("moved", knocked), ("dark", lambda image, t: lit(image, 0.14))]
)
def test_a_fault_is_never_learned_but_can_be_accepted(reason, change):
    camera = settled()
    assert set(camera.show(7200, change, rate=1 / 30)) == {reason}
    camera.detector.accept_view()
    assert set(camera.show(4, change)) == {None}


@pytest.mark.parametrize("level", [0, 22])
@pytest.mark.parametrize("height", [None, 0.14, 0.5, 0.87])
def test_a_camera_that_starts_black_is_caught(level, height):
    def black(image, time):
        return caption(lit(image, 0, level), height, time) if height else lamp(lit(image, 0, level))

    assert set(Camera().show(3, black)) == {"black"}


def test_only_a_picture_without_noise_freezes():
    assert Camera().show(20, noise=0) == [None] * 30 + ["frozen"] * 10
    assert set(settled().show(20) + settled().show(30, rate=1)) == {None}


def test_limits_of_zero_turn_their_tests_off():
    camera = settled(least_detail=0, frozen_after=0)
    assert set(camera.show(20, lambda image, t: image * 0, noise=0) + camera.show(2, dusty)) == {None}
    assert set(camera.show(2, knocked)) == {"moved"}


def test_only_a_fixed_view_can_be_moved():
    assert set(settled(fixed_view=False).show(3, knocked) + settled(moving=True).show(3, knocked)) == {None}


def asphalt(image, time):
    return veil(image, 0.9, (110, 110, 110))


@pytest.mark.parametrize("name", DEPARTURES)
def test_a_ship_that_leaves_a_plain_view_is_no_fault(name):
    camera, (seconds, change) = Camera(), DEPARTURES[name]
    assert set(camera.show(4, lambda image, t: overlays.moored(asphalt(image, t)))) == {None}
    assert set(camera.show(seconds, lambda image, t: change(asphalt(image, t), t))) == {None}


@pytest.mark.parametrize(("reason", "change"), [("veiled", dusty), ("moved", knocked)])
def test_captions_that_stay_as_they_were_hide_no_fault(reason, change):
    camera = Camera()
    assert set(camera.show(4, overlays.captioned)) == {None}
    assert set(camera.show(2, lambda image, t: overlays.captioned(change(image, t), t))) == {reason}


def test_a_lorry_behind_a_veil_does_not_end_the_fault():
    def lorry(image, time):
        return veil(np.hstack([image[:, :96], asphalt(image, time)[:, 96:]]))

    camera = Camera(fixed_view=False)
    assert set(camera.show(4, asphalt)) == {None}
    assert all(camera.show(2, lambda image, t: veil(asphalt(image, t))) + camera.show(4, lorry))
    assert set(camera.show(1, asphalt)) == {None}


def test_a_plain_view_that_noise_swamps_has_not_moved():
    camera = Camera(least_detail=0.5)
    assert set(camera.show(4, asphalt, noise=1) + camera.show(4, asphalt, noise=14)) == {None}
    assert set(camera.show(2, asphalt, noise=1)) == {None}
    assert set(camera.show(2, lambda image, t: asphalt(image[::-1, ::-1], t), noise=1)) == {"moved"}


def test_a_change_of_size_is_no_fault():
    camera = settled()
    assert set(camera.show(2, lambda image, t: resize(image, (640, 480)))) == {None}


@pytest.mark.parametrize("moving", [False, True])
def test_a_patrolling_robot_is_blind_only_in_thick_dust(moving):
    random, detector = np.random.default_rng(1), TamperDetector(2, 15, moving=moving)
    look = paint.Look.random(random)
    for shot in islice(scenes._patrol(32, random), 0, None, 8):
        assert detector.check(image := paint.paint(look, shot)[0], shot.time) is None
    assert detector.check(veil(image), 32) == "veiled"


@pytest.mark.parametrize("rate", [2, 6])
def test_a_rolling_sea_and_objects_that_come_and_go_are_no_fault(rate):
    def sea(image, time):
        there = time < 3 or time > 7
        return harbour.staged(
            time, ship=(200 + 40 * max(time - 8, 0)) if there else None, buoy=400 * there or None
        )

    assert set(Camera().show(11, sea, rate, noise=0)) == {None}


@pytest.mark.parametrize("seen", [0, 2], ids=["while stopped", "before the stop"])
@pytest.mark.parametrize(
    ("reason", "change"),
    [("veiled", dusty), ("moved", knocked), ("moved", KNOCKS["another scene"][1])],
)
def test_a_restart_does_not_adopt_a_bad_view(reason, change, seen, tmp_path):
    settled(file=tmp_path / "view.json").show(seen, change)
    for _ in range(2):
        camera = Camera(file=tmp_path / "view.json")
        assert set(camera.show(3, change)) == {reason}
    assert set(camera.show(1)) == {None}


def test_an_accepted_view_outlasts_a_restart(tmp_path):
    camera = settled(file=tmp_path / "view.json")
    camera.show(1, knocked)
    camera.detector.accept_view()
    camera.show(0.5, knocked)
    assert set(Camera(file=tmp_path / "view.json").show(3, knocked)) == {None}


@pytest.mark.parametrize("light", [overlays.night, overlays.infrared, lambda image: lit(image, 0.17)])
def test_a_restart_at_night_is_no_fault(light, tmp_path):
    settled(file=tmp_path / "view.json")
    assert set(Camera(file=tmp_path / "view.json").show(4, lambda image, t: light(image))) == {None}


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:500],
        lambda text: "[]",
        lambda text: text.replace('"edges": "', '"edges": "AAAA'),
        lambda text: json.dumps(json.loads(text) | {"format": 2}),
        lambda text: text.replace('"light": ', '"light": 1e9, "level": '),
    ],
)
def test_a_damaged_file_is_reported_and_replaced(damage, tmp_path, capsys):
    settled(file=(file := tmp_path / "view.json"))
    file.write_text(damage(file.read_text()))
    with alone_in(tmp_path, ""):  # as a watcher holds its storage
        settled(file=file)
    assert capsys.readouterr().err.count("view.json") == 1
    assert set(Camera(file=file).show(1, knocked)) == {"moved"}


def test_a_file_that_cannot_be_written_is_reported_once_and_tried_again(tmp_path, capsys):
    (tmp_path / "views").touch()
    camera = settled(file=(file := tmp_path / "views/view.json"))
    camera.show(15)
    assert capsys.readouterr().err.count("cannot be written") == 1
    (tmp_path / "views").unlink()
    camera.show(11)
    assert file.exists()


def test_a_file_that_is_not_ours_is_kept_and_stops_nothing(tmp_path, capsys):
    (file := tmp_path / "view.json").write_text("notes")
    assert set(settled(file=file).show(1, knocked)) == {"moved"}
    assert file.read_text() == "notes" and capsys.readouterr().err.count("cannot be written") == 1


def test_a_flickering_fault_seldom_writes(tmp_path, monkeypatch):
    camera, writes = settled(file=tmp_path / "view.json"), []
    monkeypatch.setattr("vedette.utils.files.write", lambda *arguments: writes.append(arguments))
    camera.show(60, lambda image, t: veil(image) if t % 1 else image)
    assert 0 < len(writes) <= 13


@needs_shared
@pytest.mark.parametrize("name", ["videos/car-detection", "tracks/tud-stadtmitte"])
def test_a_real_camera_is_faulty_only_under_an_overlay(name):
    detector = TamperDetector(2, 15, fixed_view=True)
    for frame in islice(read_video(SHARED / f"data/{name}.mp4"), 0, None, 3):
        assert detector.check(image := frame.picture.fit((320, 320)), frame.time) is None
    assert detector.check(noisy(veil(image)), frame.time + 0.2) in ("veiled", "covered")
    assert detector.check(turned(image, 0.1), frame.time + 0.4) == "moved"
