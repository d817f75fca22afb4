"""Real parts on loopback, for tests and benchmarks: a broker, RTSP cameras, a PLC and a watcher."""

import asyncio
import getpass
import itertools
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import paho.mqtt.client as paho
import requests
import yaml
from pymodbus.client import ModbusTcpClient
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

HOST = "127.0.0.1"


def program(name):
    """Debian keeps Mosquitto in sbin, and .ci/run puts MediaMTX in the checkout."""
    own = Path(__file__).resolve().parents[1] / ".parts/bin"
    return shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin", str(own)]))


def free_port():
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


def until(condition, seconds=20):
    """Waits for a true value, and returns it."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "it did not happen in time"
        time.sleep(0.02)
    return value


class Server:
    def __init__(self, port, *command):
        self.port, self._command, self.process = port, command, None

    def _listens(self):
        assert self.process.poll() is None, f"{self._command} has ended"
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def start(self):
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        until(self._listens)
        return self

    def stop(self):
        self.process.terminate()
        self.process.send_signal(signal.SIGCONT)
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()


def broker(folder, *settings):
    """It keeps its subscribers' queues across restarts, so what is missing was never sent."""
    port, file = free_port(), folder / "mosquitto.conf"
    lines = [
        f"listener {port} {HOST}",
        f"user {getpass.getuser()}",
        "persistence true",
        f"persistence_location {folder}/",
    ]
    lines += ["set_tcp_nodelay true", "max_queued_messages 0", *(settings or ["allow_anonymous true"])]
    file.write_text("\n".join(lines) + "\n")
    return Server(port, program("mosquitto"), "-c", file)


class Centre:
    """The control centre: a lasting subscription to everything."""

    def __init__(self, port, prepare=lambda client: None):
        self.events, self.arrivals, self.statuses, ready = [], [], [], threading.Event()
        self.health = {}
        self.client = client = paho.Client(paho.CallbackAPIVersion.VERSION2, "centre", clean_session=False)
        client.on_connect = lambda *_: client.subscribe("vedette/#", qos=1)
        client.on_subscribe, client.on_message = lambda *_: ready.set(), self._receive
        client.reconnect_delay_set(1, 1)
        prepare(client)
        client.connect(HOST, port)
        client.loop_start()
        assert ready.wait(10)

    def _receive(self, _client, _data, message):
        if message.topic == "vedette/events":
            self.arrivals.append(time.time())
            self.events.append(json.loads(message.payload))
        elif message.topic == "vedette/health":
            self.health = json.loads(message.payload)
        else:
            self.statuses.append(message.payload.decode())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()


def rtsp_server(folder, password=None):
    """Anyone may publish. With a `password`, only `viewer` may read."""
    port, file = free_port(), folder / "mediamtx.yml"
    reader = {"user": "viewer", "pass": password} if password else {"user": "any"}
    users = [
        {"user": "any", "permissions": [{"action": "publish"}]},
        reader | {"permissions": [{"action": "read"}]},
    ]
    off = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False)
    settings = {
        "rtspAddress": f"{HOST}:{port}",
        "rtspTransports": ["tcp"],
        "paths": {"all_others": None},
        **off,
    }
    file.write_text(yaml.safe_dump(settings | {"authInternalUsers": users}))
    return Server(port, program("mediamtx"), file)


def encode(path, pictures, rate, codec="libx264", **options):
    """As a camera does: no B-frames, and by default a key frame every second."""
    quiet = {"x265-params": "log-level=none"} if codec == "libx265" else {}
    with av.open(str(path), "w") as file:
        usual = {"preset": "ultrafast", "tune": "zerolatency", "g": str(rate)}
        stream = file.add_stream(codec, rate, usual | quiet | options)
        for index, picture in enumerate(pictures):
            if not index:
                stream.codec_context.height, stream.codec_context.width = picture.shape[:2]
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        file.mux(stream.encode(None))
    return path


class Camera(threading.Thread):
    """Publishes files of one format in a loop, in real time. `showing` picks one, from the next loop on."""

    def __init__(self, port, name, *files):
        super().__init__(daemon=True)
        self.address, self._files = f"rtsp://{HOST}:{port}/{name}", files
        self.showing, self.silent, self._ended = 0, False, threading.Event()

    def run(self):
        loops = []
        for file in self._files:
            with av.open(str(file)) as source:
                loops.append([(bytes(p), p.is_keyframe) for p in source.demux(video=0) if p.size])
        with (
            suppress(av.FFmpegError),
            av.open(str(self._files[0])) as source,
            av.open(self.address, "w", "rtsp", {"rtsp_transport": "tcp"}) as out,
        ):
            stream, start = out.add_stream_from_template(source.streams.video[0]), time.monotonic()
            tick = Fraction(1) / source.streams.video[0].average_rate
            endless = (packet for _ in itertools.count() for packet in loops[self.showing])
            for index, (content, key) in enumerate(endless):
                if self._ended.wait(start + index * tick - time.monotonic()):
                    return
                if not self.silent:
                    packet = av.Packet(content)
                    packet.stream, packet.time_base, packet.is_keyframe = stream, tick, key
                    packet.pts = packet.dts = index
                    out.mux(packet)

    def __enter__(self):
        self.start()
        return self

    def stop(self, *_):
        self._ended.set()
        self.join()

    __exit__ = stop


class Plc:
    """Starts each time with all coils off, as after a reboot."""

    def __init__(self, registers=(0,)):
        self.port, self._registers = free_port(), list(registers)

    def start(self):
        async def serve():
            bits = [[SimData(0, values=[False] * 16, datatype=DataType.BITS)] for _ in range(2)]
            words = [[SimData(0, values=self._registers, datatype=DataType.REGISTERS)] for _ in range(2)]
            self._server = ModbusTcpServer(SimDevice(1, simdata=(*bits, *words)), address=(HOST, self.port))
            await self._server.serve_forever(background=True)

        self._loop = asyncio.new_event_loop()
        self._loop.run_until_complete(serve())
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def stop(self, *_):
        asyncio.run_coroutine_threadsafe(self._server.shutdown(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    __enter__, __exit__ = start, stop

    def coil(self, number):
        with ModbusTcpClient(HOST, port=self.port) as client:
            return client.read_coils(number).bits[0]


def write_site(folder, model, cameras, **sections):
    site = {"model": model, "cameras": cameras, "web": {"port": 0}, **sections}
    plain = json.loads(json.dumps(site, default=str))
    (folder / "site.yaml").write_text(
        yaml.safe_dump(plain, allow_unicode=True, sort_keys=False), encoding="utf-8"
    )
    return folder / "site.yaml"


class Watch:
    """`vedette watch --json` in a process of its own."""

    def __init__(self, site, *options, **environment):
        command = [sys.executable, "-m", "vedette", "watch", str(site), "--json", *options]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        self.process = subprocess.Popen(command, env=os.environ | environment, **pipes)
        self.events, self.log, self.http = [], [], requests.Session()
        self.http.trust_env = False
        self._readers = [
            threading.Thread(
                target=lambda: [self.events.append(json.loads(line)) for line in self.process.stdout]
            ),
            threading.Thread(target=lambda: [self.log.append(line) for line in self.process.stderr]),
        ]
        for reader in self._readers:
            reader.start()
        until(lambda: "page is at" in "".join(self.log) or self.process.poll() is not None, 60)
        found = re.search(r"page is at (\S+)", "".join(self.log))
        assert found, self.log
        self.page = found[1]

    def get(self, path, **query):
        return self.http.get(self.page + path, params=query, timeout=10)

    def states(self):
        return self.get("health").json()["cameras"]

    def seen(self, **wanted):
        return [event for event in self.events if wanted.items() <= event.items()]

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        status = self.process.wait(30)
        for reader in self._readers:
            reader.join()
        assert "Traceback" not in "".join(self.log), "".join(self.log)
        return status

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
