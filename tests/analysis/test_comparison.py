import numpy as np
import pytest

from optuna_swarm.analysis import Comparison


def runs(curve, seeds):
    return np.array(curve) + np.arange(seeds)[:, None] / 100


def race(seeds, **options):
    curves = {"fast": runs([9, 4, 2, 1], seeds), "slow": runs([9, 8, 6, 4], seeds)}
    return Comparison(curves, **options)


def test_a_clear_winner_is_named_with_its_trials():
    result = race(5)

    score = result.scores()["fast"]
    assert (score.trials, score.speedup, score.wins, score.verdict) == (2, 2, 1, "better")
    assert score.p == pytest.approx(2 / 252)
    assert result.verdict().startswith("fast ends better than slow")
    assert "in 2 of 4 trials" in result.verdict()
    assert "| fast    | 1.02 (1.01 to 1.03) | 2 " in str(result)


def test_a_winning_baseline_is_said_to_win():
    result = race(5, baseline="fast")

    assert result.verdict().startswith("fast ends best")
    assert "not reached" in result.table()


def test_maximising_mirrors_minimising():
    mirrored = {name: -curves for name, curves in race(5).curves.items()}
    assert Comparison(mirrored, direction="maximize").scores() == race(5).scores()


def test_three_seeds_are_too_few_however_large_the_gap():
    assert race(3).verdict().startswith("Too few seeds to tell")
    assert "at least 4" in race(3).verdict()


def test_more_samplers_need_more_seeds():
    result = Comparison({"other": runs([9, 5, 3, 2], 4), **race(4).curves})

    assert result.scores()["fast"].p == pytest.approx(2 * 2 / 70)
    assert "at least 5" in result.verdict()


def test_equal_samplers_show_no_clear_difference():
    result = Comparison({"a": runs([2, 1], 8), "b": runs([2, 1], 8)})
    assert result.verdict().startswith("No clear difference")


@pytest.mark.filterwarnings("error")
def test_a_run_without_a_result_loses():
    result = Comparison({"a": np.full((5, 2), np.nan), "b": runs([1, 2], 5)}, direction="maximize")

    assert result.scores()["a"].verdict == "worse"
    assert "none" in result.table()


def test_names_stay_text_in_a_notebook():
    result = Comparison({"<b>a": runs([2, 1], 2), "b": runs([2, 1], 2)})
    assert "<td>&lt;b&gt;a</td>" in result._repr_html_()


def test_unequal_budgets_are_refused():
    with pytest.raises(ValueError, match=r"same number of trials.*\(2, 3\)"):
        Comparison({"a": np.ones((2, 3)), "b": np.ones((2, 4))})
