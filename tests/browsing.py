"""A real browser for the page's tests, and a scripted site that shows it any state at once."""

import json
import mimetypes
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import rig
from playwright.sync_api import expect, sync_playwright

from vedette.core.letterbox import fitted
from vedette.media.images import data_url, encode_image

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
]
SCREENS = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "small": {"viewport": {"width": 1100, "height": 750}},
    "phone": {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True},
}
ZONE = {"name": "berth", "kind": "present", "points": [], "directions": ["in", "out"], "drawn": False}
# Whether the whole element is in the window, with nothing over its middle.
_IN_SIGHT = """node => {
    const { left, top, right, bottom } = node.getBoundingClientRect();
    const found = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
    return left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight && node.contains(found);
}"""


@contextmanager
def chromium():
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=rig.program("chromium"), args=QUIET)


@contextmanager
def pages(browser):
    """Yields a function that opens a page. All are closed afterwards, and none may have had an error."""
    errors = []

    def opened(address, screen="desktop", clock=False):
        page = browser.new_context(**SCREENS[screen]).new_page()
        page.on("pageerror", lambda error: errors.append(error))
        if clock:
            page.clock.install()
        page.goto(address)
        return page

    yield opened
    for context in browser.contexts:
        context.close()
    assert not errors


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def expect_in_sight(locator):
    rig.until(lambda: locator.evaluate(_IN_SIGHT))


def at(page, x, y):
    """Where a point of the dialog's picture, in fractions, is on the screen."""
    area = page.locator("#dialog svg").bounding_box()
    return area["x"] + x * area["width"], area["y"] + y * area["height"]


def camera(name, **changes):
    usual = {"state": "normal", "frames": 1, "classes": ["ship"], "rules": [ZONE], "age": 0.1}
    return {"name": name, **usual, "faults": [], "unmeasured": []} | changes


def alarm(reason, **changes):
    usual = {
        "camera": "quay",
        "rule": "berth",
        "kind": "present",
        "cleared": True,
        "seq": 0,
        "acknowledged": None,
    }
    return {
        "id": str(uuid.uuid4()),
        "reason": reason,
        "recorded": time.time(),
        **usual,
        "position": None,
    } | changes


@cache
def _jpeg(size):
    return encode_image(np.full((size[1], size[0], 3), (40, 110, 170), np.uint8))


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, address = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.command != "GET":
            site.orders.append((address.path, address.query or json.loads(body or "null")))
        route = address.path.removeprefix("/api/").split("/")[0]
        site.asked.append((route, query := dict(parse_qsl(address.query))))
        rig.until(lambda: route not in site.stalled, 600)
        content = b"Bad Gateway" if route in site.failing else site.answer(address.path, query)
        kind = mimetypes.guess_type(address.path)[0] or "text/html"
        with suppress(ConnectionError):  # the page has given up waiting
            self.send_response(502 if route in site.failing else 200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(content if isinstance(content, bytes) else json.dumps(content).encode())

    do_POST = do_PUT = do_DELETE = do_GET

    def log_message(self, *_):
        pass


class ScriptedSite(ThreadingHTTPServer):
    """Serves the real page over a `state` that the test sets. Routes such as "frame" can fail or stall."""

    request_queue_size = 50

    def __init__(self):
        super().__init__((rig.HOST, 0), _Handler)
        self.page = f"http://{rig.HOST}:{self.server_port}/"
        self.state = {"name": "Port", "cameras": [camera("quay")], "alarms": []}
        self.state |= {"problems": [], "rejected": {}, "seq": 0}
        self.size, self.detections, self.interval = (1280, 720), [], 0
        self.failing, self.stalled, self.asked, self.orders = set(), set(), [], []

    def picture(self, side):
        return _jpeg(fitted(self.size, (side, side)))

    def answer(self, path, query):
        scene = {"size": self.size, "detections": self.detections, "snapshot": True}
        match path.split("/")[1:]:
            case ["api", "state"]:
                for one in self.state["cameras"]:
                    one["frames"] += one["age"] is not None and one["age"] < 1
                return self.state
            case ["api", "frame"]:
                image = data_url("jpeg", self.picture(int(query.get("side", 960))))
                return scene | {"image": image, "interval": self.interval}
            case ["api", "alarms", name, "acknowledge"]:
                self.state["alarms"] = [one for one in self.state["alarms"] if one["id"] != name]
            case ["api", "events"]:
                before = int(query.get("before", 2**31))
                return [one | scene for one in self.state["alarms"] if one["seq"] < before]
            case ["api", "events", name]:
                return next(one | scene for one in self.state["alarms"] if one["id"] == name)
            case ["api", "reviews", _, "draft"]:
                return {"boxes": self.detections, "version": None, "classes": ["ship"]}
            case ["api", "media", *_]:
                return self.picture(int(query.get("side", max(self.size))))
            case ["api", *_]:
                return []
            case [*_, name]:
                homes = (files(package) / "static" for package in ("vedette.watching.web", "vedette.web"))
                return next(
                    file for home in homes if (file := home / (name or "index.html")).is_file()
                ).read_bytes()

    def requests(self, route):
        return [query for name, query in self.asked if name == route]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stalled.clear()
        self.shutdown()
        self.server_close()
