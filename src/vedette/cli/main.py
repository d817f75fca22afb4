"""The commands. Each hands its options to the verb of the same name and shows the result.

They use Click directly: Typer's import of pydantic would be a sixth of a cold `predict`.
"""

import atexit
import gc
import json
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any

import click
from click import argument, option

import vedette
from vedette.cli import show
from vedette.cli.options import (
    as_json,
    cluster,
    conf,
    engine,
    finder,
    finding,
    key_values,
    moved,
    out,
    settings,
    size,
    tile,
)
from vedette.utils.errors import VedetteError
from vedette.utils.progress import say


def _run(verb: str, describe: Callable[[Any], None], as_json: bool, **options: Any) -> None:
    result = getattr(vedette, verb)(**options)
    if result == {}:  # a process that `torchrun` started, and not the first
        return
    if as_json:
        print(json.dumps(result))
    else:
        describe(result)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> None:
        """Turns what a user can cause into a message and an exit status."""
        try:
            super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(130)
        except BrokenPipeError:
            raise  # as from `| head`; Click ends quietly
        except (VedetteError, OSError) as error:  # a full disk and a read-only folder are OSErrors
            say(f"Error: {error}")
            ctx.exit(2)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(vedette.__version__, message="vedette %(version)s")
def commands() -> None:
    """From a camera's video or labelled images to a small, fast detector or segmenter on a CPU.

    DATA is a folder with YOLO, Pascal VOC, COCO or labelme labels, or masks.
    MODEL is a run folder, a ready-trained model (craters or ships), or an ONNX file: ours, YOLO or DETR.
    """


@commands.command()
@out("A new folder; by default under runs/.")
@option("--minutes", default=1.5, help="Time to train for.")
@option("--epochs", type=int, help="Passes over the data, in place of --minutes.")
@option("--seconds", default=40.0, help="Length of the clip to watch.")
@as_json
def demo(as_json: bool, **options: Any) -> None:
    """Draw a simulated coal face, train on it, watch a clip and serve the page."""

    def linger(result: dict[str, Any]) -> None:
        print(json.dumps(result)) if as_json else show.demo(result)
        if not as_json and sys.stdout.isatty():
            click.pause(f"The page is at {result['page']}. Press a key to stop.")

    vedette.demo(linger=linger, **options)


@commands.command()
@argument("video", metavar="VIDEO...", nargs=-1, required=True)
@option("--every", metavar="TIME", help="Such as 500ms or 2min; 1s by default.")
@out("Folder for the frames.", required=True)
@option("--model", metavar="MODEL", help="Pre-label them with this model.")
@finding
@finder
@as_json
def frames(**options: Any) -> None:
    """Take frames to label from VIDEO, without near-duplicates.

    With --find, a large model labels them, and VIDEO may also be a folder or a live camera.
    """
    _run("frames", show.frames, **options)


@commands.command()
@argument("data", metavar="DATA|VIDEO...", nargs=-1, required=True)
@out("Where the copy and its labels are kept; by default NAME-labelled.")
@option("--classes", default="", metavar="A,B,...", help="Classes to offer. The page can add more.")
@option("--model", metavar="MODEL", help="Pre-label the frames with this model.")
@finding
@finder
@settings
@option("--host", default="127.0.0.1", metavar="ADDRESS", help="Any but loopback needs a token.")
@option("--port", type=int, help="8341 by default, or a free one if that is taken.")
@option(
    "--token",
    envvar="VEDETTE_TOKEN",
    metavar="TEXT",
    help="16 characters or more; best set as VEDETTE_TOKEN.",
)
@option("--certificate", metavar="FILE", help="A PEM file, for HTTPS.")
@option("--key", metavar="FILE", help="The certificate's key.")
@as_json
def label(**options: Any) -> None:
    """Draw and correct boxes on a page, and train from there.

    It takes a data set, a folder of pictures, a video or a live camera, and works on a copy.
    """
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    _run("label", show.labelled, stop=stop, **options)


@commands.command()
@argument("data")
@option("--task", metavar="NAME", help="detect or segment; by default boxes if DATA has any.")
@out("Folder for the contact sheet; by default a temporary one.")
@as_json
def check(**options: Any) -> None:
    """Show what is read from DATA, and every problem with it."""
    _run("check", show.check, **options)


@commands.command()
@argument("data")
@option("--to", required=True, metavar="FORMAT", help="coco, yolo, voc or masks.")
@out("A new or empty folder.", required=True)
@as_json
def convert(**options: Any) -> None:
    """Copy DATA into another label format."""
    _run("convert", show.convert, **options)


@commands.command()
@argument("data")
@argument("more", metavar="[MORE]...", nargs=-1)
@finding
@option(
    "--model",
    metavar="NAME|RUN",
    help="One of `vedette models`, or a run to fine-tune. "
    "By default scout-n; scout-s with --find; scout-seg for masks.",
)
@option("--recipe", metavar="NAME", help="A paper's protocol: ships, craters or guard-plates.")
@size
@option("--minutes", type=float, help="Time for loading and training.")
@option("--epochs", type=int, help="Passes over the data. With neither: 100, or 10 minutes if sooner.")
@option(
    "--teacher", metavar="MODEL", help="A run or an ONNX detector to distil from, or the model for --find."
)
@settings
@option("--seed", type=int, help="Seed of all randomness; 0 by default.")
@out("The run folder; by default under runs/.")
@option("--resume", is_flag=True, help="Go on with a run that was stopped or killed.")
@as_json
def train(data: str, more: tuple[str, ...], **options: Any) -> None:
    """Train a model on DATA, export it and write a report.

    MORE data sets, such as reviewed frames, are learned from but never validated on.
    With --find or an ONNX --teacher, each may also be a video or a folder of pictures with no labels,
    and with --find a live camera.
    """
    _run("train", show.exported, data=[data, *more], **options)


@commands.command("eval")
@argument("model", metavar="[MODEL]")
@argument("data", metavar="DATA", required=False)
@option("--split", default="val", metavar="NAME", help="train, val (the default), test or all.")
@option("--predictions", metavar="FILE", help="Score these COCO results, and no MODEL.")
@conf
@option("--max-detections", default=100, help="Counted towards AP, per image and class; 100 by default.")
@option("--robustness", is_flag=True, help="Score again under simulated rotation, light, noise and weather.")
@option("--craters", is_flag=True, default=None, help="Score objects one by one, by diameter.")
@tile
@out("Folder for a page of curves, confusions and the worst images.")
@engine
@as_json
def evaluate(**options: Any) -> None:
    """Score MODEL, or another tool's results, on DATA."""
    _run("eval", show.scores, **options)


@commands.command()
@argument("data")
@option("--models", metavar="A,B,...", help="Networks from `vedette models`.")
@option("--recipe", metavar="NAME", help="A paper's table and protocol: ships, craters or guard-plates.")
@option("--seeds", default=1, help="How many times to train each row; 1 by default.")
@size
@option("--minutes", type=float, help="Time for each run, in place of equal epochs.")
@option("--epochs", type=int, help="For each run; by default 30, or the recipe's.")
@settings
@out("The folder, by default under runs/. The same command goes on there.")
@as_json
def compare(**options: Any) -> None:
    """Train several networks alike on DATA, and tabulate accuracy, size and speed."""
    _run("compare", show.comparison, **options)


@commands.command()
@argument("run")
@option("--speedup", default=2.0, metavar="X", help="Against RUN's own model.onnx; 2 by default.")
@option("--max-loss", default=2.0, metavar="POINTS", help="Of mAP50-95 or F1; 2 by default.")
@option("--minutes", default=10.0, help="Time for pruning and recovering; 10 by default.")
@moved
@settings
@out("A new run folder; by default under runs/.")
@as_json
def shrink(**options: Any) -> None:
    """Prune, distil and quantise RUN into a faster model."""
    _run("shrink", show.shrunk, **options)


@commands.command()
@argument("run")
@option("--format", metavar="NAME", help="For other tools: yolo (ONNX in Ultralytics' layout) or ncnn.")
@option("--out", metavar="PATH", help="With --format, the file or folder; by default named after RUN.")
@option("--size", metavar="N|WxH", help="With --format, the input size; by default the model's own.")
@option("--precision", default="auto", metavar="NAME", help="auto, float or int8.")
@moved
@as_json
def export(**options: Any) -> None:
    """Write RUN's model.onnx again, or a model for other tools, and score it."""
    _run("export", show.exported_as if options["format"] else show.exported, **options)


@commands.command()
@argument("model")
@argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@conf
@out("Folder for annotated pictures and videos, and a segmenter's masks.")
@option(
    "--features", is_flag=True, help="Also draw feature and attention maps; needs a run folder and --out."
)
@tile
@cluster
@engine
@option("--exact", is_flag=True, help="Decode large video exactly, as --out does.")
@option("--track", is_flag=True, help="Follow each object through a video, and give it an id.")
@option("--mot", metavar="DIR", help="Also write each video's tracks there, in MOTChallenge's format.")
@as_json
def predict(as_json: bool, **options: Any) -> None:
    """Find objects or regions in images, folders and videos."""
    from vedette.api.predict import results

    show.predictions(results(**options), as_json, options["out"])


@commands.command()
@argument("site", required=False)
@option("--stay", is_flag=True, help="Keep the page up after all files have ended.")
@option("--check", is_flag=True, help="Only test the file, each camera and each output.")
@option(
    "--template",
    metavar="NAME",
    help="Print a site file to start from: yard, building-site, port or guard-plates.",
)
@as_json
def watch(site: str | None, stay: bool, check: bool, template: str | None, as_json: bool) -> None:
    """Watch the cameras of the site file SITE, raise alarms and serve the page."""
    if bool(site) == bool(template):
        raise VedetteError("Give a site file, or --template NAME to print one.")
    from vedette.watching.service import template as site_template

    if not site:
        return print(site_template(template or ""), end="")
    if check:
        from vedette.watching.checking import require_ok

        rows = vedette.watch(site, check=True)
        print(json.dumps(rows)) if as_json else show.checked(rows)
        return require_ok(rows)
    stop, reload = threading.Event(), threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, lambda *_: reload.set())
    vedette.watch(
        site, on_event=lambda event: show.event(event, as_json), stay=stay, stop=stop, reload=reload
    )


@commands.command()
@argument("site")
@option("--truth", metavar="FILE", help="A CSV of what really happened, to score and tune the rules on.")
@option(
    "--video",
    multiple=True,
    metavar="CAMERA=FILE",
    callback=key_values,
    help="A camera's recording; repeatable.",
)
@option("--began", metavar="TIME", help="When the recordings began, if the truth is a live camera's history.")
@out("Folder for the page of mistakes; by default a temporary one.")
@as_json
def replay(**options: Any) -> None:
    """Run the rules of the site file SITE on recordings, with no outputs and no store."""
    _run("replay", show.replay, **options)


@commands.command()
@argument("model")
@argument("raster")
@out("A new or empty folder, or that of a survey to go on with.", required=True)
@option("--area", metavar="POLYGON", help='A vector file, WKT, or corners as "lon,lat lon,lat ...".')
@option("--radius", metavar="LENGTH", help="Of landing circles, such as 500m; 20px by default.")
@conf
@option("--levels", type=int, help="The most scales to look at; 1 is the raster's own alone.")
@option("--shadow", type=int, metavar="GREY", help="The level, of 255, up to which ground is unknown.")
@cluster
@engine
@as_json
def survey(**options: Any) -> None:
    """Catalogue the craters in RASTER, and map its hazards."""
    _run("survey", show.survey, **options)


@commands.command()
@argument("model")
@argument("video", required=False)
@as_json
def bench(**options: Any) -> None:
    """Show where the time goes, by engine and on VIDEO by stage."""
    _run("bench", show.bench, **options)


@commands.command()
@option("--classes", default=80, help="Classes to count for; 80 by default.")
@as_json
def models(**options: Any) -> None:
    """List the networks, with parameters and FLOPs at 416x416, and the ready-trained models."""
    _run("models", show.models, **options)


@commands.command()
@out("The folder to carry over.", required=True)
@finder
@as_json
def weights(**options: Any) -> None:
    """Copy the starting weights and the teachers of --find, for a site with no internet."""
    _run("weights", show.weights, **options)


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # torch may load it, and it would report what is left as leaks
        gc.freeze()


def main() -> None:
    # OpenVINO imports its model converter if it can. No command uses it, and it takes longer than the rest.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    atexit.register(_skip_last_collection)
    commands(prog_name="vedette")
