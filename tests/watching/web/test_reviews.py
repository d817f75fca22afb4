"""The history and its reviews, on a real watcher."""

import csv
import io
import shutil
import zipfile

import browsing
import numpy as np
import pytest
import rig
from browsing import at, press
from conftest import needs
from playwright.sync_api import expect
from rig import until

from vedette.core.masks import IGNORED
from vedette.data.read import read_dataset

RULES = {"buoy": {"present": "buoy", "after": 0.2, "clear_after": 0.5}}
BUOY = (100 / 512, 240 / 288)


@pytest.fixture(scope="module")
def watched(trained, passage, tmp_path_factory):
    """The storage of a camera named `old` that has had two alarms."""
    folder = tmp_path_factory.mktemp("watched")
    with rig.Watch(rig.write_site(folder, trained, {"old": {"source": passage, "rules": RULES}})) as watch:
        watch.process.wait(120)
    return folder / "site-data"


@pytest.fixture
def watch(watched, trained, clip, tmp_path):
    """The camera has been renamed since."""
    shutil.copytree(watched, tmp_path / "site-data")
    with rig.Watch(rig.write_site(tmp_path, trained, {"new": {"source": clip}}), "--stay") as watch:
        yield watch


def table(watch, **query):
    return list(csv.DictReader(io.StringIO(watch.get("api/events.csv", **query).content.decode("utf-8-sig"))))


def edit(page, name):
    page.locator(".event").first.click()
    press(page, name)
    expect(page.get_by_role("button", name="Save for training")).to_be_visible()


def delete_the_buoy(page):
    page.mouse.click(*at(page, *BUOY))
    page.keyboard.press("Delete")


@needs("chromium")
def test_two_operators_never_overwrite_each_other_and_nothing_is_gone_for_good(visit, watch):
    first, second, third = (visit(f"{watch.page}#events") for _ in range(3))
    edit(first, "Correct the boxes")
    edit(third, "Correct the boxes")
    expect(second.locator(".event")).to_have_count(2)
    delete_the_buoy(first)
    first.keyboard.press("Escape")
    press(first, "Go back")
    expect(first.locator("#dialog rect")).to_have_count(1)
    press(first, "Save for training")
    expect(first.locator(".event").first).to_contain_text("reviewed")

    edit(second, "Edit the review")
    expect(second.locator("#dialog rect")).to_have_count(1)
    press(third, "Save for training")
    expect(third.locator("#dialog")).to_contain_text("Someone else has changed")
    expect(third.locator("#dialog rect")).to_have_count(1)
    (review,) = watch.get("api/reviews").json()
    assert [box["label"] for box in review["boxes"]] == ["ship"]

    press(second, "Discard review")
    until(lambda: not watch.get("api/reviews").json())
    first.get_by_role("link", name="Reviewed").click()
    first.get_by_title("Restore").click()
    expect(first.get_by_title("Edit the review")).to_contain_text("old")
    expect(first.locator("#gallery rect")).to_have_count(1)
    until(lambda: first.locator("#gallery img").evaluate("image => image.naturalWidth") == 320)
    assert watch.get("api/reviews").json() == [review]


@needs("chromium")
def test_a_false_alarm_is_marked_and_its_unchanged_boxes_are_not_stored(visit, watch):
    page = visit(f"{watch.page}#events")
    edit(page, "False alarm")
    press(page, "Save for training")
    expect(page.locator(".event .tag")).to_have_text(["false"])
    assert [row["false_alarm"] for row in table(watch, type="start")] == ["True", "False"]
    assert not watch.get("api/reviews").json()
    page.locator(".event").first.click()
    press(page, "It was real")
    expect(page.locator(".event .tag")).to_have_count(0)


@needs("chromium")
def test_filters_are_followed_or_say_why_not_and_outlast_a_reload(visit, watch):
    page = visit(f"{watch.page}#events")
    page.select_option("[name=camera]", "old")
    page.select_option("[name=type]", "end")
    expect(page.locator(".count")).to_contain_text(
        ["ends", "ends"][: len(watch.get("api/counts", type="end").json())]
    )
    page.reload()
    expect(page.locator(".event small")).to_contain_text(["ended", "ended"])
    expect(page.locator("[name=camera]")).to_have_value("old")

    page.fill("[name=since]", "2999-01-01")
    expect(page.locator("#no-events")).to_have_text("No events match.")
    assert "since=" in (link := page.locator("#csv").get_attribute("href")) and "zone=" in link
    page.fill("[name=since]", "")
    page.fill("[name=until-time]", "10:00")
    expect(page.locator("#no-events")).to_contain_text("Complete the date or time under To")
    assert page.locator("#csv").get_attribute("href") is None
    page.fill("[name=until]", "2999-01-01")
    expect(page.locator(".event")).to_have_count(2)
    page.route("**/api/events?*", lambda route: route.abort())
    page.select_option("[name=camera]", "new")
    expect(page.locator("#no-events")).to_contain_text("did not answer")
    expect(page.locator(".event, .count")).to_have_count(0)

    assert table(watch, zone="Asia/Shanghai")[0]["recorded"].endswith("+08:00")
    assert watch.get("api/events.csv", zone="../x").status_code == 422


@needs("chromium")
def test_a_clip_plays_once_it_is_ready_and_a_new_event_moves_nothing(visit, watch):
    page, ready = visit(f"{watch.page}#events"), False

    def recording(route):
        route.fulfill(json=route.fetch().json() | {"clip": ready, "age": 1})

    page.route("**/api/events/*", recording)
    page.locator(".event").first.click()
    press(page, "Play the clip")
    expect(page.locator("#dialog")).to_contain_text("Waiting for the clip")
    ready = True
    until(lambda: page.locator("video").evaluate("video => video.currentTime > 0"))

    with browsing.ScriptedSite() as site:
        site.state["alarms"] = [browsing.alarm("first", seq=1)]
        page = visit(f"{site.page}#events")
        (row := page.locator(".event", has_text="first")).focus()
        place = row.bounding_box()
        site.state |= {"alarms": [browsing.alarm("second", seq=2), *site.state["alarms"]], "seq": 2}
        expect(page.locator("#newer")).to_be_enabled()
        expect(row).to_be_focused()
        assert row.bounding_box() == place
        press(page, "Show new events")
        expect(page.locator(".event")).to_contain_text(["second", "first"])


def test_each_model_gets_its_own_set_and_a_segmenters_has_masks(trained, segmenter, clip, tmp_path):
    cameras = {"quay": {"source": clip}, "ground": {"source": clip, "model": segmenter}}
    with rig.Watch(rig.write_site(tmp_path, trained, cameras), "--stay") as watch:
        until(lambda: set(watch.states().values()) == {"finished"})
        for camera in watch.get("api/state").json()["cameras"]:
            name = watch.http.post(f"{watch.page}api/captures", params={"camera": camera["name"]}).json()[
                "id"
            ]
            body = {
                "boxes": [{"label": camera["classes"][0], "box": [10, 10, 50, 50]}],
                "camera": camera["name"],
            }
            assert watch.http.put(f"{watch.page}api/reviews/{name}", json=body).ok
        zipfile.ZipFile(io.BytesIO(watch.get("api/reviews.zip").content)).extractall(tmp_path / "all")
        alone = zipfile.ZipFile(io.BytesIO(watch.get("api/reviews.zip", model="trained").content))
    assert {name.split("/")[0] for name in alone.namelist()} == {"reviewed-trained"}
    assert read_dataset(tmp_path / "all/reviewed-trained").counts() == {"ship": 1}
    mask = read_dataset(tmp_path / "all/reviewed-segmenter", "segment").samples[0].mask.read()
    assert 1 in mask and set(np.unique(mask[10:50, 10:50])) <= {1, IGNORED}
    assert np.count_nonzero(mask) == 40 * 40
