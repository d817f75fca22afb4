"""Training across the processes that `torchrun` starts. Each has its own batches; all take the same steps."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, distributed

from vedette.utils.errors import VedetteError


def world_size() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def rank() -> int:
    """Returns this process's rank. Rank 0 validates, writes the run and exports."""
    return distributed.get_rank() if world_size() > 1 else 0


@contextmanager
def joined() -> Iterator[None]:
    """Does nothing in a process that `torchrun` did not start."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "RANK" not in os.environ or world_size() > 1:
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
    distributed.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def broadcast[T](value: T) -> T:
    """Returns rank 0's value on every rank. It waits for rank 0."""
    values = [value]
    if world_size() > 1:
        distributed.broadcast_object_list(values, device=torch.device("cpu"))
    return values[0]


def require_same(value: object, refusal: str) -> None:
    """Every process waits here for all the others."""
    values: list[object] = [value] * world_size()
    if world_size() > 1:
        distributed.all_gather_object(values, value)
    if any(other != value for other in values):
        raise VedetteError(refusal)


def all_reduce_mean(tensors: Sequence[Tensor]) -> None:
    """Replaces each tensor with its mean over all ranks, in place."""
    if world_size() > 1:
        distributed.all_reduce(flat := torch.cat([tensor.reshape(-1) for tensor in tensors]))
        for tensor, part in zip(
            tensors, (flat / world_size()).split([tensor.numel() for tensor in tensors]), strict=True
        ):
            tensor.copy_(part.view(tensor.shape))
