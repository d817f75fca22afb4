"""Getting the most out of the machine that trains."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import torch
from torch import Tensor, nn

from vedette.core.errors import VedetteError
from vedette.training.settings import Settings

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


class _Float32Conv(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return super().forward(x.float()).to(x.dtype)


def avoid_slow_kernels(net: nn.Module) -> None:
    """On a CPU, two depthwise gradients have no fast kernel, and would take half of every step."""
    for name, layer in net.named_modules():
        if type(layer) is nn.Conv2d and layer.groups > 1:
            if layer.stride[0] > 1:  # the input's gradient in bfloat16: 50 times slower than in float32
                layer.__class__ = _Float32Conv
            if layer.kernel_size[0] > 3 and name.startswith("backbone."):  # a wide kernel's own gradient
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
