"""Train one region net by a rule, in the span of its training images.

The first layer's gradient is a combination of the training images, and every rule steps along a
combination of gradients. So with Q an orthonormal basis of the images X, the first layer only
ever moves by Q ΔZ, where Z = Qᵀ W is the first layer of a net whose inputs are X Q. Training that
net takes the same steps, with as many inputs as images instead of as many as pixels.
"""

from itertools import islice
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from ..base import at_least_float32
from .backprop import Affine, SquaredError, flatten
from .rules import RULES, Array

_RIDGE = 0.1  # penalty of `fit_output`, as a share of an image's mean squared hidden signal


class Inputs(NamedTuple):
    """Training inputs as ``coordinates`` along the columns of ``basis`` (None: as they were)."""

    coordinates: Array
    basis: Array | None = None

    @classmethod
    def spanning(cls, inputs: Tensor) -> Self:
        """Express (images, features) inputs in their own span, if that is the shorter way."""
        inputs = _for_numpy(inputs)
        if len(inputs) >= inputs.shape[1]:
            return cls(inputs.numpy())
        basis, triangle = torch.linalg.qr(inputs.T)
        return cls(triangle.T.contiguous().numpy(), basis.numpy())


class Descent:
    """A region net in training. It works on its own copy of the weights until `store`.

    ``net`` alternates Linear and Tanh layers; ``targets`` is (images, persons), and
    ``weights`` how much each image counts.
    """

    def __init__(self, net: nn.Module, inputs: Inputs, targets: Array, weights: Array) -> None:
        self.linears = [layer for layer in net.children() if isinstance(layer, nn.Linear)]
        self.basis = inputs.basis
        layers = [_as_arrays(linear) for linear in self.linears]
        if self.basis is not None:
            layers[0] = (self.basis.T @ layers[0][0], layers[0][1])
        self.stored_first = layers[0][0].copy()
        x, hidden = inputs.coordinates, [len(bias) for _, bias in layers[:-1]]
        self.loss = SquaredError(x, targets.astype(x.dtype), hidden, weights.astype(x.dtype))
        self.w = flatten(layers)

    def fit_output(self) -> None:
        """Set the output layer by ridge regression on the last hidden layer."""
        layers, targets = self.loss.layers(self.w), self.loss.targets
        signal = self.loss.signals(layers)[-1].astype(np.float64)
        mean = (self.loss.weights * signal).mean(0)
        weighted = self.loss.weights * (signal - mean)
        gram = weighted.T @ (signal - mean)
        penalty = _RIDGE * np.trace(gram) / len(signal) + 1e-6
        weight, bias = layers[-1]
        weight[:] = np.linalg.solve(gram + penalty * np.eye(len(gram)), weighted.T @ targets)
        bias[:] = (self.loss.weights * targets).mean(0) - mean @ weight

    def start(self, rule: str, goal: float) -> None:
        """Begin to follow ``rule`` from the present weights."""
        self.error = self.loss(self.w).error
        self.points = RULES[rule](self.loss, self.w, goal)

    def advance(self, epochs: int) -> None:
        """Take ``epochs`` steps, or as many as remain before the rule ends."""
        for point in islice(self.points, epochs):
            self.w, self.error = point.w, point.error

    @torch.no_grad()
    def store(self) -> None:
        """Write the weights back to the net."""
        layers = self.loss.layers(self.w)
        if self.basis is not None:
            first, bias = layers[0]
            moved = (first - self.stored_first).T @ self.basis.T
            layers[0] = (_as_arrays(self.linears[0])[0] + moved.T, bias)
            self.stored_first = first.copy()
        for linear, (weight, bias) in zip(self.linears, layers, strict=True):
            linear.weight.copy_(torch.from_numpy(weight.T))
            linear.bias.copy_(torch.from_numpy(bias))


def _as_arrays(linear: nn.Linear) -> Affine:
    return _for_numpy(linear.weight).numpy().T, _for_numpy(linear.bias).numpy()


def _for_numpy(tensor: Tensor) -> Tensor:
    """NumPy has no bfloat16, and the rules need more digits than float16 has."""
    return at_least_float32(tensor.detach().cpu())
