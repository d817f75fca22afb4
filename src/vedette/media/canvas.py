"""A YUV canvas for video encoders. Drawing on it saves converting each frame to RGB and back."""

from dataclasses import dataclass

import cv2
import numpy as np

from vedette.core.letterbox import Size, size_of

BT601 = 6  # FFmpeg's number for the matrix of OpenCV's conversion


def _even(image: np.ndarray) -> np.ndarray:
    width, height = size_of(image)
    return cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)


@dataclass(frozen=True)
class YuvCanvas:
    """Limited-range YUV 4:2:0 with even sides."""

    pixels: np.ndarray  # (1.5 x height, width) uint8: Y, then U, then V
    colorspace: int = BT601

    @classmethod
    def from_rgb(cls, image: np.ndarray) -> YuvCanvas:
        return cls(cv2.cvtColor(_even(image), cv2.COLOR_RGB2YUV_I420))

    @property
    def size(self) -> Size:
        return self.pixels.shape[1], len(self.pixels) * 2 // 3

    def _split(self) -> list[np.ndarray]:
        width, height = self.size
        return [self.pixels[:height], *self.pixels[height:].reshape(2, height // 2, width // 2)]

    def paste(self, patch: np.ndarray, left: int, top: int) -> None:
        """Overwrites a part that lies inside the picture with an RGB patch."""
        for plane, part, step in zip(self._split(), self.from_rgb(patch)._split(), (1, 2, 2), strict=True):
            height, width = -(-len(patch) // step), -(-patch.shape[1] // step)
            plane[top // step :, left // step :][:height, :width] = part[:height, :width]
