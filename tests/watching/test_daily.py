"""Daily running: schedules, arming, edits, `--check`, operators, the report and the page in Chinese."""

import json
import re
import time
from datetime import datetime
from importlib.resources import files
from unittest.mock import Mock

import browsing
import harbour
import pytest
import rig
from browsing import press
from conftest import cli, needs
from playwright.sync_api import expect
from rig import until

from vedette.media.video import read_video
from vedette.watching.alarms.arming import Arming, Order
from vedette.watching.cameras.health import State
from vedette.watching.config.schedule import Period
from vedette.watching.config.site import Site

BUOY = {"buoy": {"present": "buoy", "after": 0.2}}
TOKENS = {"Li Na": "sixteen characters or more", "Ada": "another one of that length"}


def buoy_film(path, scale=1):
    pictures = (
        harbour.staged(n / 5, ship=None, buoy=100).repeat(scale, 0).repeat(scale, 1) for n in range(10)
    )
    return rig.encode(path, pictures, 5)


@pytest.fixture(scope="module")
def camera(tmp_path_factory):
    """The addresses of a live camera that always shows a buoy: its substream, and one of twice the size."""
    folder = tmp_path_factory.mktemp("camera")
    with (
        rig.rtsp_server(folder) as server,
        rig.Camera(server.port, "sub", buoy_film(folder / "sub.mp4")) as sub,
        rig.Camera(server.port, "main", buoy_film(folder / "main.mp4", 2)) as main,
    ):
        yield sub.address, main.address


def arming(tmp_path, schedule=None):
    rules = {"r": {"present": "a", "schedule": schedule}, "other": {"present": "a"}}
    site = Site(timezone="Europe/Berlin", cameras={"a": {"source": "", "rules": rules}})
    return Arming(tmp_path / "arming.json", site, Mock())


@pytest.mark.parametrize(
    ("schedule", "armed", "off"),
    [
        (
            "Mon-Fri 18:00 - 07:00",
            ["01-08T17:00", "01-09T05:59"],
            ["01-08T16:59", "01-09T06:00", "01-11T05:00"],
        ),
        (["sat, sunday", "12:00-13:00"], ["01-08T23:00", "01-10T22:59", "01-12T11:30"], ["01-10T23:00"]),
        ("fri-mon 00:00-24:00", ["01-11T22:59"], ["01-11T23:00"]),
        ("sun 22:00-06:00", ["01-11T04:59"], ["01-10T04:59"]),
        # The night on which summer time begins is an hour shorter, and that on which it ends an hour longer.
        ("22:00-06:00", ["03-27T21:00", "03-28T03:59", "10-31T04:59"], ["03-28T04:00", "10-31T05:00"]),
    ],
)
def test_a_schedule_goes_by_the_sites_clock(schedule, armed, off, tmp_path, monkeypatch):
    rules = arming(tmp_path, schedule)
    for moment in armed + off:
        monkeypatch.setattr(time, "time", datetime.fromisoformat(f"2027-{moment}Z").timestamp)
        assert rules.status("a", "r")["armed"] == (moment in armed), moment
        assert rules.status("a", "r", scheduled=False)["armed"]


@pytest.mark.parametrize(
    "text", ["", "m", "weekdays", "25:00-26:00", "18:00", "mon 8-17", "mon-", "mon-tue-wed"]
)
def test_a_schedule_that_could_be_misread_is_refused(text):
    with pytest.raises(ValueError, match="mon-fri 18:00-07:00"):
        Period.parse(text)


def test_orders_outlast_a_restart_and_a_snooze_ends_even_if_the_clock_steps_back(tmp_path, monkeypatch):
    arming(tmp_path).obey(Order(action="disarm", camera="a", rule="other"), "Ada")
    arming(tmp_path).obey(Order(action="snooze", rule="r", duration="1h"), "Ada")
    rules, wall, steady = arming(tmp_path), time.time(), time.monotonic()
    assert [rules.status("a", name)["why"] for name in ("r", "other")] == ["snooze", "disarm"]
    monkeypatch.setattr(time, "time", lambda: wall - 10**6)
    monkeypatch.setattr(time, "monotonic", lambda: steady + 3601)
    assert rules.status("a", "r")["armed"] and arming(tmp_path).status("a", "r")["armed"]
    (tmp_path / "arming.json").write_text("{")
    assert arming(tmp_path).status("a", "other")["armed"]


@needs("mediamtx", "chromium")
def test_operators_disarm_and_acknowledge_by_name_in_chinese_too(trained, camera, tmp_path):
    cameras, web = {"Live": {"source": camera[0], "rules": BUOY}}, {"port": 0, "operators": TOKENS}
    with (
        rig.Watch(rig.write_site(tmp_path, trained, cameras, web=web)) as watch,
        browsing.chromium() as browser,
    ):
        assert watch.get("api/state").status_code == 401
        watch.http.headers["Authorization"] = f"Bearer {TOKENS['Ada']}"
        page, errors = browser.new_context(locale="zh-CN").new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(watch.page)
        page.get_by_label("口令").fill(TOKENS["Li Na"])
        page.keyboard.press("Enter")
        page.get_by_role("button", name="确认").click()
        expect(page.locator(".camera h2")).to_have_text("Live")
        press(page, "规则")
        press(page, "撤防")
        expect(page.locator(".state")).to_have_text("已撤防")
        expect(page.locator(".off")).to_have_text("buoy: 由 Li Na 撤防")
        assert watch.seen(type="end")[0]["reason"] == "disarmed" and watch.states() == {"Live": "disarmed"}

        for order, status in (({"rule": "bouy"}, 400), ({"duration": None}, 422), ({}, 200)):
            body = {"action": "snooze", "duration": "1s"} | order
            assert watch.http.post(f"{watch.page}api/arming", json=body).status_code == status
        until(lambda: len(watch.seen(type="start", rule="buoy")) == 2)
        report = watch.get("api/report").json()
        assert [(one["operator"], one["action"]) for one in report["actions"]] == [
            ("Ada", "snooze"),
            ("Li Na", "disarm"),
            ("Li Na", "acknowledge"),
        ]
        assert (report["alarms"][0]["alarms"], report["alarms"][0]["unacknowledged"]) == (2, 1)
        assert "Li Na" in watch.get("api/events.csv").text
        page.get_by_role("link", name="报表").click()
        expect(page.locator("#summary")).to_contain_text("Li Na确认报警Livebuoy")
        assert not errors


def test_every_text_of_the_control_room_has_its_chinese():
    sources = [
        file
        for home in ("vedette.web", "vedette.watching.web")
        for file in (files(home) / "static").iterdir()
    ]
    texts = {file.name: file.read_text(encoding="utf-8") for file in sources}
    known = set(re.findall(r'^  "(.*)": "', texts["chinese.js"], re.MULTILINE))
    used = {*State, *(text.strip() for text in re.findall(r">([^<>]*[a-z][^<>]*)<", texts["index.html"]))}
    for text in re.findall(r"\bt`([^`]*)`", "".join(texts.values())):
        parts = re.split(r"\$\{[^}]*\}", text)
        used.add(parts[0] + "".join(f"{{{n}}}{part}" for n, part in enumerate(parts[1:])))
    assert used - known == {"Vedette"} and len(used) > 150


@needs("mediamtx")
def test_an_edit_is_taken_up_without_dropping_other_cameras_or_open_alarms(trained, camera, tmp_path):
    def frames():
        return {one["name"]: one["frames"] for one in watch.get("api/state").json()["cameras"]}

    cameras = {name: {"source": camera[0], "rules": BUOY} for name in ("same", "edited", "gone")}
    with rig.Watch(site := rig.write_site(tmp_path, trained, cameras)) as watch:
        until(lambda: len(watch.seen(rule="buoy")) == 3)
        site.write_text("cameras: [")
        until(lambda: "not taken up" in watch.get("health").text)
        before, cameras["edited"]["fps"], cameras["new"] = frames(), 4, cameras.pop("gone")
        rig.write_site(
            tmp_path, trained, cameras, outputs={"command": {"on": ["touch", "lit"], "off": ["true"]}}
        )
        now = until(lambda: "new" in (counts := frames()) and counts)
        assert now["same"] > before["same"] > now["edited"]
        until(lambda: watch.seen(camera="new", rule="buoy") and (tmp_path / "lit").exists())
        until(lambda: watch.get("health").ok)
        assert [event["camera"] for event in watch.seen(type="end", rule="buoy")] == ["gone"]
        assert len(watch.seen(type="start", rule="buoy")) == 4


@needs("mediamtx")
def test_clips_are_copied_from_the_main_stream(trained, camera, tmp_path):
    settings = {
        "source": camera[0],
        "main_stream": camera[1],
        "rules": {"buoy": {"present": "buoy", "after": 3}},
    }
    with rig.Watch(
        rig.write_site(tmp_path, trained, {"a": settings}, storage={"before": 0.5, "after": 1})
    ) as watch:
        (event,) = until(lambda: watch.seen(rule="buoy"))
        until((clip := tmp_path / f"site-data/media/{event['id']}.mp4").exists)
    frames = list(read_video(clip))
    assert event["size"] == [512, 288] and frames[0].picture.size == (1024, 576) and 1 < frames[-1].time < 3


@needs("mediamtx", "mosquitto")
def test_check_tries_each_camera_and_output_and_stores_nothing(trained, camera, tmp_path):
    away = f"rtsp://viewer:s3cret@{rig.HOST}:{rig.free_port()}/a"
    with rig.broker(tmp_path) as broker, rig.Plc() as plc:
        outputs = {
            "mqtt": {"host": rig.HOST, "port": broker.port},
            "modbus": {"host": rig.HOST, "port": plc.port, "coil": 1},
            "command": {"on": ["./missing.sh"], "off": ["true"]},
            "webhooks": {"centre": f"http://{rig.HOST}:{rig.free_port()}/s3cret"},
        }
        site = rig.write_site(
            tmp_path, trained, {"a": {"source": camera[0]}, "b": {"source": away}}, outputs=outputs
        )
        done = cli("watch", site, "--check", "--json", status=2)
    rows = {row["name"]: row for row in json.loads(done.stdout)}
    assert [name for name, row in rows.items() if row["ok"]] == ["a", "mqtt", "modbus"] and len(rows) == 6
    assert "1 buoy" in rows["a"]["detail"] and "refuses the connection" in rows["b"]["detail"]
    assert "s3cret" not in done.stdout + done.stderr and not (tmp_path / "site-data").exists()
