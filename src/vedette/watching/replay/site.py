"""Replaying a whole site file."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from vedette.runtime.model import Model
from vedette.utils import files
from vedette.utils.errors import VedetteError, unknown
from vedette.utils.progress import say
from vedette.utils.text import Table, percent
from vedette.watching.config.site import LIVE_FPS
from vedette.watching.config.site_file import SiteFile
from vedette.watching.replay import mistakes, scoring
from vedette.watching.replay.recording import analyse, run_rules
from vedette.watching.replay.truth import Incident
from vedette.watching.rules.base import Rule
from vedette.watching.rules.engine import RuleEngine


def recordings(file: SiteFile, videos: Mapping[str, files.PathLike]) -> dict[str, Path]:
    """Each camera's recording: the one in `videos`, or else its source if that is a file."""
    for name, video in videos.items():
        if name not in file.sources:
            raise unknown("camera", name, file.sources)
        if not Path(video).is_file():
            raise VedetteError(f"The recording of {name} is not a file.")
    given = {name: videos.get(name) or source.file for name, source in file.sources.items()}
    if live := [name for name, video in given.items() if not video]:
        cure = f"Give a recording, as with --video {live[0]}=recording.mp4."
        if len(live) == len(given):
            raise VedetteError(f"Every camera of {file.path} is live. {cure}")
        say(f"Left out, as they are live: {', '.join(live)}. {cure}")
    return {name: Path(video) for name, video in given.items() if video}


def replay_camera(
    file: SiteFile,
    name: str,
    video: Path,
    model: Model,
    rules: Mapping[str, Rule],
    truth: Sequence[Incident] | None,
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Returns the camera's result, and the pictures of its mistakes."""
    camera = file.site.cameras[name]
    confidence, fps = (
        model.confidence(camera.conf),
        camera.fps or (None if file.sources[name].file else LIVE_FPS),
    )
    # A segmenter's regions change with its threshold, so one pass cannot stand for others.
    tunable = bool(truth) and model.card.task == "detect"
    least = min([RuleEngine(rules).least(confidence), *scoring.CONFIDENCES * tunable])
    seen = analyse(video, model, camera, fps, least, camera.needs_fixed_view(rules))
    raised, seconds = run_rules(seen, rules, confidence), seen[-1].time * len(seen) / max(len(seen) - 1, 1)
    truth = truth and [one for one in truth if not one.dated or 0 <= one.start <= seconds]
    if late := [one for one in truth or () if one.start > seconds + scoring.SLACK]:
        raise VedetteError(
            f"The truth has {late[0].start:g} s for {name}, whose recording lasts {seconds:.0f} s."
        )
    rows, scores = {}, {}
    for title, rule in rules.items():
        own = [one for one in raised if one.rule == title]
        rows[title] = row = dict[str, Any](raised=len(own), events=[asdict(one) for one in own])
        if truth is not None:
            incidents = [one for one in truth if one.rule == title]
            scores[title] = scoring.score(rule, incidents, own)
            row |= scores[title].to_json(seconds)
            if tunable and len(incidents) >= scoring.FEWEST_INCIDENTS:
                row["recommended"] = scoring.sweep(rule, seen, incidents, confidence)
    wrong, faults = mistakes.listed(scores), Counter(one.fault for one in seen if one.fault)
    pictures = mistakes.pictured(video, seen, rules, confidence, wrong) if wrong else ()
    result = {
        "seconds": round(seconds, 2),
        "frames": len(seen),
        "faulty_frames": dict(faults),
        "rules": rows,
        "mistakes": wrong,
    }
    return result, [one | {"camera": name} for one in pictures]


def rules_table(cameras: Mapping[str, Any]) -> Table:
    rows = [(name, title, row) for name, one in cameras.items() for title, row in one["rules"].items()]
    if not any("f1" in row for _, _, row in rows):
        return [
            ["Camera", "Rule", "Raised"],
            *([name, title, str(row["raised"])] for name, title, row in rows),
        ]
    counts = ("caught", "missed", "false", "missed_per_hour", "false_per_hour")
    return [
        ["Camera", "Rule", "Caught", "Missed", "False", "Missed/h", "False/h", "F1"],
        *([name, title, *(str(row[key]) for key in counts), percent(row["f1"])] for name, title, row in rows),
    ]


def advice(cameras: Mapping[str, Any]) -> Iterator[str]:
    def outcome(score: Mapping[str, Any]) -> str:
        return "{caught} caught, {missed} missed, {false} false".format(**score)

    for name, camera in cameras.items():
        for fault, count in camera["faulty_frames"].items():
            yield f"{name}: {count} of {camera['frames']} frames were {fault}, which no rule can trust."
        for title, row in camera["rules"].items():
            if not (found := row.get("recommended")):
                continue
            settings = ", ".join(f"{key}: {value:g}" for key, value in found["settings"].items())
            later = f"After {found['tuned_until']:g} s, which was not tuned on,"
            yield (
                f"{name}, {title}: try {settings}. {later} that gives {outcome(found['held_out'])}, "
                f"against {outcome(found['held_out_as_it_is'])} now."
                if found["better"]
                else f"{name}, {title}: keep its settings. {later} the best others did no better."
            )
