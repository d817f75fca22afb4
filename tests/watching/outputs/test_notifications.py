"""Mail through Apprise, filtered webhooks and Home Assistant, against real servers on loopback."""

import email
import email.policy
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import paho.mqtt.client as paho
import pytest
import rig
from aiosmtpd.controller import Controller
from conftest import needs
from rig import until

from vedette import VedetteError
from vedette.watching.config.site_file import SiteFile

RULES = {"buoy": {"present": "buoy", "clear_after": 1}, "line": {"crossing": [[0.5, 0], [0.5, 1]]}}


class Mailbox(list):
    async def handle_DATA(self, _server, _session, envelope):
        self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


def test_mail_waits_out_an_outage_and_a_restart_and_comes_as_one_message(trained, passage, tmp_path):
    port, name = rig.free_port(), "码头\nBcc: x <b>"
    outputs = {"notify": {"mail": f"mailto://{rig.HOST}:{port}?from=box@site.example&to=guard@site.example"}}
    with rig.Watch(
        rig.write_site(tmp_path, trained, {name: {"source": passage, "rules": RULES}}, outputs=outputs)
    ) as watch:
        watch.process.wait(60)
    assert "notify.mail" in "".join(watch.log)
    (server := Controller(mailbox := Mailbox(), rig.HOST, port)).start()
    try:
        with rig.Watch(
            rig.write_site(tmp_path, trained, {name: {"source": passage}}, outputs=outputs), "--stay"
        ):
            (message,) = until(lambda: mailbox)
    finally:
        server.stop()
    assert message["Subject"] == "Vedette: 码头 Bcc: x <b>, buoy (+1)" and "Bcc" not in message
    text = message.get_body().get_content()
    assert text.count("buoy:") == 2 and "forward" not in text
    assert not [
        part
        for part in message.walk()
        if part.get_content_type() == "text/html" and "<b>" in part.get_content()
    ]
    assert [part.get_content()[:2] for part in message.iter_attachments()] == [b"\xff\xd8"]


def test_each_webhook_gets_only_its_events(trained, passage, tmp_path):
    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received.append((self.path, event["camera"], event["rule"]))
            self.send_response(204)
            self.end_headers()

    with HTTPServer((rig.HOST, 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address, received = f"http://{rig.HOST}:{server.server_port}", []
        hooks = {
            "counts": {"url": f"{address}/counts", "kinds": "crossing"},
            "b": {"url": f"{address}/b", "cameras": "b", "rules": "buoy"},
        }
        cameras = {name: {"source": passage, "rules": RULES, "fps": 5} for name in "ab"}
        with rig.Watch(rig.write_site(tmp_path, trained, cameras, outputs={"webhooks": hooks})) as watch:
            watch.process.wait(60)
        server.shutdown()
    assert sorted(received) == [("/b", "b", "buoy")] * 4 + [("/counts", name, "line") for name in "ab"]


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        ({"webhooks": {"w": {"url": "http://a.example", "cameras": "qay"}}}, "Did you mean 'quay'"),
        ({"webhooks": {"w": {"url": "http://a.example", "kinds": "alarm"}}}, "Unknown kind"),
        ({"notify": {"n": "pigeon://s3cret"}}, "Apprise knows"),
        ({"notify": "ntfy://s3cret"}, "notify"),
    ],
)
def test_a_filter_or_an_address_that_would_send_nothing_is_refused(outputs, cause, tmp_path):
    with pytest.raises(VedetteError, match=cause) as refusal:
        SiteFile(rig.write_site(tmp_path, "m", {"quay": {"source": "rtsp://a.example"}}, outputs=outputs))
    assert "s3cret" not in str(refusal.value)


@needs("mosquitto")
@pytest.mark.parametrize("commands", [True, False])
def test_home_assistant_finds_each_rule_and_may_switch_it_only_if_allowed(
    commands, trained, passage, tmp_path
):
    def entities(component):
        configs = (
            payload for topic, payload in heard.copy().items() if f"homeassistant/{component}/" in topic
        )
        return {one["name"]: one for one in map(json.loads, filter(None, configs))}

    def armed():
        return watch.get("api/state").json()["cameras"][0]["rules"][0]["armed"]

    with rig.broker(tmp_path) as broker:
        client, heard = paho.Client(paho.CallbackAPIVersion.VERSION2), {}
        client.on_message = lambda _, __, message: heard.update({message.topic: message.payload.decode()})
        client.connect(rig.HOST, broker.port)
        client.subscribe("#")
        client.loop_start()
        client.publish("vedette/arming", '{"action": "disarm"}', 1, retain=True).wait_for_publish()
        outputs = {
            "mqtt": {"host": rig.HOST, "port": broker.port, "home_assistant": True, "commands": commands}
        }
        cameras = {"码头 #1": {"source": passage, "rules": RULES}}
        with rig.Watch(rig.write_site(tmp_path, trained, cameras, outputs=outputs), "--stay") as watch:
            alarm = until(lambda: entities("binary_sensor"))["buoy"]
            until(lambda: heard.get(entities("sensor")["State"]["state_topic"]) == "finished")
            until(lambda: heard.get(alarm["state_topic"]) == "None")  # nothing is being watched
            assert armed() and heard[alarm["availability_topic"]] == "online"
            assert all(
                re.fullmatch(r"homeassistant(/[\w-]+){3}/config", t, re.A) for t in heard if "config" in t
            )
            assert set(entities("switch")) == ({"buoy armed", "line armed"} if commands else set())
            if commands:
                switch = entities("switch")["buoy armed"]
                client.publish(switch["command_topic"], "nonsense")
                client.publish(switch["command_topic"], switch["payload_off"])
                until(lambda: heard[switch["state_topic"]] == switch["state_off"] and not armed())
                rig.write_site(tmp_path, trained, {"码头 #1": {"source": passage}}, outputs=outputs)
                until(lambda: not entities("binary_sensor"))
            else:
                client.publish("vedette/arming", '{"action": "disarm"}', 1).wait_for_publish()
                assert not watch.get("api/report").json()["actions"]
        client.loop_stop()
