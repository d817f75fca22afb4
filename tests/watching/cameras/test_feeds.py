"""Live sources, against servers on loopback."""

import errno
import io
import math
import os
import socket
import threading
import time
from contextlib import closing, contextmanager, suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import numpy as np
import pytest
import rig
from conftest import needs
from rig import until

from vedette.watching.cameras import feeds
from vedette.watching.cameras.feeds import LiveFeed
from vedette.watching.config.site_file import Source

RATE = 25


def pictures(count, first=0):
    """Each shows its number, as the column of a bar."""
    for number in range(first, first + count):
        picture = np.zeros((64, 256, 3), np.uint8)
        picture[:, number % 256] = 255
        yield picture


def number_of(picture):
    return int(picture.rgb().mean(axis=(0, 2)).argmax())


def opened(address, patience=20, **kind):
    return closing(LiveFeed(Source(live=address, **kind), {}, patience))


def take(feed, count):
    return [until(lambda: feed.read(0.1)) for _ in range(count)]


@contextmanager
def web_server(answer):
    """`answer` takes a path, and gives the content or a status."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, content = (found, b"") if isinstance(found := answer(self.path), int) else (200, found)
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((rig.HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://{rig.HOST}:{server.server_port}"
        finally:
            server.shutdown()


class Playlist:
    """An HLS camera that has published `ready` segments, each made on its own with its own timestamps."""

    def __init__(self, folder, frames, count, ready):
        self.seconds, self.ready, self.ending, self.fetched = frames / RATE, ready, "", []
        self._segments = [
            rig.encode(folder / f"{index}.ts", pictures(frames, index * frames), RATE).read_bytes()
            for index in range(count)
        ]

    def __call__(self, path):
        if path.endswith(".ts"):
            self.fetched.append(int(path[1:-3]))
            return self._segments[int(path[1:-3])]
        entries = "".join(f"#EXTINF:{self.seconds},\n{index}.ts\n" for index in range(self.ready))
        return f"#EXTM3U\n#EXT-X-TARGETDURATION:{math.ceil(self.seconds)}\n{entries}{self.ending}".encode()


def test_segments_are_played_whole_and_at_their_own_pace(tmp_path):
    camera = Playlist(tmp_path, 20, count=5, ready=3)
    with web_server(camera) as address, opened(f"{address}/live.m3u8", patience=0.5) as feed:
        frames = take(feed, 1)
        camera.ready = 5
        for _ in range(64):
            frames += take(feed, 1)
            assert frames[-1][1] <= time.monotonic()
    assert [number_of(picture) for picture, _ in frames] == list(range(20, 85))
    assert not any(picture.damaged for picture, _ in frames)
    assert np.median(np.diff([clock for _, clock in frames])) == pytest.approx(1 / RATE, rel=0.06)


@pytest.mark.parametrize("ending", ["", "#EXT-X-ENDLIST\n"])
def test_a_dead_cameras_last_segments_are_not_played_again(ending, tmp_path, monkeypatch):
    monkeypatch.setattr(feeds, "_LONGEST_GOP", 0.5)
    monkeypatch.setattr(feeds, "_RETRY", 0.05)
    camera = Playlist(tmp_path, 10, count=3, ready=3)
    with web_server(camera) as address, opened(f"{address}/live.m3u8", patience=0.5) as feed:
        shown = [number_of(picture) for picture, _ in take(feed, 1)]
        camera.ending, before = ending, len(camera.fetched)
        while len(camera.fetched) < before + 5:  # it has connected again
            shown += [number_of(frame[0])] if (frame := feed.read(0.05)) else []
    assert shown == sorted(set(shown)) and shown[0] == 10


def published(port, file, lost, renumbered, go):
    """Publishes a file's first frame until `go` is set, and then all of it but the `lost` one."""
    with (
        suppress(av.FFmpegError),
        av.open(file) as source,
        av.open(f"rtsp://{rig.HOST}:{port}/a", "w", "rtsp", {"rtsp_transport": "tcp"}) as out,
    ):
        stream, stamp = out.add_stream_from_template(source.streams.video[0]), 0
        contents = [bytes(packet) for packet in source.demux() if packet.size]
        while contents:
            content = contents.pop(0) if go.is_set() else contents[0]
            if len(contents) == 39 - lost:
                stamp += not renumbered
                continue
            packet = av.Packet(content)
            packet.stream, packet.time_base, packet.pts, packet.dts = stream, Fraction(1, 100), stamp, stamp
            out.mux(packet)
            stamp += 1
            time.sleep(0.01)
        time.sleep(0.3)


@needs("mediamtx")
@pytest.mark.parametrize("renumbered", [False, True])
@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_pictures_after_a_lost_frame_are_damaged_until_a_key_frame(codec, renumbered, tmp_path, monkeypatch):
    monkeypatch.setattr(feeds, "_RETRY", 0.05)
    file, go = rig.encode(tmp_path / "a.mp4", pictures(40), RATE, codec, g="20"), threading.Event()
    with rig.rtsp_server(tmp_path) as server, opened(f"rtsp://{rig.HOST}:{server.port}/a") as feed:
        threading.Thread(target=published, args=(server.port, file, 5, renumbered, go), daemon=True).start()
        frames = take(feed, 1)
        go.set()
        while frames[-1][0].damaged or number_of(frames[-1][0]) < 25:
            frames += take(feed, 1)
    assert [picture.damaged for picture, _ in frames[-24:]] == [False] * 4 + [True] * 14 + [False] * 6


@needs("mediamtx")
def test_every_frame_is_given_unless_the_reader_is_far_behind(tmp_path):
    file = rig.encode(tmp_path / "a.mp4", pictures(250), RATE, g="10")
    with (
        rig.rtsp_server(tmp_path) as server,
        rig.Camera(server.port, "a", file) as camera,
        opened(camera.address) as feed,
    ):
        frames = take(feed, 15)
        numbers = [number_of(picture) for picture, _ in frames]
        assert numbers == list(range(numbers[0], numbers[0] + 15)) and feed.dropped == -math.inf
        until(lambda: feed.dropped > 0)
        assert feed.waiting and feed.dropped - frames[-1][1] > 2
        ((picture, clock),) = take(feed, 1)
    assert number_of(picture) % 10 == 0 and clock - frames[-1][1] > 1 and not picture.damaged


@needs("mediamtx")
def test_a_first_key_frame_that_is_long_in_coming_is_waited_for(tmp_path):
    file = rig.encode(tmp_path / "a.mp4", pictures(75), RATE, g="75")
    with rig.rtsp_server(tmp_path) as server, rig.Camera(server.port, "a", file) as camera:
        time.sleep(0.5)
        with opened(camera.address, patience=1) as feed:
            assert [number_of(picture) for picture, _ in take(feed, 10)] == list(range(10))


def test_motion_jpeg_is_read():
    with av.open(file := io.BytesIO(), "w", "mpjpeg") as out:
        stream = out.add_stream("mjpeg", RATE, width=256, height=64, pix_fmt="yuvj420p")
        for picture in pictures(30):
            out.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
    with web_server(lambda _: file.getvalue()) as address, opened(address) as feed:
        frames = take(feed, 30)
    assert [number_of(picture) for picture, _ in frames] == list(range(30))


def test_memory_is_bounded_when_no_key_frame_comes(tmp_path, monkeypatch):
    monkeypatch.setattr(feeds, "_MOST_BYTES", 2000)
    content = rig.encode(tmp_path / "a.ts", pictures(200), RATE, g="999", sc_threshold="0").read_bytes()
    os.mkfifo(pipe := tmp_path / "pipe")
    with opened(f"file:{pipe}") as feed:
        pipe.write_bytes(content)
        until(lambda: feed.fault == "the stream has ended")
        assert feed.dropped > 0 and feed.read(0) is None


def test_a_devices_frames_outlive_its_buffers(monkeypatch):
    """Unplugging a camera takes away the memory that its packets point into."""
    with av.open(file := io.BytesIO(), "w", "nut") as out:
        stream = out.add_stream("rawvideo", RATE, width=256, height=64, pix_fmt="yuyv422")
        for picture in pictures(3):
            out.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
    source, buffers = av.open(io.BytesIO(file.getvalue())), []

    class Device:
        streams, format, duration = source.streams, source.format, None

        def demux(self):
            for packet in source.demux():
                buffers.append(packet)
                yield packet

        def __enter__(self):
            return self

        def __exit__(self, *_):
            for packet in filter(lambda packet: packet.size, buffers):
                packet.update(bytes(packet.size))
            raise OSError(errno.ENODEV, "No such device")

    monkeypatch.setattr(av, "open", lambda *_, **__: Device())
    with opened("/dev/video987", device=True) as feed:
        until(lambda: feed.fault == "the camera is not plugged in")
        assert [number_of(picture) for picture, _ in take(feed, 3)] == [0, 1, 2]


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (401, "the camera refuses the user name or password"),
        (404, "the camera has no stream at this address"),
        (400, "the camera answers with an error"),
        (503, "the camera answers with an error"),
        (b"<html>Welcome</html>", "no usable video"),
    ],
)
def test_a_fault_is_said_plainly(answer, fault):
    with web_server(lambda _: answer) as address, opened(f"{address}/s3cret") as feed:
        until(lambda: feed.fault == fault)


def test_a_closed_port_and_a_missing_device_are_said_plainly(tmp_path):
    with socket.socket() as unheard:
        unheard.bind((rig.HOST, 0))
        with opened(f"rtsp://{rig.HOST}:{unheard.getsockname()[1]}/a") as feed:
            until(lambda: feed.fault == "the camera refuses the connection")
    with opened(str(tmp_path / "video0"), device=True) as feed:
        until(lambda: feed.fault == "the camera is not plugged in")
