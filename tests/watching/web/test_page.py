"""The control-room page on a real watcher, and who may use it."""

import csv
import io
import json
import threading
import unicodedata
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import rig
import sets
from browsing import at, press
from conftest import needs
from playwright.sync_api import expect
from rig import until

import vedette
from vedette.data.read import read_dataset

NAME = '=码头 <img src=x onerror="document.title=1">/../&'
RULES = {"buoy": {"present": "buoy", "latch": True}, "traffic": {"crossing": [[0.5, 0], [0.5, 1]]}}
TOKEN = "码头的口令 à l'entrée du port"


@pytest.fixture
def watch(trained, passage, tmp_path):
    """The file has ended, and the latched alarm waits."""
    with rig.Watch(
        rig.write_site(tmp_path, trained, {NAME: {"source": passage, "rules": RULES}}), "--stay"
    ) as watch:
        until(lambda: [event["clip"] for event in watch.get("api/events").json()] == [True, True])
        yield watch


def drag(page, start, end):
    page.mouse.move(*at(page, *start))
    page.mouse.down()
    page.mouse.move(*at(page, *end), steps=3)
    page.mouse.up()


@needs("chromium")
def test_an_operators_shift(visit, watch, tmp_path):
    page, asked = visit("about:blank"), []
    page.on("request", lambda request: asked.append(request.url))
    page.add_init_script(
        "const start = OscillatorNode.prototype.start;"
        "OscillatorNode.prototype.start = function () { window.rang = true; start.call(this); }"
    )
    page.goto(watch.page)
    expect(page.locator(".state")).to_have_text("abnormal")
    expect(page.locator(".camera h2")).to_have_text(NAME)
    expect(page.locator(".camera svg")).to_contain_text("traffic: forward →")
    expect(page.locator(".camera rect")).to_have_count(1)
    page.click("h1")
    until(lambda: page.evaluate("window.rang"))
    until(lambda: page.locator(".alarm img").evaluate("image => image.naturalWidth") == 160)
    press(page, "Show the snapshot")
    expect(page.locator("#evidence svg")).to_contain_text("buoy")
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Sign out")).to_be_hidden()
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator(".alarm")).to_have_count(0)
    assert until(lambda: watch.seen(type="end"))[0]["reason"] == "acknowledged"

    page.get_by_role("button", name="Capture a miss").click()
    page.get_by_role("button", name="Delete all").click()
    page.get_by_label("Class").select_option("sailboat")
    drag(page, (0.5, 0.5), (0.25, 0.25))
    drag(page, (0.5, 0.5), (0.75, 0.75))  # by its corner
    page.get_by_role("button", name="Save for training").click()
    expect(page.locator("#dialog")).to_be_hidden()

    page.get_by_role("link", name="Events").click()
    expect(page.locator(".count")).to_contain_text(["1buoy", "1ship, forward"])
    page.select_option("[name=rule]", "buoy")
    expect(page.locator(".event")).to_have_count(1)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    (row,) = csv.DictReader(io.StringIO(download.value.path().read_text(encoding="utf-8-sig")))
    assert (row["camera"], row["rule"], row["time"]) == (f"'{NAME}", "buoy", "2.5")
    page.click(".event")
    page.get_by_role("button", name="Play the clip").click()
    until(lambda: page.locator("video").evaluate("video => video.currentTime > 0"))
    page.get_by_role("button", name="False alarm").click()
    expect(page.get_by_role("button", name="Delete box")).to_be_disabled()
    page.mouse.click(*at(page, 100 / 512, 240 / 288))
    page.get_by_role("button", name="Delete box").click()
    page.get_by_role("button", name="Save for training").click()
    expect(page.locator(".event")).to_contain_text("reviewed")
    page.get_by_role("link", name="Reviewed").click()
    expect(page.locator("#gallery img")).to_have_count(2)

    (missed,), (kept,) = sorted(sets.boxes_of(read_dataset(tmp_path / "site-data/reviewed")).values())
    assert (missed[0], kept[0]) == ("sailboat", "ship") and missed[1:] == pytest.approx(
        (128, 72, 384, 216), abs=2
    )
    assert all(url.startswith((watch.page, "data:")) for url in asked) and page.title() == "Vedette"
    watch.stop()
    expect(page.locator("#lost")).to_be_visible()
    expect(page.locator(".state")).to_have_text("unknown")


@needs("chromium")
def test_a_zone_drawn_on_a_phone_lasts_until_the_site_file_changes_it(visit, watch, tmp_path):
    page = visit(watch.page, "phone")
    site, written = tmp_path / "site.yaml", (tmp_path / "site.yaml").read_text()
    for view in ("#events", "#reviewed", "#live"):
        page.goto(watch.page + view)
        expect(page.locator(".alarm")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_role("button", name="Draw").tap()
    expect(page.get_by_role("button", name="Apply")).to_be_disabled()
    for corner in ((0.5, 0.5), (0.99, 0.5), (0.99, 0.99)):
        page.touchscreen.tap(*at(page, *corner))
    page.get_by_role("button", name="Apply").tap()
    expect(page.locator(".camera polygon")).to_have_count(2)
    drawn = watch.get("api/state").json()["cameras"][0]["rules"][0]["points"]
    assert drawn == [pytest.approx(corner, abs=0.01) for corner in ([0.5, 0.5], [1, 0.5], [1, 1])]
    watch.stop()
    assert site.read_text() == written and [event["rule"] for event in vedette.watch(site)] == ["traffic"]
    site.write_text(written.replace("latch: true", "zone: [[0, 0], [0.4, 1], [0, 1]]"))
    assert vedette.watch(site)[0]["rule"] == "buoy"


@needs("chromium")
def test_another_site_in_the_same_browser_cannot_drive_or_read_it(visit, watch, tmp_path):
    alarm = watch.events[0]["id"]
    (tmp_path / "other").mkdir()
    (tmp_path / "other/index.html").write_text(
        f'<img src="{watch.page}api/media/{alarm}.jpg"><iframe src="{watch.page}"></iframe>'
    )
    with HTTPServer((rig.HOST, 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "other")) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page = visit(f"http://{rig.HOST}:{other.server_port}/")
        page.evaluate(
            "url => fetch(url, {method: 'POST', mode: 'no-cors'}).catch(() => {})",
            f"{watch.page}api/alarms/{alarm}/acknowledge",
        )
        assert page.locator("img").evaluate("image => image.naturalWidth") == 0
        assert page.frames[1].locator("#live").count() == 0
        page.close()
        other.shutdown()
    assert watch.get("api/state").json()["alarms"][0]["acknowledged"] is None


def test_bad_requests_are_refused_and_change_nothing(watch, tmp_path):
    alarm, box = watch.events[0]["id"], {"label": "ship", "box": [1, 1, 9, 9]}
    bow_tie = [[0, 0], [1, 0], [0, 1], [1, 1]]
    for method, path, options, status in [
        ("GET", "api/state", {"headers": {"Host": "rebound.example"}}, 403),
        ("POST", f"api/alarms/{alarm}/acknowledge", {"headers": {"Origin": "http://other.example"}}, 403),
        ("POST", "api/alarms/none/acknowledge", {}, 404),
        ("GET", "api/media/..%2Fevents.jpg", {}, 404),
        ("GET", "api/media/holiday.jpg", {}, 422),
        ("GET", "api/frame?camera=none", {}, 404),
        ("GET", f"api/events?before={10**30}", {}, 400),
        ("PUT", f"api/reviews/{alarm}", {"json": {"boxes": [box | {"label": "shop"}]}}, 400),
        ("PUT", f"api/reviews/{alarm}", {"json": {"boxes": [box | {"box": [-9, -9, -1, -1]}]}}, 400),
        (
            "PUT",
            f"api/reviews/{alarm}",
            {
                "data": json.dumps({"boxes": [box | {"box": [float("nan")] * 4}]}),
                "headers": {"Content-Type": "application/json"},
            },
            422,
        ),
        ("PUT", f"api/reviews/{alarm}", {"data": bytes(1_000_001)}, 413),
        ("PUT", "api/shapes", {"json": {"camera": NAME, "rule": "traffic", "points": [[0, 0], [2, 2]]}}, 400),
        ("PUT", "api/shapes", {"json": {"camera": NAME, "rule": "buoy", "points": bow_tie}}, 400),
        ("GET", "api/frame", {"params": {"camera": NAME, "side": 10**6}}, 422),
    ]:
        assert watch.http.request(method, watch.page + path, **options).status_code == status, path
    assert not watch.get("api/reviews").json() and not (tmp_path / "site-data/shapes.json").exists()
    assert watch.get("api/events", camera="' OR 1 --").json() == []


@needs("chromium")
def test_with_a_token_nothing_shows_until_it_is_given_or_after_signing_out(visit, trained, passage, tmp_path):
    cameras = {"a": {"source": passage, "rules": RULES, "fps": 2}}
    site = rig.write_site(tmp_path, trained, cameras, web={"port": 0, "token": TOKEN})
    with rig.Watch(site, "--stay") as watch:

        def status(path="api/state", token=None, **options):
            headers = {"Authorization": b"Bearer " + token} if token else {}
            return watch.http.get(watch.page + path, headers=headers, **options).status_code

        assert {status(path) for path in ("api/state", "api/reviews.zip", "health", "metrics")} == {401}
        page = visit(watch.page)
        page.get_by_label("Show what I type").check()
        expect(page.get_by_label("Token")).to_have_attribute("type", "text")
        for token, shown, text in (
            ("错误", "#login .error", "That is not the token."),
            (TOKEN, ".camera h2", "a"),
        ):
            page.get_by_label("Token").fill(token)
            press(page, "Sign in")
            expect(page.locator(shown)).to_have_text(text)
        assert status("metrics", TOKEN.encode()) == 200
        assert status("metrics", unicodedata.normalize("NFD", TOKEN).encode()) == 200

        snapshot = f"api/media/{until(lambda: watch.events)[0]['id']}.jpg"
        fetch = "path => fetch(path).then(async answer => (await answer.blob(), answer.status))"
        until(lambda: page.evaluate(fetch, snapshot) == 200)
        cookies = {one["name"]: one["value"] for one in page.context.cookies()}
        assert status(cookies=cookies) == 200
        with page.expect_navigation():
            press(page, "Sign out")
        expect(page.get_by_label("Token")).to_be_visible()
        expect(page.locator(".camera")).to_have_count(0)
        assert page.evaluate(fetch, snapshot) == status(cookies=cookies) == 401

        guesses = [status("health", b"%d" % number) for number in range(21)]
        assert (guesses[0], guesses[-1]) == (401, 429)
