"""A network's feature and attention maps, drawn as heat maps for `predict --features`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from vedette.core.letterbox import fitted, pad, resize, size_of
from vedette.media.draw import contact_sheet, draw_tag
from vedette.nets.blocks import Network
from vedette.nets.weights import read_net

_CELL = (384, 384)


@torch.no_grad()
def inner_maps(net: Network, image: np.ndarray) -> dict[str, np.ndarray]:
    """Titled (h, w) maps of a letterboxed picture: each level's mean magnitude, then spatial attention."""
    attention: list[Tensor] = []

    def record(layer: Any, inputs: tuple[Tensor, ...]) -> None:
        attention.extend(layer.attention_maps(*inputs)[0])

    hooks = [
        layer.register_forward_pre_hook(record) for layer in net.modules() if hasattr(layer, "attention_maps")
    ]
    features = net.eval().features(torch.from_numpy(image)[None])
    for hook in hooks:
        hook.remove()
    maps = {name: values[0].abs().mean(0) for name, values in features.items()}
    maps |= {f"attention {number}": values for number, values in enumerate(attention, 1)}
    return {title: values.numpy() for title, values in maps.items()}


def feature_drawer(weights: Path) -> Callable[[np.ndarray], np.ndarray]:
    """A function from an RGB picture to a sheet of its maps."""
    net, card = read_net(weights)

    def draw(image: np.ndarray) -> np.ndarray:
        width, height = fitted(size_of(image), card.size)
        preview = resize(image, fitted(size_of(image), _CELL))
        cells = {"picture": preview.copy()}
        for title, values in inner_maps(net, pad(resize(image, (width, height)), card.size)).items():
            heat = resize(resize(values, card.size)[:height, :width], size_of(preview))
            levels = ((heat - heat.min()) * (255 / (np.ptp(heat) or 1))).astype(np.uint8)
            colours = cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB)
            cells[f"{title}: {heat.min():.4g} to {heat.max():.4g}"] = cv2.addWeighted(
                preview, 0.3, colours, 0.7, 0
            )
        for title, cell in cells.items():
            draw_tag(cell, title, 0, 0, (255, 255, 255))
        return contact_sheet(list(cells.values()), size_of(preview), columns=4)

    return draw
