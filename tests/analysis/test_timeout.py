"""Comparisons at equal seconds, on a simulated clock."""

from functools import partial

import numpy as np
import optuna
import pytest
import time_machine
from optuna.samplers import RandomSampler
from optuna.storages import InMemoryStorage

from optuna_swarm import analysis


@pytest.fixture
def clock():
    with time_machine.travel(1e9, tick=False) as traveller:
        yield traveller


@pytest.fixture
def compare(clock):
    """Trial n scores -n and takes a second, and the slow sampler takes three more to draw it."""

    class Slow(RandomSampler):
        def before_trial(self, study, trial):
            clock.shift(3)

    def objective(trial):
        clock.shift(1)
        trial.suggest_int("n", trial.number, trial.number)
        return -trial.number

    samplers = {"samplers": {"quick": RandomSampler}, "baselines": {"slow": Slow}}
    return partial(analysis.compare, objective, **samplers, seeds=4, show_progress_bar=False)


def test_a_sampler_pays_for_its_own_time_and_a_late_trial_does_not_count(compare):
    result = compare(timeout=10)

    # The slow sampler's trials end after 4, 8 and 12 seconds.
    at = np.searchsorted(result.grid, [3.9, 4, 7.9, 8, 10])
    assert result.curves["slow"][0, at].tolist() == [np.inf, 0, 0, -1, -1]
    assert result.best_params == {"quick": {"n": 9}, "slow": {"n": 1}}
    score = result.scores()["quick"]
    assert (score.seconds, score.trials, score.speedup) == (2, 2, 4)
    assert "after 10 seconds" in result.verdict()
    assert "reaching slow's result in 2 seconds: a speed-up of 4.00x" in result.verdict()
    assert [[row[2], *row[-2:]] for row in result.rows()] == [
        ["Seconds", "Seconds spent", "Trials run"],
        ["2", "10", "10"],
        ["8", "12", "2"],
    ]
    figure = result.plot()
    assert (figure.layout.xaxis.title.text, figure.data[-1].x[-1]) == ("Seconds", 10)


def test_equal_trials_still_show_the_seconds_spent(compare):
    assert [row[-1] for row in compare(n_trials=5).rows()] == ["Seconds spent", "5", "20"]


def test_a_timeout_alone_sets_no_limit_on_trials_and_with_one_the_first_ends_the_run(compare):
    assert compare(timeout=120, seeds=1).trials["quick"][0, -1] == 120
    both = compare(timeout=8, n_trials=3)
    assert (both.trials["quick"][0, -1], both.trials["slow"][0, -1]) == (3, 2)


def test_callbacks_are_not_on_the_clock_and_pending_trials_are(compare, clock):
    result = compare(timeout=10, pending=3, callbacks=[lambda study, trial: clock.shift(100)])
    assert result.seconds["quick"].tolist() == [10] * 4


def test_a_resumed_run_gets_only_the_seconds_that_it_has_left(compare, clock):
    options = {"storage": (storage := InMemoryStorage()), "name": "n"}
    short = compare(timeout=6, **options)
    clock.shift(3600)

    resumed = compare(timeout=10, **options)

    assert len(optuna.load_study(study_name="n/quick/0", storage=storage).trials) == 10
    assert compare(timeout=6, **options).rows() == short.rows()
    assert resumed.rows() == compare(timeout=10).rows() == analysis.load_comparison(storage).rows()


def test_a_timeout_shorter_than_any_trial_says_so(compare):
    result = compare(timeout=0.5)

    assert "no result after 0.5 seconds" in result.verdict()
    assert not result.plot().data
