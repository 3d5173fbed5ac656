"""Swarm samplers for Optuna."""

from .base import SwarmSampler
from .pruner import CurvePruner
from .public import FireflySampler, GWOSampler, PSOSampler, QPSOSampler, QuantumBehavedPSOSampler
from .recommendation import Recommendation, recommend
from .stopping import EarlyStopping

#: The samplers by the names that the command line uses.
SAMPLERS: dict[str, type[SwarmSampler]] = {
    "pso": PSOSampler,
    "qpso": QPSOSampler,
    "gwo": GWOSampler,
    "qbpso": QuantumBehavedPSOSampler,
    "firefly": FireflySampler,
}

__all__ = [
    "SAMPLERS",
    "CurvePruner",
    "EarlyStopping",
    "FireflySampler",
    "GWOSampler",
    "PSOSampler",
    "QPSOSampler",
    "QuantumBehavedPSOSampler",
    "Recommendation",
    "SwarmSampler",
    "recommend",
]
