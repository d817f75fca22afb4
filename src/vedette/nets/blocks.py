"""Layers that networks are made of."""

from torch import nn


def conv(inputs: int, outputs: int, kernel: int = 1) -> nn.Sequential:
    """Convolution, batch norm and ReLU, which every engine fuses into one step."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )
