import copy
from itertools import islice

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from optuna_swarm.nets.modular.descent import Descent, Inputs
from optuna_swarm.nets.modular.rules import RULES, Point

PIXELS = 30


def problem(n_images):
    """A region net, and images of which the first two are the same."""
    torch.manual_seed(0)
    net = nn.Sequential(
        nn.Linear(PIXELS, 7), nn.Tanh(), nn.Linear(7, 5), nn.Tanh(), nn.Linear(5, 3)
    )
    inputs = torch.rand(n_images, PIXELS).double() * 2 - 1
    inputs[1] = inputs[0]
    return net.double(), inputs, torch.eye(3).double()[torch.arange(n_images) % 3]


def autograd_loss(net, inputs, targets):
    def loss(w):
        vector_to_parameters(torch.from_numpy(w), net.parameters())
        error = nn.functional.mse_loss(net(inputs), targets)
        gradient = torch.autograd.grad(error, list(net.parameters()))
        return Point(w, error.item(), torch.cat([part.flatten() for part in gradient]).numpy())

    return loss


def test_error_and_gradient_in_the_span_are_those_of_autograd():
    net, inputs, targets = problem(8)
    descent = Descent(net, Inputs.spanning(inputs), targets.numpy(), np.ones(len(inputs)))
    plain = nn.functional.mse_loss(net(inputs), targets)
    plain.backward()

    point = descent.loss(descent.w)

    gradients = descent.loss.layers(point.gradient)
    assert gradients[0][0].shape == (8, 7)
    gradients[0] = (descent.basis @ gradients[0][0], gradients[0][1])
    assert point.error == pytest.approx(plain.item(), abs=1e-14)
    for linear, (of_weight, of_bias) in zip(net[::2], gradients, strict=True):
        np.testing.assert_allclose(of_weight.T, linear.weight.grad, atol=1e-14)
        np.testing.assert_allclose(of_bias, linear.bias.grad, atol=1e-14)


@pytest.mark.parametrize("n_images", [8, 2 * PIXELS])
@pytest.mark.parametrize("rule", RULES)
def test_training_in_the_span_ends_at_the_weights_of_plain_training(rule, n_images):
    net, inputs, targets = problem(n_images)
    start = parameters_to_vector(net.parameters()).numpy(force=True)
    plain = RULES[rule](autograd_loss(copy.deepcopy(net), inputs, targets), start, 0)
    *_, expected = islice(plain, 16)

    descent = Descent(net, Inputs.spanning(inputs), targets.numpy(), np.ones(len(inputs)))
    descent.start(rule, goal=0)
    for _ in range(2):
        descent.advance(8)
        descent.store()

    weights = parameters_to_vector(net.parameters()).detach()
    assert np.abs(expected.w - start).max() > 1e-2
    np.testing.assert_allclose(weights, expected.w, atol=1e-6)


def test_the_fitted_output_layer_is_the_ridge_solution():
    net = nn.Sequential(nn.Linear(1, 1), nn.Tanh(), nn.Linear(1, 1))
    vector_to_parameters(torch.tensor([1.0, 0, 9, 9]), net.parameters())
    inputs, targets = torch.tensor([[-0.5], [0.5]]).atanh(), np.float32([[0], [1]])
    descent = Descent(net, Inputs.spanning(inputs), targets, np.ones(2))

    descent.fit_output()
    descent.store()

    # The hidden signal is ±0.5: Σ h t = 0.5, Σ h² = 0.5, and the penalty is 0.1 * 0.25.
    assert net[2].weight.item() == pytest.approx(0.5 / 0.525, abs=1e-5)
    assert net[2].bias.item() == pytest.approx(0.5)


def test_an_image_of_double_weight_counts_as_two_images():
    net, inputs, targets = problem(8)
    rows, weights = [0, *range(8)], np.array([2, *[1] * 7]) * 8 / 9
    weighted = Descent(net, Inputs(inputs.numpy()), targets.numpy(), weights)
    repeated = Descent(net, Inputs(inputs[rows].numpy()), targets[rows].numpy(), np.ones(9))

    one, other = weighted.loss(weighted.w), repeated.loss(repeated.w)

    assert one.error == pytest.approx(other.error)
    np.testing.assert_allclose(one.gradient, other.gradient, atol=1e-14)
