import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime

from optuna_swarm.space.ranking import crowding, pareto_front, rank
from optuna_swarm.surrogate import gp
from optuna_swarm.surrogate.curves import estimate_final
from optuna_swarm.surrogate.hypervolume import HypervolumeGain
from optuna_swarm.surrogate.transforms import Warp


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_one_observation_gives_the_textbook_posterior():
    settings = np.log([1 / np.sqrt(5), 0.5])  # r is the plain distance; the noise is a half.
    model = gp.GaussianProcess(np.zeros((1, 1)), np.zeros(1, int), settings)
    model.condition(np.array([4.0]), variance=1)
    mean, spread = model.predict(np.ones((1, 1)))
    k = 7 / 3 / np.e + 0.5  # Against 1 + 0.5 + 0.5 for the observation itself.
    assert_allclose([mean[0], spread[0] ** 2], [k * 4 / 2, 1.5 - k**2 / 2])


def test_the_misfits_gradient_matches_finite_differences(rng):
    x, y, owner = rng.random((15, 4)), rng.standard_normal(15), np.array([0, 1, 1, 2])
    settings = np.array([0.3, -0.5, 1.0, -2.0])
    numeric = approx_fprime(
        settings, lambda s: gp.GaussianProcess(x, owner, s).negative_log_posterior(y)[0]
    )
    assert_allclose(
        gp.GaussianProcess(x, owner, settings).negative_log_posterior(y)[1], numeric, atol=1e-4
    )


def test_fitting_finds_the_parameter_that_matters(rng):
    x = rng.random((40, 4))
    settings = gp.fit(x, np.arange(4), np.sin(6 * x[:, 2]), gp.prior_theta(4))
    assert settings[2] > settings[[0, 1, 3]].max() + 1


def test_an_assumed_visit_removes_doubt_there(rng):
    x, y, visited = rng.random((5, 2)), rng.standard_normal(5), np.array([[2.0, 2.0]])
    model = gp.GaussianProcess(x, np.arange(2), gp.prior_theta(2))
    model.condition(y)
    assert model.believing(visited).predict(visited)[1] < model.predict(visited)[1] / 10


def test_warping_keeps_order_tames_outliers_and_can_be_undone():
    losses = np.array([3.0, 1, 2, 1e200, 5, 4])
    warp = Warp(losses, np.eye(6))
    assert_array_equal(warp.targets.argsort(), losses.argsort())
    assert_allclose(np.delete(warp.undo(warp.targets), 3), np.delete(losses, 3))
    assert warp.undo(warp.targets)[3] < 100


def test_feasible_trials_rank_first_then_least_violation_then_earliest(rng):
    losses = np.array([[0.0], [5], [1], [5], [-9], [4]])
    violation, eligible = np.array([2, 0, 1, 0, 0, 0]), np.arange(6) != 4
    assert_allclose(rank(losses, violation, eligible, rng), [3.8, 1.2, 2.6, 1.4, np.inf, 0])


@pytest.mark.parametrize("objectives", [2, 3])
def test_the_pareto_front_is_what_nothing_dominates(rng, objectives):
    losses = np.unique(rng.integers(30, size=(900, objectives)), axis=0)
    expected = [i for i, point in enumerate(losses) if (losses <= point).all(axis=1).sum() == 1]
    assert sorted(pareto_front(losses)) == expected


def test_leaders_are_drawn_from_the_front_and_seldom_from_its_crowded_part(rng):
    losses = np.array([[0, 10], [1, 9], [1.1, 8.9], [1.2, 8.8], [10, 0], [11, 11]])
    assert_allclose(crowding(losses[:5]), [3.56, 0.22, 0.04, 1.78, 3.56])
    leaders = [rank(losses, np.zeros(6), np.ones(6, bool), rng).argmin() for _ in range(300)]
    counts = np.bincount(leaders, minlength=6)
    assert counts[5] == 0
    assert counts[[0, 3, 4]].min() > 3 * counts[[1, 2]].max()


def test_filling_a_wide_gap_gains_most_and_a_dominated_point_nothing(rng):
    gain = HypervolumeGain(np.array([[0.0, 10], [2, 8], [10, 0]]), rng)
    wide, narrow, dominated = gain(np.array([[5.0, 4], [1, 9], [5, 9]]))
    assert wide > narrow > 0 > dominated


def test_a_pruned_trial_ends_where_peers_of_its_rank_did():
    estimates = estimate_final(np.array([1, 15, 33]), np.array([30, 10, 20]), np.array([2, 1, 6]))
    assert_allclose(estimates, [1, 1.5, 9])
