"""The three full-batch training rules that the modular search chooses from.

A rule starts from a flat weight vector ``w`` and yields a new `Point` every epoch; a rejected
step yields the same point again. E is the error and G its gradient. Constants are the defaults
of MATLAB's ``trainscg``, ``traingdx`` and ``traingda``, which the paper used.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.floating]


class Point(NamedTuple):
    """Weights, with the error and its gradient there."""

    w: Array
    error: float
    gradient: Array


type Loss = Callable[[Array], Point]


def adaptive_descent(loss: Loss, w: Array, goal: float, *, momentum: float) -> Iterator[Point]:
    """Descend with an adaptive rate η: GDX with ``momentum`` c = 0.9, GDA with c = 0.

        d = c d - (1 - c) η G

    A step that raises E by over 4% is undone, forgets its momentum and shrinks η by 30%; one that
    lowers E raises η by 5%. Ends once E <= ``goal`` or |G| < 1e-5.
    """
    here, rate = loss(w), 0.01
    step = -rate * here.gradient
    while not _arrived(here, goal, flat=1e-5):
        step *= momentum
        step -= (1 - momentum) * rate * here.gradient
        there = loss(here.w + step)
        if there.error <= 1.04 * here.error:
            rate *= 1.05 if there.error < here.error else 1.0
            here = there
        else:
            rate *= 0.7
            step = -rate * here.gradient
        yield here


def scaled_conjugate_gradient(loss: Loss, w: Array, goal: float) -> Iterator[Point]:
    """Follow conjugate directions p with no line search (SCG; Møller, 1993).

    The step is the minimum of a parabola along p with slope -μ and curvature δ. The damping λ
    adds to δ and follows Δ, the share of the predicted gain that a step delivers. Ends once
    E <= ``goal``, |G| < 1e-6, or rounding leaves no step to take.
    """
    here, damping, epoch = loss(w), 5e-7, 0
    p, curvature = -here.gradient, None
    while not _arrived(here, goal, flat=1e-6):
        length, mu = float(p @ p), -float(p @ here.gradient)  # |p|², μ
        if mu == 0 or damping > 1e100:
            return
        if curvature is None:
            curvature = _curvature(loss, here, p)
        if curvature + damping * length <= 0:
            damping = -2 * curvature / length  # turns the parabola upright: δ = |curvature|
        delta = curvature + damping * length
        there = loss(here.w + mu / delta * p)
        delivered = 2 * delta * (here.error - there.error) / mu**2  # Δ
        epoch += 1
        if delivered >= 0:
            turn = float(there.gradient @ (there.gradient - here.gradient)) / mu
            p = (turn if epoch % w.size else 0.0) * p - there.gradient
            here, curvature = there, None
        if delivered >= 0.75:
            damping /= 4
        elif delivered < 0.25:
            damping += delta * (1 - delivered) / length
        yield here


def _curvature(loss: Loss, here: Point, p: Array) -> float:
    """Return p·Hp, from the gradient a small step along ``p``."""
    sigma = 5e-5 / math.sqrt(p @ p)
    return float(p @ (loss(here.w + sigma * p).gradient - here.gradient)) / sigma


def _arrived(here: Point, goal: float, flat: float) -> bool:
    if not math.isfinite(here.error):
        raise FloatingPointError(f"Training diverged: the error is {here.error}.")
    return here.error <= goal or float(here.gradient @ here.gradient) < flat**2


RULES: dict[str, Callable[[Loss, Array, float], Iterator[Point]]] = {
    "scg": scaled_conjugate_gradient,
    "gdx": partial(adaptive_descent, momentum=0.9),
    "gda": partial(adaptive_descent, momentum=0.0),
}
