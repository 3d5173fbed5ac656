"""The samplers. `SwarmSampler` documents their arguments."""

from math import pi

from ..swarm.rules.firefly import Firefly
from ..swarm.rules.gwo import GWO
from ..swarm.rules.pso import PSO
from ..swarm.rules.qpso import QPSO
from ..swarm.rules.quantum_behaved import QuantumBehavedPSO
from .base import SwarmSampler


class PSOSampler(SwarmSampler):
    """Particle swarm optimisation.

    `from_paper` follows Fregoso, Gonzalez and Melin (2021): 10 particles, 10 generations.
    """

    rule = PSO()
    paper_rule = PSO(inertia=0.85, cognitive=2.0, social=2.0)
    paper_budget = 10, 10


class GWOSampler(SwarmSampler):
    """The grey wolf optimiser, in a form that does not favour the origin.

    `from_paper` follows Sánchez, Melin and Castillo (2017): 10 wolves, 30 generations.
    """

    rule = GWO()
    paper_rule = GWO(radius=None, reach=2.0)
    paper_budget = 10, 30


class QPSOSampler(SwarmSampler):
    """Binary PSO with Q-bits and a rotation gate, on Gray-coded fields.

    `from_paper` follows Sharma et al. (2022): plain binary, 30 particles, 30 generations.
    """

    rule = QPSO()
    paper_rule = QPSO(0.05 * pi, 0.001 * pi, lean=0.0, margin=None, gray=False)
    paper_budget = 30, 30


class QuantumBehavedPSOSampler(SwarmSampler):
    """Quantum-behaved PSO: the delta-well method, unrelated to `QPSOSampler`.

    `from_paper` has the rule of Sun et al. (2012), with 10 particles for 30 generations.
    """

    rule = paper_rule = QuantumBehavedPSO()
    paper_budget = 10, 30


class FireflySampler(SwarmSampler):
    """The firefly algorithm.

    `from_paper` is the rival in Sánchez, Melin and Castillo (2017), with the constants of Yang
    (2010): 10 fireflies, 30 generations.
    """

    rule = Firefly(jitter=0.2, cooling=0.02)
    paper_rule = Firefly()
    paper_budget = 10, 30
