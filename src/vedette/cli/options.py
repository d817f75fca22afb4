"""The options that several commands share."""

from collections.abc import Callable
from typing import Any

import click
from click import option

from vedette.utils.errors import VedetteError

as_json = option("--json", "as_json", is_flag=True, help="Print only JSON on standard output.")
conf = option("--conf", type=float, help="Confidence threshold; by default the model's own.")
engine = option("--engine", default="auto", metavar="NAME", help="auto, openvino or onnxruntime.")

tile = option("--tile/--no-tile", default=None, help="See large pictures at their own scale, tile by tile.")
cluster = option("--cluster", metavar="ADDRESS", help="A Dask scheduler, whose workers run the model.")


def key_values(_: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise VedetteError(f"{parameter.opts[0]} takes {parameter.metavar}, not {pair!r}.")
    return dict(pair.split("=", 1) for pair in pairs)


settings = option(
    "--set",
    multiple=True,
    metavar="KEY=VALUE",
    callback=key_values,
    help="Any other training setting; repeatable.",
)
size = option("--size", metavar="N|WxH", help="Input size; by default chosen from the data.")
moved = option("--data", metavar="DATA", help="The run's data set, if it has moved.")


def finding(command: Any) -> Any:
    """The options that have a large model label the pictures."""
    for one in (
        option(
            "--record",
            default="3min",
            metavar="TIME",
            help="How long to record a live camera; 3min by default.",
        ),
        option("--frames", type=int, help="How many frames to choose."),
        option(
            "--example",
            multiple=True,
            metavar="CLASS=PICTURE:X1,Y1,X2,Y2",
            help="A box round one object; repeatable.",
        ),
        option(
            "--find", metavar="WORDS", help="What to label, such as person,car or 'van=van|delivery truck'."
        ),
    ):
        command = one(command)
    return command


finder = option("--teacher", metavar="NAME|DIR", help="The model for --find, on Hugging Face or in a folder.")


def out(meaning: str, required: bool = False) -> Callable[[Any], Any]:
    return option("--out", metavar="DIR", required=required, help=meaning)
