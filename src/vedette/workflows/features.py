"""`predict --features`: what a network sees in a picture, drawn as heat maps."""

from collections.abc import Callable

import cv2
import numpy as np

from vedette.core.files import PathLike
from vedette.core.letterbox import fitted, pad, resize, size_of
from vedette.core.run import find_weights
from vedette.media.draw import contact_sheet, draw_tag
from vedette.workflows.extras import require_training

_CELL = (384, 384)


def feature_drawer(model: PathLike) -> Callable[[np.ndarray], np.ndarray]:
    """A function from an RGB picture to a sheet of its maps. It needs torch: ONNX keeps no inner maps."""
    weights = find_weights(model)
    require_training("Drawing features")
    from vedette.nets.maps import inner_maps
    from vedette.nets.store import read_net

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
