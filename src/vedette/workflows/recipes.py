"""Each paper's training protocol: a network, its settings and, for one of them, a teacher."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from vedette.core.errors import unknown


@dataclass(frozen=True)
class Recipe:
    model: str
    settings: dict[str, Any]
    teacher: str | None = None  # a network that is trained first, in the same way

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
    "ships": Recipe("mhsa-yolo", _YOLO | {"size": 416, "val_share": 1000 / 7000, "test_share": 1500 / 7000}),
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
    ),
    "guard-plates": Recipe(
        "a-yolov5s", _YOLO | {"size": 608, "val_share": 0.1, "test_share": 0.1}, "yolov5s"
    ),
}


def recipe_named(name: str) -> Recipe:
    if name not in RECIPES:
        raise unknown("recipe", name, RECIPES)
    return RECIPES[name]
