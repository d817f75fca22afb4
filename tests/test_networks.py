"""One suite that every variant passes."""

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file

from vedette.core.decode import BOX_CHANNELS, grid
from vedette.exporting import graph
from vedette.nets.engine import TorchEngine
from vedette.nets.mobilenet import MobileNetV4
from vedette.nets.pretrained import MOBILENET_V4
from vedette.nets.store import read_net, write_tensors
from vedette.nets.variants import VARIANTS, build, new_card
from vedette.runtime import engines

PICTURE = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)


@pytest.fixture(params=VARIANTS)
def network(request):
    torch.manual_seed(0)
    card = new_card(request.param, ("a", "b", "c"), (96, 64))
    return build(card, pretrained=True), card


def test_a_row_per_cell_and_gradients_for_every_trained_weight(network):
    net, card = network
    output = net(torch.tensor(np.stack([PICTURE, PICTURE[::-1]])))
    assert output.shape == (2, len(grid(card.size, card.strides)), BOX_CHANNELS + 3)
    output.square().sum().backward()
    assert all(
        weight.grad is not None and weight.grad.any() for weight in net.parameters() if weight.requires_grad
    )


def test_saved_and_exported_copies_agree_with_torch(network, tmp_path):
    net, card = network
    expected = TorchEngine(net, card).run(PICTURE)
    write_tensors(tmp_path / "m.safetensors", net.state_dict(), card)
    assert np.array_equal(TorchEngine(*read_net(tmp_path / "m.safetensors")).run(PICTURE), expected)
    graph.save(graph.to_onnx(net, card.size), card, tmp_path / "m.onnx")
    assert b".py" not in (tmp_path / "m.onnx").read_bytes()[:20_000]
    for name in engines.installed():
        engine = engines.open_engine(tmp_path / "m.onnx", name)
        assert engine.card == card
        # OpenVINO computes in bfloat16 where the CPU has it.
        assert engine.run(PICTURE) == pytest.approx(expected, abs=0.1 if name == "openvino" else 1e-3)


def test_the_folded_stem_computes_what_the_original_does():
    weights = load_file(MOBILENET_V4.locate())
    original = timm.create_model("mobilenetv4_conv_small").eval()
    original.load_state_dict(weights)
    x = torch.tensor(PICTURE).float().permute(2, 0, 1)[None]
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    expected = original.blocks[0](original.bn1(original.conv_stem((x / 255 - mean) / std)))
    # The top and left edges differ: there the padding is black and not the mean colour.
    error = (MobileNetV4([[0], [0]], weights).stem(x) - expected)[..., 1:, 1:]
    assert error.std() < 0.1 * expected.std()  # what is left is the rounding to INT8
