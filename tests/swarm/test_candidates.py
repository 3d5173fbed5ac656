from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from optuna_swarm.space import Space
from optuna_swarm.swarm import Hints, Request
from optuna_swarm.swarm.candidates import CandidateSearch
from optuna_swarm.swarm.cma import Normal
from optuna_swarm.swarm.rules import Population
from optuna_swarm.swarm.rules.gwo import GWO


def search(pinned, score=None):
    seen = SimpleNamespace(space=Space.unit(len(pinned)))
    request = Request(9, seen, np.array(pinned), np.empty(0), {}, Hints(), np.random.default_rng(0))
    return CandidateSearch(GWO(), request, score)


def swarm_at(point):
    return Population.of(np.tile(point, (48, 1)), np.empty((48, 0)), np.zeros(48))


def test_mutations_change_few_coordinates_and_no_pinned_one():
    points = search([0.9, *[np.nan] * 9]).mutate(np.full((500, 10), 0.5))
    assert (points[:, 0] == 0.9).all()
    assert (points[:, 1:] != 0.5).sum(axis=1).mean() == pytest.approx(1.25, abs=0.15)


def test_moves_beside_a_bound_stay_inside_without_piling_up_on_it():
    candidates = search([np.nan] * 2)
    points = candidates.mutate(candidates.move(swarm_at([0.97, 0.03]))[0])
    assert ((points >= 0) & (points <= 1)).all()
    assert np.isin(points, [0, 1]).mean() < 0.1


def test_the_search_ranks_first_a_point_near_the_scores_minimum():
    def score(points):
        return np.abs(points - [0.8, 0.3]).sum(axis=1)

    candidates = search([np.nan] * 2, score)
    candidates.swarm(swarm_at([0.4, 0.5]))
    points, _ = candidates.refined()
    assert (np.diff(score(points)) >= 0).all()
    assert_allclose(points[0], [0.8, 0.3], atol=0.02)


def test_the_mean_moves_to_the_weighted_better_half():
    moved = Normal.around(np.zeros(1), 1).updated(np.array([[1.0], [0.5], [-1], [-2]]))
    # The weights are ln 2.5 and ln 1.25, over their sum.
    assert_allclose(moved.mean, [0.80416 + 0.5 * 0.19584], atol=1e-5)


def test_the_shape_adapts_to_a_valley_and_keeps_a_least_width():
    rng, normal = np.random.default_rng(0), Normal.around(np.ones(2), 0.3)
    for _ in range(60):
        points = normal.to_points(rng.standard_normal((8, 2)))
        x, y = points.T
        normal = normal.updated(points[(1e4 * (x - y) ** 2 + (x + y) ** 2).argsort()])
    along, across = np.linalg.norm(np.array([[1, 1], [1, -1]]) @ normal.factor, axis=1)
    assert 30 < along / across < 300  # The valley is 100 times as long as it is wide.
    assert_allclose(normal.at_least(np.array([0.1, 0])).stds, [0.1, normal.stds[1]])
