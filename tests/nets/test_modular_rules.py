from itertools import islice

import numpy as np
import pytest

from optuna_swarm.nets.modular.rules import RULES, Point


def bowl(*steepness):
    """E = Σ a w² / 2, so G = a w."""
    a = np.array(steepness, dtype=float)
    return lambda w: Point(w, float(a @ w**2) / 2, a * w)


def path(rule, loss, start, epochs, goal=-np.inf):
    points = RULES[rule](loss, np.array(start, dtype=float), goal)
    return np.array([point.w for point in islice(points, epochs)]).squeeze()


def test_gda_raises_its_rate_by_five_percent_after_a_gain():
    # G = 10 w, so a step multiplies w by 1 - 10 η, with η = 0.01, 0.0105, 0.011025.
    expected = [0.9, 0.9 * 0.895, 0.9 * 0.895 * 0.88975]
    np.testing.assert_allclose(path("gda", bowl(10), [1], 3), expected)


def test_gdx_keeps_nine_tenths_of_its_last_step():
    # d1 = -0.1; d2 = 0.9 * -0.1 - 0.1 * 0.0105 * 9 = -0.09945.
    np.testing.assert_allclose(path("gdx", bowl(10), [1], 2), [0.9, 0.80055])


@pytest.mark.parametrize("rule", ["gda", "gdx"])
def test_an_overshoot_is_undone_and_retried_at_seven_tenths_without_momentum(rule):
    # 1 - 2.5 = -1.5 raises E by 125%; then 1 - 0.007 * 250 = -0.75.
    np.testing.assert_allclose(path(rule, bowl(250), [1], 2), [1, -0.75])


def test_a_rise_within_four_percent_is_kept_and_leaves_the_rate_alone():
    # Each step multiplies w by -1.01 and E by 1.0201.
    np.testing.assert_allclose(path("gda", bowl(201), [1], 2), [-1.01, 1.0201])


def test_scg_finds_the_bottom_of_a_two_dimensional_bowl_in_two_steps():
    # p = (-1, -4), μ = 17, δ = 65. Steepest descent would not finish in a second step.
    expected = [[1 - 17 / 65, 1 - 4 * 17 / 65], [0, 0]]
    np.testing.assert_allclose(path("scg", bowl(1, 4), [1, 1], 2), expected, atol=1e-6)


def test_scg_still_descends_where_the_curvature_is_negative():
    def hill(w):
        return Point(w, float(np.cos(w[0])), -np.sin(w))

    # p = sin 0.5, μ = p², and δ = -p² cos 0.5 is turned over: the step is tan 0.5.
    assert path("scg", hill, [0.5], 1) == pytest.approx(0.5 + np.tan(0.5), rel=1e-4)


def test_scg_rejects_a_step_uphill_and_damps_the_next():
    def cone(w):
        return Point(w, float(np.hypot(1, w[0])), w / np.hypot(1, w))

    # At w = 2: G = 0.894427 and H = 0.089443, so the step is -10 and E goes from 2.23607 to
    # 8.06226. Δ = -5.82619 / 4.47214 = -1.30278, λ = 2.30278 H, and the step is -10 / 3.30278.
    np.testing.assert_allclose(path("scg", cone, [2], 2), [2, 2 - 10 / 3.30278], rtol=1e-3)


def test_training_ends_at_the_goal():
    # E is 5, 4.05, 3.24.
    assert len(path("gda", bowl(10), [1], 100, goal=4)) == 2


@pytest.mark.parametrize("rule", RULES)
def test_training_ends_where_the_error_is_flat(rule):
    steps = path(rule, bowl(1, 4), [1, 1], 5000)
    assert len(steps) < 5000
    np.testing.assert_allclose(steps[-1], 0, atol=1e-5)


def test_scg_gives_up_when_no_step_helps():
    def misleading(w):
        return Point(w, 1 + float(abs(w[0])), np.ones(1))

    assert len(path("scg", misleading, [0], 5000)) < 5000


@pytest.mark.parametrize("rule", RULES)
def test_an_error_that_is_no_number_counts_as_divergence(rule):
    with pytest.raises(FloatingPointError, match="diverged"):
        path(rule, bowl(np.nan), [1], 1)
