"""Every setting of a training run. `--set KEY=VALUE` reaches each; the manual's table follows this file."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from vedette.core.card import LARGEST
from vedette.core.letterbox import Size, fitted
from vedette.data.splits import VAL_SHARE
from vedette.utils.errors import VedetteError, unknown

Precision = Literal["auto", "float", "int8"]
STEP = 32  # input sides are multiples of the coarsest stride


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    minutes: float | None = Field(None, gt=0)
    epochs: int | None = Field(None, gt=0)
    seed: int = Field(0, ge=0, lt=2**63)
    size: Size | None = None
    tile: bool | None = None
    zoom: float = Field(1.0, ge=1, le=4)
    normalise: bool = False
    window: Size | None = None
    batch: int | None = Field(None, gt=0, le=1024)
    pretrained: bool = True
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    bfloat16: bool | None = None
    cache_gb: float = Field(2.5, ge=0)
    val_images: int | None = Field(None, gt=0)
    val_share: float = Field(VAL_SHARE, gt=0, le=0.5)
    test_share: float = Field(0.0, ge=0, le=0.33)
    best_by: str | None = None
    tolerance: float = Field(0.0, ge=0, le=1)
    confidence: float | None = Field(None, gt=0, lt=1)
    precision: Precision = "auto"

    optimiser: Literal["muon", "sgd", "adam"] = "muon"
    schedule: Literal["linear", "cosine", "plateau"] = "linear"
    lr: float = Field(0.004, gt=0)
    final_lr_ratio: float = Field(0.02, ge=0, le=1)
    backbone_lr_ratio: float = Field(0.25, ge=0)
    weight_decay: float = Field(0.02, ge=0)
    momentum: float = Field(0.9, ge=0, lt=1)
    warmup: float = Field(0.03, ge=0, le=1)
    average: bool = True

    box_loss: Literal["diou", "ciou", "alpha-ciou"] = "diou"
    alpha: float = Field(3.0, ge=1, le=10)
    box_weight: float = Field(5.0, ge=0)
    bins_weight: float = Field(1.0, ge=0)
    top_k: int = Field(10, gt=0)
    teacher_weight: float = Field(1.0, ge=0)
    imitation_weight: float = Field(1.0, ge=0)

    augment: Literal["random", "eightfold"] = "random"
    flip: float = Field(0.5, ge=0, le=1)
    vertical_flip: float = Field(0.0, ge=0, le=1)
    transpose: float = Field(0.0, ge=0, le=1)
    rotate: float = Field(0.0, ge=0, le=1)
    mosaic: float = Field(0.0, ge=0, le=1)
    paste: float = Field(0.0, ge=0, le=1)
    scale: float = Field(0.3, ge=0, le=2)
    stretch: float = Field(0.1, ge=0, le=1)
    shift: float = Field(0.1, ge=0, le=0.5)
    colour: float = Field(1.0, ge=0, le=2)
    contrast: float = Field(0.0, ge=0, le=2)
    hue: float = Field(0.0, ge=0, le=0.5)
    degrade: float = Field(0.0, ge=0, le=1)
    focus: float = Field(0.8, ge=0, le=1)
    balance: float = Field(0.5, ge=0, le=1)

    def seen(self, picture: Size) -> Size:
        """The size at which the network sees a picture."""
        assert self.size
        enlarged = round(picture[0] * self.zoom), round(picture[1] * self.zoom)
        return enlarged if self.tile else fitted(picture, self.size)

    @field_validator("size", "window", mode="before")
    @classmethod
    def _sides(cls, value: Any) -> Size | None:
        """`416`, `416x256` or a pair."""
        if value is None:
            return None
        text = "x".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        if not (match := re.fullmatch(r"(\d+)(?:[xX](\d+))?", text)):
            raise ValueError("write it as 416 or 416x256")
        sides = int(match[1]), int(match[2] or match[1])
        width, height = (min(LARGEST, max(2 * STEP, round(side / STEP) * STEP)) for side in sides)
        if (width, height) != sides:
            raise ValueError(
                f"sides are multiples of {STEP} from {2 * STEP} to {LARGEST}, such as {width}x{height}"
            )
        return sides


def parse_settings(values: Mapping[str, Any]) -> Settings:
    for name in values:
        if name not in Settings.model_fields:
            raise unknown("setting", name, Settings.model_fields)
    try:
        return Settings(**values)
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ")
        raise VedetteError(
            f"{first['loc'][0]}={first['input']} will not do: {reason[0].lower()}{reason[1:]}."
        ) from error


def asked_for(settings: Mapping[str, Any] | None, **options: Any) -> dict[str, Any]:
    """Merges `--set` settings with the options that were given."""
    asked = {**(settings or {}), **{name: value for name, value in options.items() if value is not None}}
    if "minutes" in asked and "epochs" in asked:
        raise VedetteError("Give --minutes or --epochs, not both.")
    return asked
