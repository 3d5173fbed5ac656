import numpy as np
import pytest

from optuna_swarm.analysis import Comparison


def runs(curve, seeds):
    return np.array(curve) + np.arange(seeds)[:, None] / 100


def pair(seeds, **options):
    curves = {"fast": runs([9, 4, 2, 1], seeds), "slow": runs([9, 8, 6, 4], seeds)}
    return Comparison(curves, **options)


def test_a_clear_winner_is_named_with_its_trials():
    result = pair(5)

    score = result.scores()["fast"]
    assert (score.trials, score.speedup, score.wins, score.verdict) == (2, 2, 1, "better")
    assert score.p == pytest.approx(2 / 252)
    assert result.verdict().startswith(
        "fast ended best after 4 trials. fast is clearly better than slow: it wins 100% of "
        "pairings (p = 0.0079). fast was fastest, reaching slow's result in 2 trials: a speed-up "
        "of 2.00x, which is clear."
    )
    assert "| fast    | 1.02 (1.01 to 1.03) | 2 " in str(result)


def test_a_winning_baseline_is_said_to_win():
    result = pair(5, baseline="fast")

    assert result.verdict().startswith("fast ended best after 4 trials. slow is clearly worse")
    assert "not reached" in result.table()


def test_maximising_mirrors_minimising():
    mirrored = {name: -curves for name, curves in pair(5).curves.items()}
    assert Comparison(mirrored, direction="maximize").scores() == pair(5).scores()


def test_three_seeds_are_too_few_however_large_the_gap():
    assert "Too few seeds to tell" in pair(3).verdict()
    assert "at least 4" in pair(3).verdict()


def test_more_samplers_need_more_seeds():
    result = Comparison({"other": runs([9, 5, 3, 2], 4), **pair(4).curves})

    assert result.scores()["fast"].p == pytest.approx(2 * 2 / 70)
    assert "at least 5" in result.verdict()


def test_equal_samplers_show_no_clear_difference():
    result = Comparison({"a": runs([2, 1], 8), "b": runs([2, 1], 8)})
    assert result.verdict().startswith("a and b ended level after 2 trials. There is no clear")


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


@pytest.mark.parametrize(
    "order", [("sprinter", "stayer", "level"), ("level", "sprinter", "stayer")]
)
def test_the_verdict_tells_the_best_from_the_fastest_in_any_order(order):
    curves = {
        "sprinter": runs([9] * 6 + [3] * 14, 8),
        "stayer": runs([9] * 12 + [1] * 8, 8),
        "level": runs([9] * 13 + [1.001] * 7, 8),
    }
    result = Comparison({k: curves[k] for k in order} | {"base": runs([9] * 19 + [5], 8)})

    assert [row[0] for row in result.rows()[1:]] == ["stayer", "level", "sprinter", "base"]
    assert result.verdict().startswith(
        "stayer ended best after 20 trials. stayer is clearly better"
    )
    assert "Its lead over level is not clear" in result.verdict()
    assert "sprinter was fastest, reaching base's result in 7 trials" in result.verdict()
    assert "opening" not in result.verdict()


def test_a_gain_from_the_opening_trials_is_called_that():
    result = Comparison({"centred": np.zeros((8, 20)), "base": runs(np.arange(20, 0, -1), 9)})

    assert result.scores()["centred"].speedup == pytest.approx(20)
    assert "The gain of centred comes from the opening trials" in result.verdict()


def test_a_sampler_that_never_gets_there_is_not_shown_as_level():
    result = Comparison({"late": runs([9, 5], 5), "base": runs([9, 4], 5)})
    assert result.rows()[2][2:4] == ["not reached", "under 1x"]


def test_a_baseline_without_a_result_gives_no_speed_up():
    result = Comparison({"a": runs([9, 5], 5), "base": np.full((5, 2), np.inf)})

    assert [row[2:4] for row in result.rows()[1:]] == [["1", ""], ["not reached", ""]]
    assert "speed-up" not in result.verdict()


def test_close_medians_get_the_digits_that_part_them():
    result = Comparison({"a": [[1000.0001]], "b": [[1000.27]], "c": [[1000.2704]]})
    assert [row[1].split()[0] for row in result.rows()[1:]] == ["1000.0001", "1000.27", "1000.2704"]
