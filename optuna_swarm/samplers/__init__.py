"""Swarm samplers for Optuna."""

from .base import SwarmSampler
from .public import FireflySampler, GWOSampler, PSOSampler, QPSOSampler, QuantumBehavedPSOSampler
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
    "EarlyStopping",
    "FireflySampler",
    "GWOSampler",
    "PSOSampler",
    "QPSOSampler",
    "QuantumBehavedPSOSampler",
    "SwarmSampler",
]
