"""Each paper's training protocol, and the rows of its table."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from vedette.utils.errors import unknown


@dataclass(frozen=True)
class Row:
    """One row of a table that `compare` fills."""

    name: str
    model: str
    settings: dict[str, Any] = field(default_factory=dict)
    teacher: str | None = None  # the name of an earlier row

    def place(self, seed: int) -> str:
        """The folder of one of its runs."""
        return "-".join(re.findall(r"\w+", self.name.lower())) + f"/seed-{seed}"


def _rows(*models: str) -> tuple[Row, ...]:
    return tuple(Row(name, name) for name in models)


@dataclass(frozen=True)
class Recipe:
    model: str
    settings: dict[str, Any]
    rows: tuple[Row, ...]  # the paper's table, and then a `scout`
    teacher: str | None = None  # a network that is trained first, in the same way
    robustness: bool = False  # whether that table has scores under altered pictures

    def with_changes(self, asked: Mapping[str, Any]) -> dict[str, Any]:
        """The user's settings outrank the recipe's, and a time limit replaces its epochs."""
        own = {
            name: value for name, value in self.settings.items() if name != "epochs" or "minutes" not in asked
        }
        # The papers train on whole pictures.
        return {**own, "window": asked.get("size", own["size"]), **asked}


_YOLO = {
    "epochs": 100,
    "batch": 14,
    "optimiser": "sgd",
    "lr": 0.01,
    "backbone_lr_ratio": 1.0,
    "momentum": 0.937,
    "weight_decay": 0.0005,
    "warmup": 0.03,
    "schedule": "cosine",
    "final_lr_ratio": 0.2,
    "mosaic": 1.0,
    "scale": 0.5,
    "stretch": 0.0,
    "hue": 0.015,
    "focus": 0.0,
    "balance": 0.0,
}
RECIPES = {
    "ships": Recipe(
        "mhsa-yolo",
        _YOLO | {"size": 416, "val_share": 1000 / 7000, "test_share": 1500 / 7000},
        _rows("yolov5s", "yolov5s-pyramid", "yolov5s-parm", "mhsa-yolo", "scout-n"),
    ),
    "craters": Recipe(
        "ds-p4-unet",
        {
            "size": 416,
            "val_share": 0.2,
            "epochs": 200,
            "batch": 8,
            "optimiser": "adam",
            "lr": 0.001,
            "weight_decay": 0.0,
            "warmup": 0.0,
            "schedule": "plateau",
            "average": False,
            "best_by": "accuracy",
            "confidence": 0.5,
            "augment": "eightfold",
            "balance": 0.0,
        },
        _rows("unet", "p2-unet", "p4-unet", "p8-unet", "p16-unet", "ds-p4-unet", "scout-seg"),
        robustness=True,
    ),
    "guard-plates": Recipe(
        "a-yolov5s",
        _YOLO | {"size": 608, "val_share": 0.1, "test_share": 0.1},
        (
            Row("yolov5s", "yolov5s"),
            Row("yolov5s, alpha-CIoU", "yolov5s", {"box_loss": "alpha-ciou"}),
            Row("MobileNetV3", "a-yolov5s-se", {"box_loss": "ciou"}),
            Row("with CBAM", "a-yolov5s-cbam", {"box_loss": "ciou"}),
            Row("with NAM", "a-yolov5s", {"box_loss": "ciou"}),
            Row("NAM, alpha-CIoU", "a-yolov5s"),
            Row("all, distilled", "a-yolov5s", teacher="yolov5s"),
            *_rows("scout-n"),
        ),
        "yolov5s",
    ),
}


def recipe_named(name: str) -> Recipe:
    if name not in RECIPES:
        raise unknown("recipe", name, RECIPES)
    return RECIPES[name]
