"""The control-room page in a real browser, and who may use it."""

import csv
import io
import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import rig
import sets
from conftest import needs
from playwright.sync_api import expect, sync_playwright
from rig import until

import vedette
from vedette.data.read import read_dataset

NAME = '=码头 <img src=x onerror="document.title=1">/../&'
RULES = {"buoy": {"present": "buoy", "latch": True}, "traffic": {"crossing": [[0.5, 0], [0.5, 1]]}}
TOKEN = "a-token-of-some-length"
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=rig.program("chromium"), args=QUIET)


@pytest.fixture
def watch(trained, passage, tmp_path):
    """The file has ended, and the latched alarm waits."""
    with rig.Watch(
        rig.write_site(tmp_path, trained, {NAME: {"source": passage, "rules": RULES}}), "--stay"
    ) as watch:
        until(lambda: [event["clip"] for event in watch.get("api/events").json()] == [True, True])
        yield watch


def at(page, x, y):
    area = page.locator("#dialog svg").bounding_box()
    return area["x"] + x * area["width"], area["y"] + y * area["height"]


def drag(page, start, end):
    page.mouse.move(*at(page, *start))
    page.mouse.down()
    page.mouse.move(*at(page, *end), steps=3)
    page.mouse.up()


@needs("chromium")
def test_an_operators_shift(browser, watch, tmp_path):
    page, asked, errors = browser.new_page(), [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("pageerror", errors.append)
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
    assert (
        all(url.startswith((watch.page, "data:")) for url in asked)
        and not errors
        and page.title() == "Vedette"
    )
    watch.stop()
    expect(page.locator("#lost")).to_be_visible()
    expect(page.locator(".state")).to_have_text("unknown")


@needs("chromium")
def test_a_zone_drawn_on_a_phone_lasts_until_the_site_file_changes_it(browser, watch, tmp_path):
    page = browser.new_context(
        viewport={"width": 360, "height": 740}, has_touch=True, is_mobile=True
    ).new_page()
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
def test_another_site_in_the_same_browser_cannot_drive_or_read_it(browser, watch, tmp_path):
    alarm = watch.events[0]["id"]
    (tmp_path / "other").mkdir()
    (tmp_path / "other/index.html").write_text(
        f'<img src="{watch.page}api/media/{alarm}.jpg"><iframe src="{watch.page}"></iframe>'
    )
    with HTTPServer((rig.HOST, 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "other")) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page = browser.new_page()
        page.goto(f"http://{rig.HOST}:{other.server_port}/")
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
    ]:
        assert watch.http.request(method, watch.page + path, **options).status_code == status, path
    assert not watch.get("api/reviews").json() and not (tmp_path / "site-data/shapes.json").exists()
    assert watch.get("api/events", camera="' OR 1 --").json() == []


@needs("chromium")
def test_with_a_token_nothing_shows_until_it_is_given(browser, trained, clip, tmp_path):
    site = rig.write_site(tmp_path, trained, {"a": {"source": clip}}, web={"port": 0, "token": TOKEN})
    with rig.Watch(site, "--stay") as watch:
        assert {
            watch.get(path).status_code for path in ("api/state", "api/reviews.zip", "health", "metrics")
        } == {401}
        page = browser.new_page()
        page.goto(watch.page)
        for token, shown in (("wrong", "#login .error"), (TOKEN, ".camera")):
            page.get_by_label("Token").fill(token)
            page.get_by_role("button", name="Sign in").click()
            expect(page.locator(shown)).not_to_be_empty()
        assert watch.http.get(f"{watch.page}metrics", headers={"Authorization": f"Bearer {TOKEN}"}).ok
        guesses = [
            watch.http.get(f"{watch.page}health", headers={"Authorization": f"Bearer {n}"}) for n in range(21)
        ]
        assert (guesses[0].status_code, guesses[-1].status_code) == (401, 429)
