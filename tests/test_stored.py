"""What users have stored must keep opening. Change these values only together with a migration."""

from hashlib import sha256

import numpy as np
import pytest
import torch

from vedette.core.card import Card
from vedette.nets.engine import TorchEngine
from vedette.nets.store import read_net, write_tensors
from vedette.nets.variants import build
from vedette.runtime.model import Model

FORMAT_1 = """{"format": 1, "network": "scout-n", "classes": ["ship", "buoy"], "size": [96, 64],
"layers": {"blocks": [[0, 1, 2, 5], [0, 1, 2]], "width": 64, "head_kernels": [1, 3, 3]},
"strides": [8, 16, 32], "task": "detect", "confidence": 0.4, "nms_iou": 0.6, "precision": "float",
"preprocessing": {"layout": "NHWC", "dtype": "uint8", "channels": "RGB", "fit": "top-left", "pad": 114},
"scores": {}, "trained_on": {}, "export": {}}"""


def made_up(name, shape):
    """Weights that follow from name and shape, so a renamed or reshaped layer changes the answer."""
    random = np.random.RandomState(int(sha256(name.encode()).hexdigest()[:8], 16))  # a frozen stream
    if len(shape) == 4:
        return random.normal(0, 1, shape) / np.sqrt(np.prod(shape[1:])) / (100 if shape[1] == 3 else 1)
    return (
        random.uniform(0.8, 1.2, shape) if name.endswith(("weight", "var")) else random.normal(0, 0.1, shape)
    )


def test_format_1_weights_still_give_the_same_boxes(tmp_path):
    card = Card.loads(FORMAT_1, "the stored card")
    layout = build(card).state_dict()
    weights = {
        name: torch.tensor(made_up(name, value.shape), dtype=value.dtype) for name, value in layout.items()
    }
    write_tensors(tmp_path / "model.safetensors", weights, card)
    picture = np.random.RandomState(0).randint(0, 256, (100, 180, 3)).astype(np.uint8)
    found = Model(TorchEngine(*read_net(tmp_path / "model.safetensors"))).predict(picture)
    assert [*found.xyxy[0], 100 * found.scores[0], found.class_ids[0]] == pytest.approx(
        [68.99, 1.17, 179.7, 96.92, 63.94, 0.0], abs=0.05
    )
