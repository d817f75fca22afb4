"""A torch network as a runtime engine, so that training validates through the deployed code."""

import threading

import numpy as np
import torch
from torch import nn

from vedette.core.card import Card


class TorchEngine:
    name = "torch"

    def __init__(self, net: nn.Module, card: Card) -> None:
        self.card = card
        self._net = net.eval()
        self._device = next(net.parameters()).device
        self._lock = threading.Lock()  # torch spreads each call over all cores itself

    def run(self, image: np.ndarray, shared: bool = False) -> np.ndarray:
        with self._lock, torch.no_grad():
            output: np.ndarray = self._net(torch.from_numpy(image)[None].to(self._device))[0].cpu().numpy()
        return output
