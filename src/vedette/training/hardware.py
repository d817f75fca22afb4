"""Choosing the device and number type, and avoiding slow kernels."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cv2
import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad

from vedette.training.settings import Settings
from vedette.utils.errors import VedetteError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def choose_device(settings: Settings) -> tuple[torch.device, torch.dtype]:
    """The device, and the type to compute in: bfloat16 only where the hardware has it."""
    automatic = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(automatic if settings.device == "auto" else settings.device)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise VedetteError(f"device={device} is not available here. Try device=cpu.")
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    bfloat16 = native if settings.bfloat16 is None else settings.bfloat16
    return device, torch.bfloat16 if bfloat16 else torch.float32


class _FiveByFive(torch.autograd.Function):
    """A 5x5 depthwise convolution whose weight gradient is pieced together from four 3x3 ones."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, stride: int) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.stride = stride
        return conv2d(x, weight, None, stride, 2, groups=len(weight))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        (x, weight), stride = ctx.saved_tensors, ctx.stride
        gradient = gradients[0].contiguous(memory_format=torch.channels_last)

        def part(x: Tensor, weight: Tensor, padding: int, wanted: int) -> Tensor:
            shape = [stride] * 2, [padding] * 2, [1, 1], False, [0, 0], len(weight)
            mask = [index == wanted for index in range(3)]
            return torch.ops.aten.convolution_backward(gradient, x, weight, None, *shape, mask)[wanted]

        padded, own, small = pad(x, [2] * 4), torch.empty_like(weight), weight[..., :3, :3]
        for top, left in ((0, 0), (0, 2), (2, 0), (2, 2)):
            shifted = padded[..., top : top + x.shape[2] + 2, left : left + x.shape[3] + 2]
            own[..., top : top + 3, left : left + 3] = part(
                shifted.contiguous(memory_format=torch.channels_last), small, 0, 1
            )
        return part(x, weight, 2, 0), own, None


class _Depthwise(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        # With a stride, the input's gradient is 50 times slower in bfloat16 than in float32.
        dtype = torch.float32 if self.stride[0] > 1 else x.dtype
        with torch.autocast(x.device.type, enabled=False):
            cast, weight = x.to(dtype), self.weight.to(dtype)
            if self.kernel_size == (5, 5) and weight.requires_grad:
                return _FiveByFive.apply(cast, weight, self.stride[0]).to(x.dtype)
            return self._conv_forward(cast, weight, None).to(x.dtype)


def avoid_slow_kernels(net: nn.Module, fix_wide: bool) -> None:
    """On a CPU, two depthwise gradients have no fast kernel, and would take half of every step."""
    for layer in net.modules():
        if type(layer) is nn.Conv2d and layer.groups > 1 and layer.bias is None:
            layer.__class__ = _Depthwise
            if layer.kernel_size[0] > 3 and fix_wide:
                layer.requires_grad_(False)


@contextmanager
def tuned_process() -> Iterator[None]:
    """Process-wide switches for the length of a training loop."""
    glibc = ctypes.CDLL("libc.so.6") if platform.libc_ver()[0] == "glibc" else None
    threads = cv2.getNumThreads()
    cv2.setNumThreads(0)  # its pool would fight torch's for the cores
    if glibc:  # keep freed activations, or the kernel faults their pages in again at every step
        glibc.mallopt(_M_MMAP_THRESHOLD, 2**30)
        glibc.mallopt(_M_TRIM_THRESHOLD, 2**30)
    try:
        yield
    finally:
        cv2.setNumThreads(threads)
        if glibc:
            glibc.malloc_trim(0)
