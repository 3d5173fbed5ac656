import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from optuna_swarm.nets import IndicCNN, SignCNN
from optuna_swarm.nets.convnet import HELDOUT_STYLE
from optuna_swarm.nets.cpu import layers as fast
from optuna_swarm.nets.cpu.fourier import Axis, fourier_convolution
from optuna_swarm.nets.layers import Layer, Shape, plain_layers

FORMS = [fourier_convolution, fast.patch_convolution, fast.direct_convolution]
pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")


def normal(*shape, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(shape, generator=generator, dtype=torch.float64).requires_grad_()


def with_gradients(result, inputs):
    weights = normal(*result.shape, seed=9).to(result.dtype)
    return result, *torch.autograd.grad((result * weights).sum(), inputs)


def plainly(function, maps):
    return function(maps.permute(2, 3, 0, 1)).permute(2, 3, 0, 1)


def plain_convolution(maps, weight):
    return plainly(lambda images: functional.conv2d(images, weight, padding="same"), maps)


@pytest.mark.parametrize("form", FORMS)
@given(height=st.integers(5, 17), width=st.integers(5, 17), kernel=st.integers(1, 9))
def test_each_form_of_convolution_has_the_plain_values_and_gradients(form, height, width, kernel):
    inputs = normal(height, width, 2, 3), normal(4, 3, kernel, kernel, seed=1)

    result = form(*inputs, Axis.of(height, kernel), Axis.of(width, kernel))

    expected = plain_convolution(*inputs)
    torch.testing.assert_close(with_gradients(result, inputs), with_gradients(expected, inputs))


@pytest.mark.parametrize("fourier", [False, True])
@given(height=st.integers(1, 4), width=st.integers(1, 6), kernel=st.integers(2, 9))
def test_cropping_a_kernel_larger_than_the_maps_changes_nothing(fourier, height, width, kernel):
    inputs = normal(height, width, 2, 5), normal(4, 5, kernel, kernel, seed=1)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fast, "_fourier_pays", lambda *_: fourier)
        result = fast.convolve(*inputs)

    expected = plain_convolution(*inputs)
    torch.testing.assert_close(with_gradients(result, inputs), with_gradients(expected, inputs))


@pytest.mark.parametrize("form", FORMS)
def test_bfloat16_stays_within_a_percent(form):
    inputs = normal(14, 14, 4, 16), normal(16, 16, 7, 7, seed=1)

    result = form(*(x.bfloat16() for x in inputs), Axis.of(14, 7), Axis.of(14, 7))

    expected = with_gradients(plain_convolution(*inputs), inputs)
    for rounded, exact in zip(with_gradients(result, inputs), expected, strict=True):
        assert (rounded - exact).norm() < 0.01 * exact.norm()


@pytest.mark.parametrize("largest", [False, True])
@given(height=st.integers(2, 7), width=st.integers(2, 7))
def test_pooling_has_the_plain_values_and_gradients_even_with_ties(largest, height, width):
    maps = normal(height, width, 2, 3).detach().round().requires_grad_()
    plain = functional.max_pool2d if largest else functional.avg_pool2d

    result = fast.pool(maps, largest=largest)

    expected = plainly(lambda images: plain(images, 2), maps)
    torch.testing.assert_close(with_gradients(result, maps), with_gradients(expected, maps))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_dropout_drops_its_share_at_every_position_and_keeps_the_mean(dtype):
    torch.manual_seed(0)

    result = fast.dropout(torch.ones(20_000, 8, dtype=dtype), 0.25).float()

    assert (result == 0).float().mean(dim=0).tolist() == pytest.approx([0.25] * 8, abs=0.015)
    assert result.mean().item() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("style", [HELDOUT_STYLE, SignCNN.PAPER_STYLE, IndicCNN.PAPER_STYLE])
@pytest.mark.parametrize("last", [[("max",), ("conv", 6, 5)], [("conv", 6, 5), ("global",)]])
def test_a_whole_net_has_the_plain_scores_gradients_and_batch_statistics(style, last):
    torch.manual_seed(0)
    convolutions = [("conv", 24, 4), ("conv", 24, 9), ("max",), ("conv", 8, 3), ("average",)]
    layers = [*convolutions, *last, ("dense", 7), ("dense", 3)]
    plain = plain_layers([Layer(*layer) for layer in layers], Shape(11, 9, 3), style).double()
    for layer in plain:
        layer.train(not isinstance(layer, torch.nn.Dropout))
    twin, images = copy.deepcopy(plain), normal(16, 3, 11, 9)

    result = with_gradients(list(fast.run_fast(twin, images))[-1], list(twin.parameters()))

    torch.testing.assert_close(result, with_gradients(plain(images), list(plain.parameters())))
    torch.testing.assert_close(twin.state_dict(), plain.state_dict())
