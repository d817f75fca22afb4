"""One bad event or one bad link holds up nothing else."""

import json
import os
import socket
import threading
import time
from contextlib import ExitStack, closing, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import rig
from conftest import needs

from vedette.watching.outputs import mqtt, webhook
from vedette.watching.outputs.worker import Context, Unreachable
from vedette.watching.storage.events import Store


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        name = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["id"]
        status, *wait = self.server.answer(name)
        self.server.received.append((name, status))
        self.send_response(status)
        for seconds in wait:
            self.send_header("Retry-After", seconds)
        self.end_headers()

    def log_message(self, *_):
        pass


def context(store):
    return Context(store, None, None, [], dict, bool, bool, None, None, list, None)


@pytest.fixture
def hook(tmp_path):
    """A server, and a way to open a store with the events a, b and c and its output."""
    with HTTPServer((rig.HOST, 0), Hook) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def opened():
            store = Store(tmp_path / "events.sqlite", ["webhook"])
            return store, webhook.Output(
                webhook.Settings(url=f"http://{rig.HOST}:{server.server_port}/"), context(store)
            )

        store, server.received, server.opened = opened()[0], [], opened
        for name in "abc":
            store.append(
                dict.fromkeys(("id", "type", "camera", "rule", "reason"), name) | {"recorded": time.time()}
            )
        yield server
        server.shutdown()


def turns(output, count):
    for _ in range(count):
        with suppress(Unreachable):
            output.turn()


@pytest.mark.parametrize("status", [400, 409, 413, 403, 500])
def test_an_event_that_is_refused_is_set_aside_and_can_be_sent_again(status, hook):
    hook.answer = lambda name: [status if name == "a" else 204]
    turns(hook.opened()[1], 1 if status in (400, 409, 413) else 10)
    assert hook.received[-2:] == [("b", 204), ("c", 204)]
    store, output = hook.opened()
    for answer, left in ((status, ["a"]), (204, [])):
        hook.answer = lambda _, answer=answer: [answer]
        output.resend()
        output.turn()
        assert hook.received[-1] == ("a", answer) and store.rejected == {"webhook": left}


@pytest.mark.parametrize("status", [401, 404, 500, 503])
def test_a_server_that_refuses_everything_gets_everything_later(status, hook):
    hook.answer, (store, output) = lambda _: [status], hook.opened()
    turns(output, 25)
    hook.answer = lambda _: [204]
    output.turn()
    assert hook.received[-3:] == [(name, 204) for name in "abc"] and not store.rejected["webhook"]


def test_retry_after_is_honoured(hook, monkeypatch):
    hook.answer, output, steady = lambda _: [429, "600"], hook.opened()[1], time.monotonic
    turns(output, 3)
    assert hook.received == [("a", 429)]
    hook.answer = lambda _: [204]
    monkeypatch.setattr("time.monotonic", lambda: steady() + 601)
    output.turn()
    assert len(hook.received) == 4


@needs("mosquitto")
def test_a_link_that_drops_on_our_side_alone_leaves_no_false_offline(tmp_path):
    with ExitStack() as stack:
        port = stack.enter_context(rig.broker(tmp_path)).port
        centre, store = stack.enter_context(rig.Centre(port)), Store(tmp_path / "events.sqlite", ["mqtt"])
        output = stack.enter_context(
            closing(mqtt.Output(mqtt.Settings(host=rig.HOST, port=port), context(store)))
        )
        output.start()
        rig.until(lambda: centre.statuses == ["online"])
        # The broker keeps its end of the old connection, while ours is replaced by one that is closed.
        stack.enter_context((link := output._client.socket()).dup())
        dead, other = socket.socketpair()
        other.close()
        with dead:
            os.dup2(dead.fileno(), link.fileno())
        rig.until(lambda: centre.statuses == ["online", "offline", "online"])
