"""Training across the processes that `torchrun` starts. Each has its own batches; all take the same steps."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, distributed

from vedette.core.errors import VedetteError


def size() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def rank() -> int:
    """The first, 0, leads: it validates, writes the run and exports."""
    return distributed.get_rank() if size() > 1 else 0


@contextmanager
def joined() -> Iterator[None]:
    """Does nothing in a process that `torchrun` did not start."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "RANK" not in os.environ or size() > 1:
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
    distributed.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def agreed[T](value: T) -> T:
    """The leader's value, once it has come this far."""
    values = [value]
    if size() > 1:
        distributed.broadcast_object_list(values, device=torch.device("cpu"))
    return values[0]


def require_same(value: object, refusal: str) -> None:
    """Every process waits here for all the others."""
    values: list[object] = [value] * size()
    if size() > 1:
        distributed.all_gather_object(values, value)
    if any(other != value for other in values):
        raise VedetteError(refusal)


def average(tensors: Sequence[Tensor]) -> None:
    """In place, over all processes."""
    if size() > 1:
        distributed.all_reduce(flat := torch.cat([tensor.reshape(-1) for tensor in tensors]))
        for tensor, part in zip(
            tensors, (flat / size()).split([tensor.numel() for tensor in tensors]), strict=True
        ):
            tensor.copy_(part.view(tensor.shape))
