"""The samplers that the tables set side by side. Each is called with ``seed=``."""

from functools import partial

import numpy as np
from optuna.samplers import CmaEsSampler, NSGAIISampler, RandomSampler, TPESampler

import optuna_swarm as swarm
from optuna_swarm.samplers import SwarmSampler
from optuna_swarm.space import Array, Space
from optuna_swarm.swarm.rules import Population, Rule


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
    "CMA-ES": partial(CmaEsSampler, warn_independent_sampling=False),
    "CMA-ES with margin": partial(CmaEsSampler, with_margin=True, warn_independent_sampling=False),
    "NSGA-II": NSGAIISampler,
    "Random": RandomSampler,
}
