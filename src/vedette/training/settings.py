"""Every setting of a training run. `--set KEY=VALUE` reaches each; the manual's table follows this file."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from vedette.core.errors import VedetteError, unknown
from vedette.core.letterbox import Size

STEP = 32  # input sides are multiples of the coarsest stride
LARGEST = 4096


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    minutes: float | None = Field(None, gt=0)
    epochs: int | None = Field(None, gt=0)
    seed: int = Field(0, ge=0, lt=2**63)
    size: Size | None = None
    window: Size | None = None
    batch: int | None = Field(None, gt=0, le=1024)
    pretrained: bool = True
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    bfloat16: bool | None = None
    cache_gb: float = Field(2.5, ge=0)
    val_images: int | None = Field(None, gt=0)
    precision: str = Field("auto", pattern="^(auto|float|int8)$")

    lr: float = Field(0.004, gt=0)
    backbone_lr_ratio: float = Field(0.25, ge=0)
    weight_decay: float = Field(0.02, ge=0)
    momentum: float = Field(0.9, ge=0, lt=1)
    warmup: float = Field(0.03, ge=0, le=1)
    box_weight: float = Field(5.0, ge=0)
    bins_weight: float = Field(1.0, ge=0)
    top_k: int = Field(10, gt=0)

    flip: float = Field(0.5, ge=0, le=1)
    scale: float = Field(0.3, ge=0, le=2)
    stretch: float = Field(0.1, ge=0, le=1)
    shift: float = Field(0.1, ge=0, le=0.5)
    colour: float = Field(1.0, ge=0, le=2)
    focus: float = Field(0.8, ge=0, le=1)
    balance: float = Field(0.5, ge=0, le=1)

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
