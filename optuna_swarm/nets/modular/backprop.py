"""A region net's mean squared error and its gradient, written out in NumPy.

These nets are so small that autograd's bookkeeping would cost more than their arithmetic.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from .rules import Array, Point

type Affine = tuple[Array, Array]  # weight (inputs, outputs) and bias (outputs,)


def flatten(layers: Sequence[Affine]) -> Array:
    """Join the layers' weights and biases into the vector that a rule moves."""
    return np.concatenate([part.ravel() for layer in layers for part in layer])


class SquaredError:
    """The `Loss` of a net with tanh ``hidden`` layers and a linear output layer.

    ``inputs`` is (images, features) and ``targets`` is (images, persons). ``weights``, with a mean
    of 1, is how much each image counts.
    """

    def __init__(
        self, inputs: Array, targets: Array, hidden: Sequence[int], weights: Array
    ) -> None:
        self.inputs, self.targets, self.weights = inputs, targets, weights[:, None]
        self.ones = np.ones(len(inputs), inputs.dtype)
        self.shapes = list(pairwise([inputs.shape[1], *hidden, targets.shape[1]]))

    def layers(self, w: Array) -> list[Affine]:
        """Undo `flatten`; the layers are views of ``w``."""
        layers, start = [], 0
        for rows, columns in self.shapes:
            middle = start + rows * columns
            layers.append((w[start:middle].reshape(rows, columns), w[middle : middle + columns]))
            start = middle + columns
        return layers

    def signals(self, layers: Sequence[Affine]) -> list[Array]:
        """Return what enters each of ``layers``."""
        signals = [self.inputs]
        for weight, bias in layers[:-1]:
            total = signals[-1] @ weight
            total += bias
            signals.append(np.tanh(total, out=total))
        return signals

    def __call__(self, w: Array) -> Point:
        layers, gradient = self.layers(w), np.empty_like(w)
        signals = self.signals(layers)
        residual = signals[-1] @ layers[-1][0] + layers[-1][1] - self.targets
        delta = residual * (self.weights * (2 / residual.size))
        error = float(np.vdot(delta, residual)) / 2
        for depth, (of_weight, of_bias) in reversed(list(enumerate(self.layers(gradient)))):
            np.matmul(signals[depth].T, delta, out=of_weight)
            np.matmul(self.ones, delta, out=of_bias)  # faster than a sum down the rows
            if depth:
                delta = delta @ layers[depth][0].T
                square = np.square(signals[depth], out=signals[depth])
                delta *= np.subtract(1, square, out=square)  # the slope of tanh
        return Point(w, error, gradient)
