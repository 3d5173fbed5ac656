"""Each rule against values worked out by hand. Unequal terms expose a swapped sign or constant."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from optuna_swarm import FireflySampler, GWOSampler, PSOSampler, QPSOSampler
from optuna_swarm.swarm.rules import Population
from optuna_swarm.swarm.rules.gwo import GWO
from optuna_swarm.swarm.rules.qpso import QPSO, Fields
from optuna_swarm.swarm.rules.quantum_behaved import QuantumBehavedPSO


def view(**fields):
    return Population(**dict.fromkeys(Population.__dataclass_fields__) | fields)


def test_pso_keeps_some_velocity_and_is_pulled_by_both_bests():
    velocity = PSOSampler.paper_rule.velocity(0.4, -0.2, 0.1, 0.9, draws=(0.25, 0.5))
    # 0.85 * -0.2, then 2 * 0.25 * -0.3 homeward, then 2 * 0.5 * 0.5 to the leader.
    assert velocity == pytest.approx(-0.17 - 0.15 + 0.5)


LEADERS = np.array([[0.8], [0.6], [0.2]])
DRAWS = np.reshape([[0.75, 0.25, 1.0], [0.75, 0.5, 0.25]], (2, 3, 1, 1))


def test_published_gwo_averages_three_points_around_the_leaders():
    moved = GWOSampler.paper_rule.hunt(np.array([[0.5]]), LEADERS, 0.5, DRAWS)
    # a = 1, A = (0.5, -0.5, 1), C = (1.5, 1, 0.5), so |C L - x| = (0.7, 0.1, 0.4).
    assert_allclose(moved, [[(0.45 + 0.65 - 0.2) / 3]])


def test_default_gwo_measures_distance_with_a_fixed_radius():
    moved = GWO(reach=2).hunt(np.array([[0.5]]), LEADERS, 0.5, DRAWS)
    # |L - x + (C - 1) / 4| = (0.425, 0.1, 0.425).
    assert_allclose(moved, [[(0.5875 + 0.65 - 0.225) / 3]])


@pytest.mark.parametrize(
    ("rule", "invariant"), [(GWOSampler.rule, True), (GWOSampler.paper_rule, False)]
)
def test_only_default_gwo_ignores_where_the_origin_lies(rule, invariant):
    here, there = (rule.hunt(np.array([[0.5]]) + s, LEADERS + s, 0.2, DRAWS) for s in (0, 3))
    assert np.allclose(there - 3, here) == invariant


@pytest.mark.parametrize(("coin", "expected"), [(0.9, 0.7 + 0.32), (0.1, 0.7 - 0.32)])
def test_quantum_behaved_jump_is_centred_between_the_bests(coin, expected):
    draws = 0.25, 1 - np.exp(-2), coin
    moved = QuantumBehavedPSO().jump(0.5, 0.4, 0.8, mean=0.3, progress=0.4, draws=draws)
    # q = 0.1 + 0.6; b = 0.8; |mean - x| = 0.2; ln(1/u) = 2.
    assert moved == pytest.approx(expected)


def test_firefly_approaches_a_brighter_one_with_cooling_jitter():
    x, brighter, r = np.array([[0.1, 0.9], [0.4, 0.5], [1.0, 0.25]])
    moved = FireflySampler.paper_rule.approach(x, brighter, 0.5, r)
    # Distance 0.5, so β = 0.2 + 0.8 exp(-0.25) = 0.823041; α = 0.5 / √9000 = 0.00527.
    assert_allclose(moved, [0.1 + 0.246912 + 0.002635, 0.9 - 0.329216 - 0.001318], atol=1e-6)


def test_the_brightest_firefly_stays_and_the_other_comes_closer():
    peers, losses = np.array([[0.2], [0.9]]), np.array([0, 1])
    swarm = view(position=peers, loss=losses, peers=peers, peer_losses=losses, progress=1)
    moved, _ = FireflySampler.paper_rule.move(swarm, None, np.random.default_rng(0))
    assert_allclose(moved, [[0.2], [0.9 - 0.7 * 0.690101]], atol=1e-4)


@pytest.mark.parametrize(
    ("behind", "turns"), [((1, 1), [2, 1, -2, -1]), ((0, 1), [1, 0, -1, 0]), ((0, 0), [0] * 4)]
)
def test_qpso_turns_towards_each_best_that_beats_the_particle(behind, turns):
    x, bests = np.array([0, 0, 1, 1]), np.array([[1, 1, 0, 0], [1, 0, 0, 1]])
    angles = QPSOSampler.paper_rule.rotate(np.pi / 4, x, bests, np.reshape(behind, (2, 1)), 0.5)
    # Half-way from 0.05π to 0.001π is 0.0255π.
    assert_allclose(angles / np.pi, 0.25 + 0.0255 * np.array(turns))


def test_default_qpso_never_becomes_certain_of_a_bit():
    x, bests = np.array([0, 1]), np.array([[1, 0], [1, 0]])
    angles = QPSO().rotate(np.array([1.4, 0.2]), x, bests, np.ones((2, 1)), 0)
    assert_allclose(angles / np.pi, [0.47, 0.03])


def test_plain_fields_hold_the_papers_example():
    fields = Fields(np.array([3, 8, 1]), gray=False)
    point = np.array([[3.5 / 8, 63.5 / 256, 0.75]])  # Kernel 4, 64 maps, stride 2.
    assert "".join(map(str, fields.encode(point)[0])) == "011" + "00111111" + "1"
    assert_allclose(fields.decode(fields.encode(point)), point)


def test_gray_coded_neighbours_differ_in_one_bit():
    fields, points = Fields(np.array([6]), gray=True), (np.arange(64)[:, None] + 0.5) / 64
    bits = fields.encode(points)
    assert_array_equal(np.abs(np.diff(bits, axis=0)).sum(axis=1), 1)
    assert_allclose(fields.decode(bits), points)
