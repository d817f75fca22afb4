"""Live cameras and outputs, against real servers."""

import json
import os
import signal
import subprocess
import threading
import time
from contextlib import ExitStack, suppress

import av
import cv2
import harbour
import pytest
import rig
from conftest import needs
from rig import until

BUOY = {"buoy": {"present": "buoy", "after": 0.2, "clear_after": 0.4}}
QUICK = {"offline_after": 1.5, "blind_after": 0.5, "rules": BUOY}


@pytest.fixture(scope="module")
def loops(tmp_path_factory):
    """Files of one second, by name."""
    folder = tmp_path_factory.mktemp("loops")

    def loop(name, change=lambda image: image, codec="libx264", **places):
        pictures = (change(harbour.staged(index / 10, **places)) for index in range(10))
        return name, rig.encode(folder / f"{name}.mp4", pictures, 10, codec)

    large = loop("large", lambda image: cv2.resize(image, (768, 432)), buoy=100)
    return dict(
        [
            loop("sea"),
            loop("buoy", buoy=100),
            loop("black", lambda image: image * 0),
            loop("h265", codec="libx265", buoy=100),
            large,
        ]
    )


@needs("mediamtx")
def test_cameras_fail_and_return_without_affecting_each_other_or_leaking_a_password(trained, loops, tmp_path):
    with ExitStack() as stack:
        port = stack.enter_context(rig.rtsp_server(tmp_path, "s3cret@#x")).port
        stack.enter_context(rig.Camera(port, "steady", loops["h265"]))
        flaky = stack.enter_context(rig.Camera(port, "flaky", loops["sea"], loops["black"]))
        cameras = {
            name: {"source": f"rtsp://viewer:${{PASS}}@{rig.HOST}:{port}/{name}", **QUICK}
            for name in ("steady", "flaky", "late")
        }
        cameras["refused"] = {"source": f"rtsp://viewer:s3cret-old@{rig.HOST}:{port}/steady", **QUICK}
        cameras["steady"]["offline_after"] = 10
        watch = stack.enter_context(rig.Watch(rig.write_site(tmp_path, trained, cameras), PASS="s3cret@#x"))

        def reaches(**states):
            until(lambda: states.items() <= watch.states().items())

        reaches(steady="abnormal", flaky="normal", late="offline", refused="offline")
        assert (
            watch.get("health").status_code == 503
            and 'vedette_camera_up{camera="late"} 0.0' in watch.get("metrics").text
        )
        stack.enter_context(rig.Camera(port, "late", loops["sea"]))
        flaky.showing = 1
        reaches(flaky="blind", late="normal")
        flaky.showing = 0
        reaches(flaky="normal")
        flaky.silent = True
        reaches(flaky="offline")
        flaky.stop()
        stack.enter_context(rig.Camera(port, "flaky", loops["large"]))
        (start,) = until(lambda: watch.seen(camera="flaky", rule="buoy"))
        assert start["size"] == [768, 432] and abs(start["time"] - time.time()) < 10
        assert [event["rule"] for event in watch.seen(camera="steady")] == ["buoy"]
        shown = [
            watch.get(path).text
            for path in ("api/state", "api/events", "api/events.csv", "health", "metrics")
        ]
        assert watch.stop() == 0
    stored = [file.read_bytes().decode("latin-1") for file in (tmp_path / "site-data").glob("*.*")]
    assert "s3cret" not in "".join([*shown, *stored, *watch.log, json.dumps(watch.events)])
    assert (tmp_path / f"site-data/media/{start['id']}.mp4").exists()


def test_raw_video_from_a_pipe_as_a_usb_camera_gives_it(trained, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")

    def feed():
        with suppress(OSError, av.FFmpegError), av.open(str(pipe), "w", "nut") as out:
            stream = out.add_stream("rawvideo", 10, width=512, height=288, pix_fmt="yuyv422")
            for index in range(300):
                out.mux(
                    stream.encode(av.VideoFrame.from_ndarray(harbour.staged(index / 10, buoy=100), "rgb24"))
                )
                time.sleep(0.1)

    threading.Thread(target=feed, daemon=True).start()
    cameras = {"pipe": {"source": pipe, **QUICK}, "unplugged": {"source": "/dev/video987", **QUICK}}
    with rig.Watch(rig.write_site(tmp_path, trained, cameras)) as watch:
        until(lambda: watch.states() == {"pipe": "abnormal", "unplugged": "offline"})


@needs("mediamtx", "mosquitto")
def test_a_latched_alarm_survives_a_dead_broker_a_kill_and_a_plc_reboot(trained, loops, tmp_path):
    with ExitStack() as stack:
        port = stack.enter_context(rig.rtsp_server(tmp_path)).port
        camera = stack.enter_context(rig.Camera(port, "a", loops["sea"], loops["buoy"]))
        broker, plc = stack.enter_context(rig.broker(tmp_path)), stack.enter_context(rig.Plc([0, 1234]))
        centre = stack.enter_context(rig.Centre(broker.port))
        rules = {"buoy": BUOY["buoy"] | {"latch": True}}
        outputs = {
            "mqtt": {"host": rig.HOST, "port": broker.port},
            "modbus": {"host": rig.HOST, "port": plc.port, "coil": 2, "heartbeat_coil": 3, "rules": ["buoy"]},
        }
        robot = {"source": camera.address, "rules": rules, "position": {"modbus": 1, "scale": 0.1}}
        watch = stack.enter_context(
            rig.Watch(site := rig.write_site(tmp_path, trained, {"a": robot}, outputs=outputs))
        )
        until(lambda: plc.coil(3))
        until(lambda: not plc.coil(3))
        assert not plc.coil(2) and until(lambda: centre.statuses) == ["online"]

        broker.stop()
        camera.showing = 1
        (start,) = until(lambda: watch.seen(rule="buoy"))
        until(lambda: plc.coil(2))
        camera.showing = 0
        until(lambda: watch.get("api/state").json()["alarms"][0]["cleared"])
        watch.stop(signal.SIGKILL)
        plc.stop()
        plc.start()
        broker.start()
        watch = stack.enter_context(rig.Watch(site))
        until(lambda: plc.coil(2))
        assert until(lambda: centre.events) == [start] and start["position"] == 123.4
        plc.stop()
        plc.start()
        until(lambda: plc.coil(2))

        assert watch.http.post(f"{watch.page}api/alarms/{start['id']}/acknowledge").ok
        until(lambda: not plc.coil(2) and len(centre.events) == 2)
        assert (centre.events[1]["alarm"], centre.events[1]["reason"]) == (start["id"], "acknowledged")
        watch.stop(signal.SIGKILL)
        until(lambda: centre.statuses[-1] == "offline")  # the last will


@needs("mosquitto", "mosquitto_passwd", "openssl")
def test_mqtt_with_tls_credentials_and_a_position(trained, passage, tmp_path):
    key, certificate, users = (tmp_path / name for name in ("key.pem", "ca.pem", "users"))
    subject = [
        "-subj",
        "/CN=broker",
        "-addext",
        f"subjectAltName=IP:{rig.HOST}",
        "-keyout",
        key,
        "-out",
        certificate,
    ]
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject],
        check=True,
        capture_output=True,
    )
    subprocess.run([rig.program("mosquitto_passwd"), "-b", "-c", users, "me", "s3cret"], check=True)

    def prepare(client):
        client.tls_set(str(certificate))
        client.username_pw_set("me", "s3cret")

    secured = f"certfile {certificate}", f"keyfile {key}", f"password_file {users}"
    with rig.broker(tmp_path, *secured) as broker, rig.Centre(broker.port, prepare) as centre:
        centre.client.publish("robot/at", '{"support": 41}', retain=True).wait_for_publish()
        camera = {"source": passage, "realtime": True, "rules": BUOY, "position": {"mqtt": "robot/at"}}
        login = {"host": rig.HOST, "port": broker.port, "username": "me", "password": "s3cret", "tls": True}

        def watching(**changes):
            return rig.Watch(
                rig.write_site(tmp_path, trained, {"a": camera}, outputs={"mqtt": login | changes})
            )

        for changes, cause in (
            ({}, "no connection"),
            ({"ca": "ca.pem", "password": "s3cret-old"}, "Not authorized"),
        ):
            with watching(**changes) as watch:
                until(lambda cause=cause, watch=watch: cause in "".join(watch.log))
            assert not centre.statuses and "s3cret" not in "".join(watch.log)
        with watching(ca="ca.pem") as watch:
            start = until(lambda: watch.seen(type="start"))[0]
            until(lambda: start in centre.events)
        assert start["position"] == {"support": 41}
        until(lambda: centre.statuses == ["online", "offline"])
