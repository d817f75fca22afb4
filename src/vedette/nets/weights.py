"""Weight files: safetensors with the card inside. Nothing is pickled."""

from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from vedette.core.card import Card
from vedette.nets.blocks import Network
from vedette.nets.variants import build, lookup
from vedette.utils import files
from vedette.utils.errors import VedetteError
from vedette.utils.marks import KEY


def write_tensors(path: Path, tensors: Mapping[str, Tensor], card: Card, **notes: str) -> None:
    plain = {name: value.detach().cpu().contiguous() for name, value in tensors.items()}
    files.write(path, safetensors.torch.save(plain, {KEY: card.dumps(), **notes}))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], Card, dict[str, str]]:
    try:
        with safe_open(path, "pt", backend="pread") as file:  # mapping it would need a path in UTF-8
            card = Card.loads((notes := file.metadata() or {}).get(KEY), path)
            return file.get_tensors(), card, notes
    except SafetensorError as error:
        raise VedetteError(f"{path} is not a safetensors file, or is damaged.") from error


def model_tensors(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Returns the model's tensors without a checkpoint's others, which have a slash in their names."""
    return {name: value for name, value in tensors.items() if "/" not in name}


def read_net(path: Path) -> tuple[Network, Card]:
    """The network in a weights file or a checkpoint, ready to predict."""
    tensors, card, _ = read_tensors(path)
    if not lookup(card.network):
        raise VedetteError(f"{path} holds a {card.network!r}, which this Vedette lacks. Upgrade it.")
    try:
        with torch.device("meta"):  # a false card could ask for any amount of memory
            shapes = {name: value.shape for name, value in build(card).state_dict().items()}
        if shapes != {name: value.shape for name, value in model_tensors(tensors).items()}:
            raise ValueError("the shapes differ")
        (net := build(card)).load_state_dict(model_tensors(tensors))
    except (
        RuntimeError,
        TypeError,
        ValueError,
        AttributeError,
        LookupError,
        ArithmeticError,
        VedetteError,
    ) as error:
        raise VedetteError(
            f"{path} is damaged: its weights do not fit the {card.network} on its card."
        ) from error
    return net.eval(), card
