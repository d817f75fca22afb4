"""The commands. Each hands its arguments to the verb of the same name and shows the result."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import vedette
from vedette.cli import show
from vedette.core.errors import VedetteError
from vedette.core.progress import say

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Data = Annotated[Path, Argument(metavar="DATA", help="A YOLO, Pascal VOC, COCO or labelme folder.")]
Model = Annotated[Path, Argument(metavar="MODEL", help="A run folder or a model file.")]
Json = Annotated[bool, Option("--json", help="Print only JSON on standard output.")]
Conf = Annotated[float | None, Option(help="Confidence threshold; by default the model's own.")]
Engine = Annotated[str, Option(help="auto, openvino or onnxruntime.")]


def _finish(result: Any, as_json: bool, describe: Callable[[Any], None]) -> None:
    if as_json:
        print(json.dumps(result))
    else:
        describe(result)


def _version(wanted: bool) -> None:
    if wanted:
        print(f"vedette {vedette.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """From a folder of labelled images to a small, fast detector on a CPU."""


@app.command()
def demo(
    out: Annotated[Path | None, Option(help="A new folder; by default under runs/.")] = None,
    minutes: Annotated[float, Option(help="Time to train for.")] = 0.75,
    as_json: Json = False,
) -> None:
    """Draw a simulated data set, train on it and run the model on a clip."""
    _finish(vedette.demo(out=out, minutes=minutes), as_json, show.demo)


@app.command()
def check(
    data: Data,
    out: Annotated[
        Path | None, Option(help="Folder for the contact sheet; by default a temporary one.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show what is read from a data set, and every problem with it."""
    _finish(vedette.check(data, out=out), as_json, show.check)


@app.command()
def convert(
    data: Data,
    to: Annotated[str, Option(help="coco, yolo or voc.")],
    out: Annotated[Path, Option(help="A new or empty folder.")],
    as_json: Json = False,
) -> None:
    """Copy a data set into another label format."""
    _finish(vedette.convert(data, to=to, out=out), as_json, show.convert)


@app.command()
def train(
    data: Data,
    model: Annotated[
        str | None, Option(metavar="NAME|RUN", help="scout-n (the default), scout-s, or a run to fine-tune.")
    ] = None,
    size: Annotated[
        str | None, Option(metavar="N|WxH", help="Input size; by default chosen from the data.")
    ] = None,
    minutes: Annotated[float | None, Option(help="Time for loading and training.")] = None,
    epochs: Annotated[
        int | None, Option(help="Passes over the data. With neither: 100, or 10 minutes if sooner.")
    ] = None,
    pairs: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any other setting; repeatable.")
    ] = None,
    seed: Annotated[int | None, Option(help="Seed of all randomness; 0 by default.")] = None,
    out: Annotated[Path | None, Option(metavar="RUN", help="The run folder; by default under runs/.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with a run that was stopped or killed.")] = False,
    as_json: Json = False,
) -> None:
    """Train a detector, export it and write a report."""
    for pair in pairs or ():
        if "=" not in pair:
            raise VedetteError(f"--set takes KEY=VALUE, such as lr=0.002, not {pair!r}.")
    settings = dict(pair.split("=", 1) for pair in pairs or ())
    result = vedette.train(
        data,
        model=model,
        size=size,
        minutes=minutes,
        epochs=epochs,
        set=settings,
        seed=seed,
        out=out,
        resume=resume,
    )
    _finish(result, as_json, show.exported)


@app.command("eval")
def evaluate(
    model: Annotated[
        Path, Argument(metavar="[MODEL]", help="A run folder or a model file; none with --predictions.")
    ],
    data: Annotated[Path | None, Argument(metavar="DATA", help="A labelled folder.")] = None,
    split: Annotated[str, Option(help="train, val, test or all.")] = "val",
    predictions: Annotated[
        Path | None, Option(metavar="FILE", help="Score these COCO results instead.")
    ] = None,
    conf: Conf = None,
    max_detections: Annotated[int, Option(help="Counted towards AP, per image and class.")] = 100,
    out: Annotated[
        Path | None, Option(help="Folder for a page of curves, confusions and worst images.")
    ] = None,
    engine: Engine = "auto",
    as_json: Json = False,
) -> None:
    """Score a model, or another tool's results, on labelled data."""
    result = vedette.eval(
        model,
        data,
        split=split,
        predictions=predictions,
        conf=conf,
        max_detections=max_detections,
        out=out,
        engine=engine,
    )
    _finish(result, as_json, show.scores)


@app.command()
def export(
    run: Annotated[Path, Argument(metavar="RUN", help="A run folder.")],
    precision: Annotated[str, Option(help="auto, float or int8.")] = "auto",
    data: Annotated[Path | None, Option(help="The run's data set, if it has moved.")] = None,
    as_json: Json = False,
) -> None:
    """Write a run's model.onnx again, with its measured accuracy and speed."""
    _finish(vedette.export(run, precision=precision, data=data), as_json, show.exported)


@app.command()
def predict(
    model: Model,
    sources: Annotated[list[Path], Argument(metavar="SOURCE...", help="Images, videos and folders.")],
    conf: Conf = None,
    out: Annotated[Path | None, Option(help="Folder for annotated pictures and videos.")] = None,
    engine: Engine = "auto",
    as_json: Json = False,
) -> None:
    """Find objects in images, folders and videos."""
    from vedette.workflows.predict import results

    show.predictions(results(model, sources, conf, out, engine), as_json, out)


@app.command()
def bench(
    model: Model,
    video: Annotated[
        Path | None, Argument(metavar="[VIDEO]", help="Also time each stage on this video.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show where the time goes on this machine."""
    _finish(vedette.bench(model, video), as_json, show.bench)


@app.command()
def models(classes: Annotated[int, Option(help="Classes to count for.")] = 80, as_json: Json = False) -> None:
    """List the networks, with their parameters and FLOPs at 416x416."""
    _finish(vedette.models(classes=classes), as_json, show.models)


@app.command()
def weights(out: Annotated[Path, Option(help="The folder to carry.")], as_json: Json = False) -> None:
    """Copy the starting weights to a folder, for a site with no internet."""
    _finish(vedette.weights(out=out), as_json, show.weights)


def main() -> None:
    try:
        app(prog_name="vedette")
    except VedetteError as error:
        say(f"Error: {error}")
        sys.exit(2)
    except OSError as error:  # a full disk, a read-only folder, a file where a folder should be
        say(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
        sys.exit(2)
