"""Each block against its formula, on values small enough to work by hand."""

import copy
import math

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn.functional import conv2d, max_pool2d, pixel_unshuffle

from vedette.nets.attention import CbamChannels, CbamPixels, NamChannels, NamPixels
from vedette.nets.csp import C3, Bottleneck, Spp, focus
from vedette.nets.mobilenet_v3 import MobileNetV3
from vedette.nets.mobilenet_v4 import MobileNetV4
from vedette.nets.necks import SimplifiedPyramid, WeightedSum
from vedette.nets.parm import Parm, SelfAttention
from vedette.nets.pretrained import MOBILENET_V3, MOBILENET_V4
from vedette.nets.unet import UNet
from vedette.training.hardware import avoid_slow_kernels


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


def values(tensor):
    return pytest.approx(tensor.detach().flatten().tolist(), abs=1e-4)


def fill(layer, weight, bias=0.0):
    layer.weight.data = torch.tensor(weight, dtype=torch.float).expand(layer.weight.shape).clone()
    layer.bias.data.fill_(bias)


def test_focus_is_space_to_depth_and_a_3x3_convolution():
    layer, x = focus(4)[0], torch.randn(1, 3, 8, 12)
    assert torch.allclose(
        layer(x), conv2d(pixel_unshuffle(x, 2), pixel_unshuffle(layer.weight, 2), padding=1), atol=1e-5
    )


def test_spp_pools_over_5_9_and_13():
    spp, x = Spp(2), torch.randn(1, 2, 20, 17)
    spp.narrow = spp.join = nn.Identity()
    assert torch.equal(spp(x), torch.cat([max_pool2d(x, k, 1, k // 2) for k in (1, 5, 9, 13)], dim=1))


def test_c3_sends_half_round_its_bottlenecks():
    block = C3(2, 2, depth=2, block=lambda channels: Bottleneck(channels, shortcut=True))
    block.through[0] = block.round = block.join = block.through[1].convs = block.through[2].convs = (
        nn.Identity()
    )
    assert block(torch.ones(1, 1, 1, 1)).flatten().tolist() == [4, 1]


def test_self_attention_on_worked_values():
    """One channel and two cells, 1 and 2, so q = k = v = x. Rh = 0.5 and Rw = (0, -3)."""
    attend = SelfAttention(1, heads=1, table=2)
    for layer in (attend.query, attend.key, attend.value, attend.output):
        fill(layer, 1)
    attend.rows.data, attend.columns.data = torch.tensor([[0.5, 0.5]]), torch.tensor([[0.0, -3.0]])
    # The keys with their places are 1.5 and -0.5, so the logits differ by 2 q.
    expected = [1 * sigmoid(2 * q) + 2 * sigmoid(-2 * q) for q in (1, 2)]
    assert expected == values(attend(torch.tensor([[[[1.0, 2.0]]]])))


def test_self_attention_has_scaled_heads_and_places_that_act():
    attend, x = SelfAttention(8, heads=2, table=3), torch.randn(1, 8, 3, 3)
    q, k, v = (layer(x)[0].flatten(1).T for layer in (attend.query, attend.key, attend.value))
    places = torch.stack([attend.rows[:, i] + attend.columns[:, j] for i in range(3) for j in range(3)])
    heads = [
        ((q[:, h] @ k[:, h].T + q[:, h] @ places[:, h].T) / 2).softmax(1) @ v[:, h]
        for h in (slice(4), slice(4, 8))
    ]
    assert torch.allclose(attend(x), attend.output(torch.cat(heads, 1).T.reshape(x.shape)), atol=1e-5)
    assert not torch.allclose(attend(x.flip(3)).flip(3), attend(x), atol=1e-3)


def test_parm_has_a_residual():
    parm, x = Parm(4), torch.randn(2, 4, 2, 3)
    fill(parm.attend.output, 0, bias=1)
    assert torch.allclose(parm(x), x + 1)


def test_fusion_weights_are_normalised_and_never_negative():
    fuse = WeightedSum(3)
    fuse.weights.data = torch.tensor([1.0, 3.0, -5.0])
    assert fuse(torch.tensor([[4.0], [8.0], [100.0]])).item() == pytest.approx(7, abs=1e-3)


def test_the_simplified_pyramid_follows_the_papers_equations():
    neck = SimplifiedPyramid()
    neck.narrow5 = neck.narrow4 = neck.down3[1] = neck.down4[1] = nn.Identity()
    for node in (neck.p4, neck.n3, neck.n4, neck.n5):
        node[1] = node[2] = nn.Identity()
    c3 = torch.zeros(1, 1, 4, 4)
    c3[..., 0, 0] = 6
    n3, n4, n5 = neck(c3, torch.full((1, 1, 2, 2), 4.0), torch.full((1, 1, 1, 1), 8.0))
    # P4 = (4 + 8) / 2; N3 = (C3 + 6) / 2; N4 = (4 + 6 + max N3) / 3; N5 = (8 + max N4) / 2
    found = [*n3[0, 0, 0, :2].tolist(), *n4[0, 0, 0].tolist(), n5.item()]
    assert found == pytest.approx([6, 3, 16 / 3, 13 / 3, 20 / 3], abs=1e-2)


def test_squeeze_excite_on_worked_values():
    excite = MobileNetV3("se").c3[2][0].se
    fill(excite.conv_reduce, 1 / 16)
    fill(excite.conv_expand, 1 / 8, bias=-0.5)
    gate = (2 - 0.5 + 3) / 6  # the hard sigmoid of the mean, less the bias
    assert [gate, 3 * gate] == values(excite(torch.tensor([1.0, 3.0]).expand(1, 16, 1, 2))[0, 0])


def test_cbam_on_worked_values():
    channels, pixels = CbamChannels(1, 1), CbamPixels()
    fill(channels.mlp[0], 1, bias=-2.5)
    fill(channels.mlp[2], 2)
    gate = sigmoid(0 + 2 * 0.5)  # the mean, 2, is cut off by the ReLU, and the maximum, 3, is not
    assert [gate, 3 * gate] == values(channels(torch.tensor([[[[1.0, 3.0]]]])))
    fill(pixels.conv, [[[[1.0]], [[-0.5]]]])
    gate = sigmoid(2 - 0.5 * 3)
    assert [gate, 3 * gate] == values(pixels(torch.tensor([1.0, 3.0]).view(1, 2, 1, 1)))


@pytest.mark.parametrize("training", [True, False])
def test_nam_channels_on_worked_values(training):
    """Each channel holds 1 and 3, which normalise to -1 and 1."""
    nam = NamChannels(2).train(training)
    nam.weight.data, nam.bias.data = torch.tensor([1.0, -3.0]), torch.tensor([0.0, 1.0])
    nam.running_mean.fill_(2)
    expected = [sigmoid(-1 / 4), 3 * sigmoid(1 / 4), sigmoid(4 * 3 / 4), 3 * sigmoid(-2 * 3 / 4)]
    assert expected == values(nam(torch.tensor([1.0, 3.0]).expand(1, 2, 1, 2)))


@pytest.mark.parametrize("training", [True, False])
def test_nam_pixels_on_worked_values(training):
    """Each pixel holds 1 and 3 in its two channels."""
    nam = NamPixels(2).train(training)
    nam.scale.data = torch.tensor([1.0, -3.0, 2.0, 2.0])
    nam.mean.fill_(2)
    x = torch.tensor([1.0, 3.0]).view(1, 2, 1, 1)
    expected = [3 * sigmoid(scale * abs(scale) / 8) for scale in (1, -3, 2, 2)]
    assert expected == values(nam(x.expand(1, 2, 2, 2))[0, 1])
    assert expected == values(nam(x.expand(1, 2, 4, 6))[0, 1, ::3, ::5])  # resized tables keep their corners


def test_nam_pixels_learns_the_statistics_that_it_will_predict_with():
    nam, x = NamPixels(4), torch.randn(8, 16, 4, 4) * 3 + torch.arange(4.0)
    for _ in range(100):
        trained = nam(x)
    assert torch.allclose(nam.eval()(x), trained, atol=1e-3)


def test_a_separable_unet_keeps_only_its_first_and_last_convolutions_whole():
    convs = [layer for layer in UNet(1, 4, separable=True).modules() if isinstance(layer, nn.Conv2d)]
    assert [layer.weight.shape for layer in convs if layer.groups == 1 and layer.kernel_size[0] > 1] == [
        (16, 1, 3, 3)
    ]
    assert sum(layer.groups > 1 for layer in convs) == 21 and convs[-1].weight.shape == (1, 16, 1, 1)


@pytest.mark.parametrize(("stride", "size"), [(1, (7, 6)), (2, (8, 6)), (2, (7, 5))])
def test_the_faster_depthwise_gradients_are_the_true_ones(stride, size):
    plain = nn.Conv2d(16, 16, 5, stride, 2, groups=16, bias=False)
    avoid_slow_kernels(fast := copy.deepcopy(plain), fix_wide=False)
    x = torch.randn(2, 16, *size, requires_grad=True)
    true, found = (torch.autograd.grad(layer(x).square().sum(), [x, layer.weight]) for layer in (plain, fast))
    assert all(torch.allclose(a, b, atol=1e-3) for a, b in zip(true, found, strict=True))


def picture():
    x = torch.tensor(np.random.default_rng(0).integers(0, 256, (1, 3, 64, 96))).float()
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return x, (x / 255 - mean) / std


def test_mobilenet_v3_computes_what_the_pretrained_one_does():
    weights, (x, normalised) = load_file(MOBILENET_V3.locate()), picture()
    original = timm.create_model("mobilenetv3_small_100").eval()
    original.load_state_dict(weights)
    maps = MobileNetV3("se", weights).eval()(x)
    assert [tuple(one.shape[1:]) for one in maps] == [(24, 8, 12), (48, 4, 6), (96, 2, 3)]
    assert torch.allclose(original.blocks[5](maps[2]), original.forward_features(normalised), atol=1e-2)


def test_scouts_folded_stem_computes_what_the_original_does():
    weights, (x, normalised) = load_file(MOBILENET_V4.locate()), picture()
    original = timm.create_model("mobilenetv4_conv_small").eval()
    original.load_state_dict(weights)
    expected = original.blocks[0](original.bn1(original.conv_stem(normalised)))
    # The top and left edges differ: there the padding is black and not the mean colour.
    error = (MobileNetV4([[0], [0]], weights).stem(x) - expected)[..., 1:, 1:]
    assert error.std() < 0.1 * expected.std()  # what is left is the rounding to INT8
