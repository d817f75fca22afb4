from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from av.packet import PacketSideData, packet_sidedata_type_from_literal
from harbour import fitting
from PIL import Image
from sets import texture

from vedette import VedetteError
from vedette.core.letterbox import fitted, resize
from vedette.media.canvas import YuvCanvas
from vedette.media.draw import draw_boxes
from vedette.media.images import read_image, read_reduced
from vedette.media.picture import Picture
from vedette.media.video import read_video
from vedette.media.video_writer import write_video


def difference(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_a_turned_photo_is_read_as_displayed(suffix, tmp_path):
    upright, exif = texture(0, (400, 240)), Image.Exif()
    exif[0x0112] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save(path := tmp_path / f"photo{suffix}", exif=exif)
    assert difference(read_image(path), np.asarray(upright)) < 4
    small, size = read_reduced(path, (100, 100))
    assert size == (400, 240) and difference(small, resize(np.asarray(upright), (100, 60))) < 8


@pytest.mark.parametrize(
    ("mode", "suffix"), [("CMYK", ".jpg"), ("RGBA", ".png"), ("P", ".png"), ("L", ".bmp")]
)
def test_every_mode_becomes_rgb(mode, suffix, tmp_path):
    image = texture(0).convert(mode)
    image.save(path := tmp_path / f"image{suffix}")
    assert difference(read_image(path), np.asarray(image.convert("RGB"))) < 5


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_16_bit_images_keep_their_contrast(mode, suffix, tmp_path):
    image = texture(0).convert(mode)
    deep = np.asarray(image).astype(np.uint16) * 2 + 900
    cv2.imwrite(str(path := tmp_path / f"deep{suffix}"), deep[..., ::-1] if mode == "RGB" else deep)
    read = read_image(path)
    assert np.ptp(read) == 255 and np.corrcoef(read.ravel(), np.ravel(image.convert("RGB")))[0, 1] > 0.999


def film(path, pixel_format="yuv420p", rotation=0, frames=3):
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 25, width=640, height=360, pix_fmt=pixel_format)
        stream.set_display_rotation(rotation)
        for index in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_image(texture(index, (640, 360)))))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    ("pixel_format", "rotation"), [("yuv420p", 0), ("yuvj420p", 90), ("yuv420p10le", -90)]
)
def test_a_frame_reaches_the_network_as_its_picture_would(pixel_format, rotation, tmp_path):
    frame = next(read_video(film(tmp_path / "film.mp4", pixel_format, rotation))).picture
    expected = np.rot90(np.asarray(texture(0, (640, 360))), rotation // 90)
    assert difference(frame.rgb(), expected) < 6
    assert difference(cv2.cvtColor(frame.canvas().pixels, cv2.COLOR_YUV2RGB_I420), expected) < 6
    assert difference(frame.fit((160, 96)), resize(frame.rgb(), fitted(frame.size, (160, 96)))) < 4


@pytest.mark.parametrize("pixel_format", ["yuv444p", "yuvj444p"])
@pytest.mark.parametrize(("colorspace", "color_range"), [(2, 0), (1, 1), (1, 2), (6, 1), (9, 1)])
def test_the_fast_colour_conversion_is_ffmpegs(pixel_format, colorspace, color_range):
    raw = av.VideoFrame.from_image(texture(0)).reformat(format=pixel_format)
    raw.colorspace, raw.color_range = colorspace, color_range
    frame = Picture(raw)
    assert np.abs(frame.fit(frame.size).astype(int) - frame.rgb()).max() <= 2


def test_written_video_suits_browsers_and_keeps_colours_and_uneven_times(tmp_path):
    picture, times = np.asarray(texture(0, (321, 241))), [0, 0.04, 0.5, 0.52]
    with write_video(path := tmp_path / "out.mp4", Fraction(25)) as add:
        for time in times:
            add(YuvCanvas.from_rgb(picture), time)
    frames, content = list(read_video(path)), path.read_bytes()
    assert [frame.time for frame in frames] == pytest.approx(times)
    assert (frames[0].picture.raw.format.name, frames[0].picture.size) == ("yuv420p", (322, 242))
    assert b"avc1" in content and content.index(b"moov") < content.index(b"mdat")
    assert difference(frames[0].picture.rgb()[:241, :321], picture) < 6


@pytest.mark.parametrize(
    ("name", "coding", "frame", "in_stretches"),
    [
        ("plain.mp4", "keyint=20", (96, 96), True),
        ("headers.mkv", "keyint=20:repeat-headers=1", (96, 96), True),
        ("intra.mp4", "keyint=1", (96, 96), True),
        ("open.mp4", "keyint=20:open-gop=1:b-adapt=0:bframes=2", (96, 96), False),
        ("refresh.mp4", "keyint=20:intra-refresh=1", (96, 96), False),
        ("stream.ts", "keyint=20", (96, 96), False),
        ("too-long-to-hold.mp4", "keyint=50", (640, 640), False),
    ],
)
def test_decoding_in_stretches_gives_the_same_frames(name, coding, frame, in_stretches, tmp_path):
    with av.open(path := tmp_path / name, "w") as container:
        stream = container.add_stream(
            "libx264", 25, {"x264-params": f"{coding}:scenecut=0"}, width=160, height=96
        )
        stream.set_display_rotation(90)
        for index in range(70):
            moved = np.roll(np.asarray(texture(0, (160, 96))), index, axis=1)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(moved)))
        container.mux(stream.encode())
    plain, fast = list(read_video(path)), list(read_video(path, fitting(frame), threads=2))
    assert any(one.picture.raw is None for one in fast) == in_stretches
    assert [one.time for one in fast] == pytest.approx([index / 25 for index in range(70)])
    for a, b in zip(plain, fast, strict=True):
        assert a.picture.size == b.picture.size and np.array_equal(a.picture.fit(frame), b.picture.fit(frame))


@pytest.mark.parametrize("fit_only", [None, (96, 96)])
def test_a_cut_off_video_gives_its_frames_and_then_says_so(fit_only, tmp_path):
    with write_video(path := tmp_path / "cut.mp4", Fraction(25)) as add:
        for index in range(20):
            add(YuvCanvas.from_rgb(np.asarray(texture(index, (320, 240)))), index / 25)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    frames = []
    with pytest.raises(VedetteError, match=r"cut\.mp4 is damaged"):
        frames.extend(read_video(path, fitting(fit_only)))
    assert 5 <= len(frames) < 20


@pytest.mark.parametrize("box", [(31, 41, 70, 63), (0, 0, 100, 80), (99, 79, 100, 80), (50, 50, 50, 50)])
def test_drawing_on_planes_matches_drawing_on_rgb(box):
    image = np.full((80, 100, 3), 40, np.uint8)
    planes = YuvCanvas.from_rgb(image)
    for canvas in (image, planes):
        draw_boxes(
            canvas, np.array([box], float), ["a very long label, wider than the picture"], [(255, 200, 60)]
        )
    assert (image != 40).any() and np.array_equal(planes.pixels[:80], YuvCanvas.from_rgb(image).pixels[:80])
    assert difference(cv2.cvtColor(planes.pixels, cv2.COLOR_YUV2RGB_I420), image) < 6


def test_a_video_that_changes_size_is_written_at_its_first(tmp_path):
    with write_video(tmp_path / "out.mp4", Fraction(25)) as add:
        for index, size in enumerate([(100, 80), (200, 120)]):
            add(YuvCanvas.from_rgb(np.asarray(texture(0, size))), index / 25)
    first, second = (frame.picture.rgb() for frame in read_video(tmp_path / "out.mp4"))
    assert difference(first, second) < 8


def recorded(path, coding="", codec="libx264", lost=(), cut=None, stamps=range(60), size=(160, 96)):
    """60 frames with a key frame every 20, less the `lost` packets, and with half of the `cut` one."""
    usual = "keyint=20:min-keyint=20:scenecut=0:bframes=0" + ":log-level=none" * (codec == "libx265")
    with av.open(path, "w") as container:
        options = {f"{codec[3:]}-params": f"{usual}:{coding}", "preset": "superfast"}
        stream = container.add_stream(codec, 25, options, width=size[0], height=size[1])
        picture, packets = np.asarray(texture(0, size)), []
        for index, stamp in enumerate(stamps):
            frame = av.VideoFrame.from_ndarray(np.roll(picture, index**2, axis=1))
            frame.pts = stamp
            packets += stream.encode(frame)
        for index, packet in enumerate([*packets, *stream.encode()]):
            if index == cut:
                packet.update(bytes(packet)[: packet.size // 2].ljust(packet.size, b"\0"))
            if index not in lost:
                container.mux(packet)
    return path


def damaged(path, *how):
    return [round(frame.time * 25) for frame in read_video(path, *how) if frame.picture.damaged]


@pytest.mark.parametrize(
    ("name", "fault", "expected"),
    [
        ("a.mp4", {"lost": [25]}, range(26, 40)),
        ("a.ts", {"lost": [25]}, range(26, 40)),
        ("a.mp4", {"lost": [25], "coding": "cqm=jvt:interlaced=1:slices=3"}, range(26, 40)),
        ("a.mp4", {"lost": [25], "codec": "libx265"}, range(26, 40)),
        ("a.mp4", {"lost": [39]}, []),
        ("a.mp4", {"lost": range(23, 39)}, [39]),  # a whole cycle of frame numbers
        ("a.mp4", {"cut": 25}, range(25, 40)),
        ("a.mp4", {"lost": [5], "coding": "intra-refresh=1"}, range(6, 40)),
    ],
)
def test_damage_lasts_until_the_picture_is_whole_again(name, fault, expected, tmp_path):
    path = recorded(tmp_path / name, **fault)
    assert (
        damaged(path, None, 1)
        == damaged(path, None, 3)
        == damaged(path, fitting((96, 96)), 2)
        == list(expected)
    )


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
@pytest.mark.parametrize("coding", ["", "bframes=3:b-adapt=0:b-pyramid=1:open-gop=1"])
def test_uneven_timestamps_are_no_damage(codec, coding, tmp_path):
    stamps = np.cumsum([1] * 25 + [5] * 10 + [1, 3, 2, 9, 1] * 5).tolist()
    assert damaged(recorded(tmp_path / "a.mp4", coding, codec, stamps=stamps)) == []


def test_joined_clips_with_a_header_each_are_read_whole(tmp_path):
    clips = recorded(tmp_path / "a.mp4"), recorded(tmp_path / "b.mp4", "cabac=0:ref=4", size=(192, 128))
    with av.open(path := tmp_path / "joined.mp4", "w") as out:
        for index, clip in enumerate(clips):
            with av.open(clip) as source:
                stream = out.streams[0] if index else out.add_stream_from_template(source.streams[0])
                for number, packet in enumerate(packet for packet in source.demux() if packet.size):
                    if index and not number:
                        header = source.streams[0].codec_context.extradata
                        side = PacketSideData(packet_sidedata_type_from_literal("new_extradata"), len(header))
                        side.update(header)
                        packet.set_sidedata(side)
                    packet.pts = packet.dts = packet.pts + index * source.streams[0].duration
                    packet.stream = stream
                    out.mux(packet)
    frames = [frame.picture for frame in read_video(path, fitting((96, 96)), threads=2)]
    assert [one.size for one in frames] == [(160, 96)] * 60 + [(192, 128)] * 60
    assert not any(one.damaged for one in frames)
