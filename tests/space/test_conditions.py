import numpy as np
from numpy.testing import assert_array_equal

from optuna_swarm.space import Space
from optuna_swarm.space.conditions import Conditions

_ = np.nan
A, B, C = 1 / 6, 1 / 2, 5 / 6  # Three choices, or three counts.


def space(categorical):
    """A parent with three values, and two floats."""
    low, high, step = np.array([[0, 0, 0], [2, 1, 1], [1, 0, 0]], float)
    return Space(low, high, step, np.zeros(3, bool), np.array([categorical, False, False]))


def active(conditions, parents):
    points = np.c_[parents, np.full((len(parents), 2), 0.5)]
    return (~np.isnan(conditions.mask(points)))[:, 1:].astype(int).tolist()


def test_a_choice_switches_off_only_what_it_was_seen_without():
    conditions = Conditions(space(True), np.array([[A, 0.1, 0.2], [B, _, 0.9]]))
    assert active(conditions, [A, B, C]) == [[1, 1], [0, 1], [1, 1]]
    assert conditions.gains == []


def test_a_count_switches_off_everything_beyond_it():
    asked = np.array([[C, 0.1, 0.2], [B, 0.4, _], [A, _, _]])
    assert active(Conditions(space(False), asked), [A, B, C]) == [[0, 0], [1, 0], [1, 1]]


def test_a_parameter_that_no_choice_explains_was_gained_by_the_objective():
    asked = np.array([[A, 0.1, _], [B, 0.2, _], [A, 0.3, 0.5], [B, 0.4, 0.6]])
    conditions = Conditions(space(True), asked)
    assert conditions.gains == [2]
    assert active(conditions, [A, B]) == [[1, 1], [1, 1]]


def test_a_branch_that_is_entered_late_is_no_gain():
    asked = np.array([[A, 0.1, _], [A, 0.2, _], [B, 0.3, 0.5], [B, 0.4, 0.6]])
    assert Conditions(space(True), asked).gains == []


def test_a_parameter_that_is_long_unused_is_retired():
    asked = np.array([[A, 0.5, 0.5]] * 2 + [[A, 0.5, _]] * 10)
    assert_array_equal(active(Conditions(space(True), asked), [A]), [[1, 0]])
    assert_array_equal(active(Conditions(space(True), asked[:-1]), [A]), [[1, 1]])
