"""What the tests of `compare` share."""

from functools import partial

import numpy as np
from optuna.samplers import RandomSampler

from optuna_swarm import analysis

compare = partial(analysis.compare, n_trials=4, seeds=2, show_progress_bar=False)
PAIR = {"samplers": {"a": RandomSampler}, "baselines": {"b": partial(RandomSampler)}}


def bowl(trial):
    return (trial.suggest_float("x", -5, 5) - 1) ** 2


def assert_same_curves(first, second):
    assert list(first.curves) == list(second.curves)
    for name in first.curves:
        np.testing.assert_array_equal(first.curves[name], second.curves[name])
