"""The samplers that the tables set side by side. Each is called with ``seed=``."""

from functools import partial
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.samplers import CmaEsSampler, NSGAIISampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial

import optuna_swarm as swarm
from optuna_swarm.samplers import SwarmSampler, encoding
from optuna_swarm.space import Array, Space
from optuna_swarm.swarm.rules import Population, Rule


class CentredTPE(TPESampler):
    """TPE with the swarms' head start: trial 0 is the centre, as if it had been enqueued."""

    def sample_independent(
        self, study: Study, trial: FrozenTrial, name: str, distribution: BaseDistribution
    ) -> Any:
        if trial.number or isinstance(distribution, CategoricalDistribution):
            return super().sample_independent(study, trial, name, distribution)
        return encoding.param_at(distribution, 0.5)


class Stay(Rule):
    """No swarm: each move returns to the leader, so only the strategy's random steps remain."""

    name = "stay"
    moves_categories = True

    def move(self, view: Population, space: Space, rng: np.random.Generator) -> tuple[Array, Array]:
        return np.full_like(view.position, view.leaders[0]), view.memory


class RandomSteps(SwarmSampler):
    rule = Stay()


RIVALS = {
    "PSO": swarm.PSOSampler,
    "GWO": swarm.GWOSampler,
    "QPSO": swarm.QPSOSampler,
    "Quantum-behaved": swarm.QuantumBehavedPSOSampler,
    "Firefly": swarm.FireflySampler,
    "PSO alone": partial(swarm.PSOSampler, surrogate=False),
    "GWO alone": partial(swarm.GWOSampler, surrogate=False),
    "Random steps with surrogate": RandomSteps,
    "TPE": TPESampler,
    "TPE from the centre": CentredTPE,
    "CMA-ES": partial(CmaEsSampler, warn_independent_sampling=False),
    "CMA-ES with margin": partial(CmaEsSampler, with_margin=True, warn_independent_sampling=False),
    "NSGA-II": NSGAIISampler,
    "Random": RandomSampler,
}
