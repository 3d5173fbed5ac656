import csv

import numpy as np
import pytest

from optuna_swarm.analysis import (
    holm,
    mann_whitney,
    mean_speedup,
    speedup,
    t_test,
    wilcoxon,
    win_rate,
)

FAST = np.array([[9.0, 4, 3, 2, 1, 1]])
SLOW = np.array([[9.0, 8, 7, 6, 4, 4]])


def ends(*values):
    return np.array(values, dtype=float)[:, None]


def test_speedup_is_their_trials_over_ours_to_reach_their_result():
    assert speedup(FAST, SLOW) == 5 / 2


def test_ending_worse_is_charged_the_whole_budget():
    stalled = np.array([[4.0, 4, 4, 4, 4, 4]])
    assert speedup(stalled, FAST) == 2 / 6


def test_tasks_are_joined_by_geometric_mean():
    assert mean_speedup([(FAST, SLOW), (SLOW, SLOW)]) == pytest.approx([2.5**0.5] * 3)


def test_the_interval_spans_what_other_seeds_could_have_shown():
    mixed = np.vstack([FAST, FAST, SLOW])
    assert mean_speedup([(mixed, SLOW)]) == pytest.approx((2.5, 1.0, 2.5))


def test_a_tie_is_half_a_win():
    # 1 beats both; 3 loses to 2 and ties with 3.
    assert win_rate(ends(1, 3), ends(2, 3)) == 2.5 / 4


def test_mann_whitney_counts_the_orders_as_extreme_as_this_one():
    assert mann_whitney(ends(1, 2, 3, 4), ends(5, 6, 7, 8)) == pytest.approx(2 / 70)


def test_ties_cannot_make_three_seeds_significant():
    assert mann_whitney(ends(0, 0, 0), ends(1, 1, 1)) == pytest.approx(2 / 20)


def test_equal_results_are_no_evidence():
    assert mann_whitney(ends(1, 1, 1), ends(1, 1, 1)) == 1
    assert wilcoxon([1, 2], [1, 2]) == (0, 0, 1)


def test_holm_multiplies_by_the_tests_left_and_keeps_the_order():
    # Sorted: 0.01 * 4, 0.03 * 3, 0.04 * 2 raised to its neighbour's 0.09, 0.6 * 1.
    assert holm([0.04, 0.01, 0.6, 0.03]) == pytest.approx([0.09, 0.04, 0.6, 0.09])
    assert list(holm([0.7, 0.8])) == [1, 1]


@pytest.mark.parametrize(
    ("dataset", "r_plus", "r_minus", "p"),
    [
        ("asl_alphabet", 455, 10, 4.7e-6),
        ("asl_mnist", 245.5, 189.5, 0.545),
        ("msl_alphabet", 291, 115, 0.045),
    ],
)
def test_wilcoxon_reproduces_tables_17_to_19_of_pso_cnn(shared, dataset, r_plus, r_minus, p):
    with (shared / "papers" / "pso-cnn-runs.csv").open() as file:
        runs = [run for run in csv.DictReader(file) if run["dataset"] == dataset]
    first, second = ([float(r["accuracy"]) for r in runs if r["variant"] == v] for v in ("I", "II"))

    assert wilcoxon(first, second) == (r_plus, r_minus, pytest.approx(p, rel=0.02))


@pytest.mark.parametrize(
    ("runs", "t", "p"),
    [(4, -4.24, 0.00547), (20, -5.62, 1.86e-6), (5, -8.96, 1.91e-5), (5, -0.67, 0.523)],
)
def test_pooled_t_test_gives_the_p_values_of_gwo_mgnn_tables_25_26_and_28(runs, t, p):
    # Two samples of unit variance, as far apart as the printed t says.
    sample = np.arange(runs) / np.arange(runs).std(ddof=1)

    result = t_test(sample + t * np.sqrt(2 / runs), sample, pooled=True)

    assert result == (pytest.approx(t), pytest.approx(p, rel=0.04))


def test_welch_test_gives_the_p_value_of_gwo_mgnn_table_24():
    # Four runs against four equal ones leave three degrees of freedom.
    sample = np.arange(4) / np.arange(4).std(ddof=1)
    with pytest.warns(RuntimeWarning, match="identical"):
        result = t_test(sample, np.full(4, sample.mean() + 4.12 / 2))

    assert result == (pytest.approx(-4.12), pytest.approx(0.026, abs=5e-4))
