"""`vedette label`: its folder, its API and its page."""

import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import Queue

import browsing
import pytest
import requests
import rig
import sets
import yard
from browsing import press
from conftest import QUICK, command, needs, snapshot
from playwright.sync_api import expect
from rig import until

import vedette
from vedette import VedetteError
from vedette.data.read import read_dataset
from vedette.media.images import write_image

TOKEN = "sixteen characters or more"
NAME = "<img src=x onerror=alert(1)>"


class Page:
    def __init__(self, address):
        self.address, self.http = address, requests.Session()
        self.http.trust_env = False

    def call(self, method, path, body=None, **query):
        return self.http.request(method, f"{self.address}api/{path}", json=body, params=query, timeout=20)

    def rows(self):
        return self.call("GET", "frames").json()["frames"]

    def frame(self, number):
        return self.call("GET", f"frames/{number}", name=self.rows()[number]["name"]).json()

    def save(self, number, boxes=None, confirmed=True, **changes):
        frame = self.frame(number)
        body = {"boxes": frame["boxes"] if boxes is None else boxes, "version": frame["version"]}
        return self.call(
            "PUT", f"frames/{number}", body | {"confirmed": confirmed} | changes, name=frame["row"]["name"]
        )


@contextmanager
def labelling(data, **options):
    stop, ready = threading.Event(), Queue()
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(vedette.label, data, port=0, on_ready=ready.put, stop=stop, **options)
        until(lambda: not ready.empty() or (call.done() and call.result()), 60)
        try:
            yield Page(ready.get())
        finally:
            stop.set()
        call.result()


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return yard.film(tmp_path_factory.mktemp("yard") / "yard.mp4", 30)


@pytest.fixture
def found(video, tmp_path, monkeypatch):
    """A set that a teacher has labelled."""
    monkeypatch.setattr("vedette.nets.zero_shot.load_teachers", lambda _, queries: [yard.Teacher(queries)])
    vedette.frames(video, find="red ball", out=tmp_path / "found")
    return tmp_path / "found"


def stored(folder, stem):
    return sorted(sets.boxes_of(read_dataset(folder)).get(stem, ()))


def test_a_users_set_is_copied_with_its_splits_and_never_altered(tmp_path):
    sets.yolo(data := tmp_path / "data")
    original, out = read_dataset(data), tmp_path / "out"
    write_image(data / "images/train/zebra.png", yard.picture({}))
    before = snapshot(data)
    with labelling(data, out=out) as page:
        assert sets.splits_of(read_dataset(out)) == sets.splits_of(original)
        assert sets.boxes_of(read_dataset(out)) == sets.boxes_of(original)
        assert [row["name"] for row in page.rows() if row["kind"] != "confirmed"] == ["zebra"]
        name = page.save(0, []).json()["row"]["name"]
    with labelling(data, out=out) as page:
        assert len(page.rows()) == len(original.samples) + 1 and not stored(out, name)
    assert snapshot(data) == before
    for options, cause in (
        ({"out": data / "inside"}, "only ever read"),
        ({"out": tmp_path}, "already holds"),
    ):
        with pytest.raises(VedetteError, match=cause):
            vedette.label(data, **options)


def test_only_confirmed_frames_are_validated_on_and_their_neighbours_are_not_trained_on(found, tmp_path):
    with labelling(found, out=(out := tmp_path / "out")) as page:
        assert {row["kind"] for row in page.rows()} == {"model-labelled"}
        assert all(row["doubt"] is not None for row in page.rows())
        for number in range(6, 26, 4):
            assert page.save(number).ok
        page.save(7, confirmed=False)
    dataset = read_dataset(out)
    assert len(list(out.glob("confirmed/*"))) == 5 and len(list(out.glob("drafts/*"))) == 1
    assert not dataset.problems and not any(sample.model_labelled for sample in dataset.split("val"))
    order = sorted(dataset.samples, key=lambda sample: sample.path)
    trained = {order.index(sample) for sample in dataset.split("train")}
    assert all(trained.isdisjoint(range(at - 2, at + 3)) for at in map(order.index, dataset.split("val")))


def test_a_teachers_labels_do_not_teach_that_a_new_class_is_background(found, tmp_path):
    with labelling(found, out=(out := tmp_path / "out"), classes="blue ball") as page:
        everything = len(page.rows())
        assert page.save(9, [{"label": "blue ball", "box": [1, 1, 30, 30]}]).json()["withheld"]
        assert len(read_dataset(out).samples) == 1 and page.frame(everything - 1)["boxes"]
        assert not page.save(9, []).json()["withheld"]
        assert len(read_dataset(out).samples) == everything and read_dataset(out).classes == ("red ball",)


def test_bad_and_stale_edits_are_refused_and_lose_nothing(video, tmp_path):
    box = {"label": "ball", "box": [10, 10, 50, 50]}
    with labelling(video, out=(out := tmp_path / "out"), classes="ball") as page:
        assert page.save(0, [box]).ok
        before = snapshot(out)
        assert page.save(0, [], version=None).status_code == 409
        assert page.save(0, [box | {"label": "bell"}]).status_code == 400
        assert page.save(0, [box | {"box": [-9, -9, -1, -1]}]).status_code == 400
        assert page.call("GET", "frames/0", name="another").status_code == 404
        assert page.call("POST", "classes", {"name": " "}).status_code == 422
        assert snapshot(out) == before
        with pytest.raises(VedetteError, match="Another `vedette label`"):
            vedette.label(out)


def test_the_page_has_the_control_rooms_access_rules(video, tmp_path):
    with pytest.raises(VedetteError, match="needs a `token`"):
        vedette.label(video, out=tmp_path / "out", host="0.0.0.0")
    with labelling(video, out=tmp_path / "out", token=TOKEN) as page:
        assert page.call("GET", "frames").status_code == page.call("POST", "training").status_code == 401
        page.http.headers["Authorization"] = f"Bearer {TOKEN}"
        assert page.rows()
        page.http.headers["Sec-Fetch-Site"] = "cross-site"
        assert page.call("GET", "frames").status_code == 403


def test_each_of_several_cameras_is_recorded(video, tmp_path, monkeypatch):
    monkeypatch.setattr("vedette.watching.cameras.recording.record", lambda _, __, file: video.copy(file))
    with labelling(["rtsp://a.example", "rtsp://b.example"], out=tmp_path / "out") as page:
        assert {row["name"].rpartition("-")[0] for row in page.rows()} == {"camera", "camera-2"}


def test_the_command_ends_quietly_on_ctrl_c(video, tmp_path):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": tmp_path}
    with subprocess.Popen(command("label", video, "--port", 0), **pipes) as process:
        assert f"http://{rig.HOST}" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert "vedette train yard-labelled" in process.communicate()[0] and process.returncode == 0


def at(page, x, y):
    area = page.locator("#picture svg").bounding_box()
    return area["x"] + x * area["width"] / yard.SIZE[0], area["y"] + y * area["height"] / yard.SIZE[1]


def drag(page, start, end):
    page.mouse.move(*at(page, *start))
    page.mouse.down()
    page.mouse.move(*at(page, *end), steps=3)
    page.mouse.up()


@needs("chromium")
def test_labelling_by_mouse_and_keys(visit, video, tmp_path):
    def expect_stored(*rows):
        expect(page.locator("#saving")).to_have_text("Saved")
        now = stored(out, "yard-000010")
        assert [row[0] for row in now] == [row[0] for row in rows]
        assert [row[1:] for row in now] == [pytest.approx(row[1:], abs=1) for row in rows]

    with labelling(video, out=(out := tmp_path / "out")) as server:
        page = visit(server.address)
        for name in (NAME, "red"):
            page.get_by_label("Name to add").fill(name)
            page.keyboard.press("Enter")
            expect(page.get_by_label("Class")).to_have_value(name)
        press(page, "yard-000010")
        expect(page.locator("#title")).to_have_text("yard-000010")
        drag(page, (60, 30), (90, 60))
        drag(page, (90, 60), (100, 70))  # by its corner
        drag(page, (80, 50), (90, 55))  # by its middle
        page.get_by_label("Class").select_option(NAME)
        drag(page, (230, 120), (270, 160))
        expect_stored((NAME, 230, 120, 270, 160), ("red", 70, 35, 110, 75))
        assert (out / "drafts/yard-000010.xml").is_file()

        page.mouse.click(*at(page, 90, 55))
        for key in ("1", "Shift+ArrowRight", "b", "Delete"):
            page.keyboard.press(key)
        expect_stored((NAME, 80, 35, 120, 75))
        for key in ("Control+z",) * 4 + ("Control+y",):
            page.keyboard.press(key)
        expect_stored((NAME, 230, 120, 270, 160), ("red", 70, 35, 110, 75))

        page.keyboard.press("Enter")
        expect(page.locator("#carried")).to_have_text("2 carried from before")
        page.keyboard.press("Enter")
        until(lambda: len(list(out.glob("confirmed/yard*"))) == 2)
        assert stored(out, "yard-000011")[1][1:] == pytest.approx((76, 35, 116, 75), abs=2)

        expect(page.locator("#title")).to_have_text("yard-000012")
        page.mouse.move(*(spot := at(page, 160, 100)))
        page.mouse.wheel(0, -500)
        until(lambda: at(page, 0, 0)[0] < 260)
        assert at(page, 160, 100) == pytest.approx(spot, abs=2)


@needs("chromium")
def test_an_edit_outlasts_a_lost_connection_and_never_overwrites_another_persons(visit, video, tmp_path):
    with labelling(video, out=(out := tmp_path / "out"), classes="ball") as server:
        page = visit(server.address)
        expect(page.locator("#picture svg")).to_be_visible()
        page.context.set_offline(True)
        drag(page, (20, 20), (60, 60))
        expect(page.locator("#unsaved")).to_contain_text("not saved yet")
        page.context.set_offline(False)
        expect(page.locator("#saving")).to_have_text("Saved")
        server.save(0, [])
        drag(page, (120, 20), (160, 60))
        expect(page.locator("#toast")).to_contain_text("changed elsewhere")
        expect(page.locator("#picture rect")).to_have_count(0)
        press(page, "Undo")
        until(lambda: len(server.frame(0)["boxes"]) == 2)
        assert len(stored(out, "yard-000000")) == 2


@needs("chromium")
def test_labelling_by_touch_on_a_phone(visit, video, tmp_path):
    with labelling(video, out=tmp_path / "out", classes="ball", token=TOKEN) as server:
        page = visit(server.address, "phone")
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.locator("#picture svg")).to_be_visible()
        screen = page.context.new_cdp_session(page)

        def touch(*places):
            for kind, points in zip(("touchStart", "touchMove", "touchEnd"), (*places, []), strict=True):
                fingers = [{"x": x, "y": y, "id": n} for n, (x, y) in enumerate(points)]
                screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})

        touch([at(page, 40, 40)], [at(page, 120, 120)])
        expect(page.locator("#saving")).to_have_text("Saved")
        width = page.locator("#picture svg").bounding_box()["width"]
        touch([at(page, 180, 90), at(page, 220, 90)], [at(page, 160, 90), at(page, 240, 90)])
        until(lambda: page.locator("#picture svg").bounding_box()["width"] > 1.8 * width)
        expect(page.locator("#picture rect")).to_have_count(1)
        for name in ("Confirm and go on", "Undo", "Train"):
            browsing.expect_in_sight(page.get_by_role("button", name=name))


@needs("chromium")
def test_the_button_trains_and_its_model_labels_the_rest_most_doubtful_first(visit, found, tmp_path):
    with labelling(found, out=(out := tmp_path / "out"), set=QUICK) as server:
        for number in range(6, 26, 4):
            server.save(number)
        page, before = visit(server.address), sets.boxes_of(read_dataset(out))
        page.get_by_label("minutes").fill("0.01")
        press(page, "Train")
        expect(page.locator("progress")).to_be_visible()
        assert server.call("POST", "training", {"minutes": 1}).status_code == 409
        expect(page.locator("#result")).to_contain_text("confirmed frame", timeout=300_000)
        rows = {row["name"]: row for row in server.rows()}
        assert {row["kind"] for row in rows.values()} == {"confirmed", "suggested"}
        expect(page.locator("#frames button").first).to_contain_text("suggested")
        listed = [rows[name] for name in page.locator("#frames span").all_text_contents()]
        doubts = [-1 if row["kind"] == "confirmed" else row["doubt"] for row in listed]
        assert doubts == sorted(doubts, reverse=True)
    assert (tmp_path / "runs/out/model.onnx").is_file() and sets.boxes_of(read_dataset(out)) == before
