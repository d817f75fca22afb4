"""`--find` on real footage: accuracy against true boxes, counting, and the cost of a long recording.

python -m benchmarks.find DATA WORK CASE...

A case is a clip in DATA/tracks, such as pets09-s2l1, or `cars`, `shore` or `hour`.
"""

import json
import shutil
import sys
from collections import Counter
from pathlib import Path

import av
import numpy as np

from benchmarks.common import measure, ours
from vedette.core import boxes
from vedette.data.dataset import evenly_spaced
from vedette.data.formats.voc import annotation
from vedette.data.read import read_dataset
from vedette.media.images import read_image, write_image
from vedette.media.video import read_layout, read_video
from vedette.media.video_writer import write_video
from vedette.metrics.detection import evaluate

TEACHER_FRAMES = 16
CHOOSE = (
    "import sys, pathlib; from vedette.labelling.choosing import choose_frames;"
    "print(sum(map(len, choose_frames([pathlib.Path(sys.argv[1])], 80, 3, set()))))"
)


def halves(clip, work):
    """The clip's first half as a video, and its second as a set with the true boxes."""
    video, later, layout = work / f"{clip.stem}.mp4", work / f"{clip.stem}-later", read_layout(clip)
    if not video.exists():
        truth = np.loadtxt(clip.with_suffix(".txt"), delimiter=",")
        with write_video(video, layout.rate, crf=12) as add:
            for frame in read_video(clip):
                if frame.index < layout.count // 2:
                    add(frame.picture.canvas(), frame.time)
                    continue
                xyxy = boxes.from_xywh(truth[truth[:, 0] == frame.index + 1, 2:6])
                write_image(file := later / f"{frame.index:06d}.jpg", frame.picture.rgb())
                xml = annotation(file.name, frame.picture.size, ["person"] * len(xyxy), xyxy)
                file.with_suffix(".xml").write_bytes(xml)
    return video, later


def trained(source, words, run, *options):
    shutil.rmtree(run, ignore_errors=True)
    done = ours("train", source, "--find", words, "--out", run, "--json", *options)
    result = json.loads(done.output)
    labelling = {key: result["labelling"][key] for key in ("frames", "classes", "tiled")}
    print(f"{run.name}: {done.seconds:.0f} s, {done.megabytes:.0f} MB, input {result['size']}, {labelling}")


def scores(summary):
    return f"AP50 {100 * summary['map50']:.1f}, AP50-95 {100 * summary['map50_95']:.1f}"


def teachers_and_student(run, later):
    """Both on the same few frames, as the teachers are slow."""
    import vedette
    from vedette.labelling import proposals
    from vedette.labelling.queries import parse_queries
    from vedette.nets.zero_shot import load_teachers

    samples = evenly_spaced(sorted(read_dataset(later).samples, key=lambda one: one.path), TEACHER_FRAMES)
    images, teachers = [read_image(one.path) for one in samples], load_teachers(None, parse_queries("person"))
    raw = [[proposals.whole(teacher, image) for teacher in teachers] for image in images]
    student = vedette.load(run)
    found = {
        teachers[0].name: [row[0] for row in raw],
        "both teachers": proposals.calibrated(teachers, raw),
        "the student": [student.predict(image, conf=0.001) for image in images],
    }
    for name, detections in found.items():
        print(
            f"  {len(samples)} frames, {name}: {scores(evaluate(samples, detections, ('person',)).summary)}"
        )


def people(clip, work):
    video, later = halves(clip, work)
    trained(video, "person", run := work / clip.stem, "--minutes", 3)
    print(
        "  on the second half:",
        scores(json.loads(ours("eval", run, later, "--split", "all", "--json").output)),
    )
    teachers_and_student(run, later)


def cars(data, work):
    trained(video := data / "videos/car-detection.mp4", "car", run := work / "cars", "--minutes", 1)
    road = {"source": str(video), "rules": {"line": {"crossing": [[0, 0.5], [1, 0.5]]}}}
    (site := work / "cars.yaml").write_text(json.dumps({"model": str(run), "cameras": {"road": road}}))
    events = list(map(json.loads, ours("watch", site, "--json").output.splitlines()))
    print(" ", Counter(one["reason"] for one in events), [one["time"] for one in events])


def shore(data, work):
    options = "--minutes", 3
    trained(data / "shore-cams/images/train", "vessel=boat|ship", run := work / "shore", *options)
    result = json.loads(ours("eval", run, data / "shore-cams", "--json").output)
    print(f"  vessel AP50 {100 * result['classes']['vessel']['ap50']:.1f}")


def hour(data, work):
    """Choosing is the only step whose cost depends on the recording's length."""
    clip, long = data / "videos/harbour-1080p.mp4", work / "hour.mp4"
    with av.open(str(clip)) as source, av.open(str(long), "w") as out:
        stream = source.streams.video[0]
        copy, offset = out.add_stream_from_template(stream), 0
        packets = [(bytes(p), p.pts, p.dts, p.is_keyframe) for p in source.demux(stream) if p.size]
        while offset * float(stream.time_base) < 3600:
            for content, pts, dts, key in packets:
                packet = av.Packet(content)
                packet.stream, packet.time_base, packet.is_keyframe = copy, stream.time_base, key
                packet.pts, packet.dts = pts + offset, dts + offset
                out.mux(packet)
            offset += stream.duration
    for video in (clip, long):
        done, layout = measure(sys.executable, "-c", CHOOSE, video), read_layout(video)
        print(
            f"{video.name}: {layout.count} frames, {len(layout.keys)} key frames; "
            f"{done.output.strip()} chosen in {done.seconds:.1f} s and {done.megabytes:.0f} MB"
        )
    long.unlink()


if __name__ == "__main__":
    data, work = (Path(folder).resolve() for folder in sys.argv[1:3])
    work.mkdir(parents=True, exist_ok=True)
    for case in sys.argv[3:]:
        if other := {"cars": cars, "shore": shore, "hour": hour}.get(case):
            other(data, work)
        else:
            people(data / "tracks" / f"{case}.mp4", work)
