"""What the page shows and does in each state of a site, which is scripted here."""

import browsing
import pytest
from browsing import ZONE, alarm, at, camera, expect_in_sight, press
from conftest import needs
from playwright.sync_api import expect
from rig import until

pytestmark = needs("chromium")
# Clicks the top Acknowledge, then the same spot after 400 ms and as soon as another alarm is there.
CLICKS = """async () => {
    const first = document.querySelector(".alarm");
    const { x, y } = first.querySelector(".primary").getBoundingClientRect();
    const click = () => document.elementFromPoint(x + 20, y + 10).click();
    click();
    await new Promise((resolve) => setTimeout(resolve, 400));
    click();
    await new Promise((resolve) => new MutationObserver(() => first.isConnected || resolve())
        .observe(first.parentNode, { childList: true }));
    click();
}"""


@pytest.fixture
def site():
    with browsing.ScriptedSite() as site:
        yield site


@pytest.fixture
def visit(browser, site):
    with browsing.pages(browser) as visit:
        yield lambda *screen, **options: visit(site.page, *screen, **options)


def grey(tile):
    return "grayscale" in tile.locator("img").evaluate("image => getComputedStyle(image).filter")


def test_a_repeated_click_acknowledges_one_alarm(site, visit):
    older, newer = site.state["alarms"] = [
        alarm("plate 4", recorded=1),
        alarm("plate 9", recorded=2, position=9),
    ]
    page = visit()
    expect(page.locator(".alarm").first).to_contain_text("position 9")
    expect(page.get_by_role("button", name="Acknowledge").first).to_be_enabled()
    page.evaluate(CLICKS)
    expect(page.get_by_role("button", name="Acknowledge")).to_be_enabled()
    assert site.orders == [(f"/api/alarms/{newer['id']}/acknowledge", None)]

    site.failing.add("alarms")
    press(page, "Acknowledge")
    expect(page.locator("#toast")).to_have_text("Vedette could not do that. Try again.")
    page.route("**/acknowledge", lambda route: route.abort())
    press(page, "Acknowledge")
    expect(page.locator("#toast")).to_have_text("Vedette did not answer. Try again.")
    expect(page.locator(".alarm.new")).to_contain_text(older["reason"])


def test_only_a_fresh_picture_under_a_fresh_state_looks_normal(site, visit):
    page, quay = visit(clock=True), site.state["cameras"][0]
    tile, state = page.locator(".camera"), page.locator(".state")

    def recovers():
        site.failing, site.stalled = set(), set()
        quay.update(camera("quay"))
        expect(state).to_have_text("normal")

    recovers()
    assert not grey(tile)
    for broken, route, shown in (("failing", "frame", "no live picture"), ("stalled", "state", "unknown")):
        getattr(site, broken).add(route)
        asked = len(site.requests(route))
        until(lambda route=route, asked=asked: len(site.requests(route)) > asked)
        page.clock.fast_forward(5500)
        expect(state).to_have_text(shown)
        assert grey(tile)
        recovers()

    quay.update(frames=0, age=None, state="starting")  # a restart, with the camera away
    expect(state).to_have_text("starting")
    assert grey(tile)
    quay.update(frames=7, age=12, state="normal")
    expect(page.locator(".age")).to_contain_text("Picture from")
    expect(state).to_have_text("no live picture")
    site.interval, quay["frames"] = 60, 8  # a camera that is set to one frame a minute
    expect(state).to_have_text("normal")


@pytest.mark.parametrize(
    ("screen", "size"), [("desktop", (1024, 768)), ("small", (900, 900)), ("phone", (720, 1280))]
)
def test_alarms_and_controls_are_always_in_sight(screen, size, site, visit):
    site.size = size
    page = visit(screen)
    expect_in_sight(page.locator(".state"))
    press(page, "Draw")
    expect_in_sight(page.get_by_role("button", name="Apply"))
    page.mouse.click(*at(page, 0.5, 0.5))

    site.state["alarms"] = [alarm(f"plate {number}", recorded=number) for number in range(30)]
    expect(page.locator("#tally")).to_have_text("30 alarms, 30 to acknowledge")
    for name in ("Acknowledge", "Apply"):
        expect_in_sight(page.get_by_role("button", name=name).first)
    press(page, "Show the snapshot")
    expect(page.locator("#evidence h2")).to_have_text("quay · berth: plate 29")
    page.go_back()
    expect(page.locator("#evidence")).to_be_hidden()
    expect_in_sight(page.locator("#dialog circle"))
    page.go_back()
    expect(page.locator("#dialog")).to_be_hidden()
    expect_in_sight(page.locator(".state"))

    page.get_by_role("link", name="Events").click()
    page.locator(".event").last.click()
    for name in ("Play the clip", "False alarm"):
        expect_in_sight(page.get_by_role("button", name=name))
    press(page, "False alarm")
    expect_in_sight(page.get_by_role("button", name="Save for training"))
    press(page, "Close")
    page.locator(".alarm").last.scroll_into_view_if_needed()
    site.state["alarms"] = [*site.state["alarms"], alarm("the newest")]
    expect_in_sight(page.locator(".alarm", has_text="the newest"))


def test_pictures_give_way_to_the_state_on_a_slow_link(site, visit):
    site.state["cameras"] = [camera(f"camera {number}") for number in range(8)]
    site.stalled = {"frame", "media"}
    page = visit(clock=True)
    expect(page.locator(".camera")).to_have_count(8)
    page.clock.pause_at(page.evaluate("Date.now() / 1000 + 1"))
    site.state["alarms"] = [alarm("ship") for _ in range(8)]
    until(lambda: page.clock.run_for(20) or page.locator(".alarm").count() == 8)
    # A browser has six connections to a server, and pictures hold two of them.
    assert page.evaluate("import('./static/transfers.js').then(link => link.linkIsSlow())")
    assert len(site.requests("frame")) + len(site.requests("media")) == 2
    site.stalled = set()
    first, _, third, *_ = until(lambda: len(asked := site.requests("frame")) > 2 and asked)
    assert int(third["side"]) < int(first["side"])


def test_drawing_takes_only_left_clicks_and_zones_that_do_not_cross(site, visit):
    page = visit()
    press(page, "Draw")
    apply = page.get_by_role("button", name="Apply")
    expect(apply).to_be_disabled()
    page.mouse.click(*at(page, 0.5, 0.9), button="right")
    page.mouse.dblclick(*at(page, 0.2, 0.2))
    for corner in ((0.8, 0.2), (0.2, 0.8), (0.8, 0.8)):
        page.mouse.click(*at(page, *corner))
    expect(page.locator("#dialog circle")).to_have_count(4)
    expect(page.locator("#dialog code")).to_have_text("The sides cross. Undo a corner.")
    expect(apply).to_be_disabled()
    press(page, "Undo")
    apply.click()
    expect(page.locator("#dialog")).to_be_hidden()
    ((_, sent),) = site.orders
    assert sent["points"] == [pytest.approx(one, abs=0.01) for one in ([0.2, 0.2], [0.8, 0.2], [0.2, 0.8])]
    page.wait_for_function("() => history.state === null")  # so the next Back is not spent on the dialog


def test_labels_lie_inside_the_picture_and_are_bright(site, visit):
    classes = [f"class {number} with a long name" for number in range(8)] + ["very " * 40 + "long"]
    site.state["cameras"] = [camera("quay", classes=classes)]
    site.detections = [{"label": label, "score": 0.9, "box": [1270, 0, 1280, 9]} for label in classes]
    page = visit("phone")
    expect(page.locator(".label")).to_have_count(len(classes))
    labels = page.evaluate("""() => [...document.querySelectorAll(".label")].map((label) => {
        const [text, frame] = [label.lastChild, label.parentNode].map((one) => one.getBoundingClientRect());
        const canvas = new OffscreenCanvas(1, 1).getContext("2d");
        canvas.fillStyle = label.firstChild.getAttribute("fill");
        canvas.fillRect(0, 0, 1, 1);
        const outside = Math.max(frame.left - text.left, text.right - frame.right);
        return [outside, ...canvas.getImageData(0, 0, 1, 1).data];
    })""")
    for outside, red, green, blue, _ in labels:
        assert outside <= 0 and 0.2126 * red + 0.7152 * green + 0.0722 * blue > 170


def test_faults_refusals_and_a_changed_site(site, visit):
    site.state["cameras"] = [
        camera("quay", state="blind", faults=["moved"]),
        camera("gate", unmeasured=["kayak"]),
        camera("crane", faults=["overloaded"]),
    ]
    site.state |= {"alarms": [alarm("ship")], "rejected": {"webhook": 2}}
    page = visit()
    expect(page.locator(".state")).to_have_text(["blind", "normal", "uncertain"])
    expect(page.locator(".camera").first.locator(".badges :visible")).to_have_text(
        ["blind", "alarm", "moved"]
    )
    expect(page.locator(".unmeasured:visible")).to_have_text("Model not validated on: kayak")
    page.get_by_role("button", name="Accept this view").click()
    expect(page.locator("#dialog")).to_contain_text("zones and lines still lie where they should")
    assert not site.orders
    press(page, "Accept as normal")
    expect(page.locator("#dialog")).to_be_hidden()
    expect(page.locator("#problems")).to_contain_text("webhook refused 2 events")
    press(page, "Send again")
    until(lambda: site.orders == [("/api/view", "camera=quay"), ("/api/rejected/resend", None)])
    press(page, "Dismiss")
    press(page, "Give up")
    until(lambda: site.orders[2:] == [("/api/rejected", None)])

    site.failing.add("state")
    expect(page.locator("#lost")).to_be_visible()
    lane = ZONE | {"name": "lane", "points": [[0, 0], [1, 0], [1, 1]]}
    site.state |= {
        "cameras": [camera(name, rules=[lane]) for name in ("gate", "pier", "lock")],
        "rejected": {},
    }
    site.failing.clear()
    expect(page.locator(".camera h2")).to_have_text(["gate", "pier", "lock"])
    expect(page.locator(".camera svg")).to_have_text(["lane"] * 3)
    expect(page.locator("[name=camera] option")).to_have_text(["All", "gate", "pier", "lock"])
    expect(page.locator("[name=rule] option")).to_contain_text(["lane"])
    expect(page.locator(".banner:visible")).to_have_count(0)
