"""How epochs and a timeout are shared out, against values worked out by hand."""

import math
from dataclasses import replace

import optuna
import pytest
import time_machine

from optuna_swarm.search import RECIPES
from optuna_swarm.search.options import BudgetOptions
from optuna_swarm.search.schedule import Schedule, planned_epochs, trial_effort

SIGN = RECIPES["sign-cnn"]
TIMED = Schedule(end=1000, final_epochs=20, trial_work=1000, epoch_work=1000, test_images=100)


def trial(seconds, value=0.9, **more):
    return optuna.create_trial(value=value, user_attrs={"seconds": seconds, **more})


@pytest.mark.parametrize(
    ("seconds", "end_of_search"),
    [
        (1, 1000 - 4 - 0.1 - 1.5 * 20),  # a cheap leader leaves the search most of the time
        (40, 300),  # a costly one leaves it its share
        (90, 1000 - 4 - 9 - 10 * 90),  # unless the winner would get fewer than ten epochs
    ],
)
def test_the_search_gets_what_the_final_training_leaves(seconds, end_of_search):
    schedule = replace(TIMED, sound_epochs=10)
    assert schedule.search_ends([trial(9, 0.8), trial(seconds)]) == pytest.approx(end_of_search)


def test_time_is_kept_for_a_slow_given_net_that_may_win_a_near_tie():
    trials = [trial(10, 0.89, given="second"), trial(1)]
    assert TIMED.search_ends(trials) == pytest.approx(1000 - 4 - 1 - 1.5 * 20 * 10)


@pytest.mark.parametrize(
    ("sound_epochs", "cap"),
    [
        (10, 700 * 4e6 / 10),  # 700 s for ten trials' work, at 4e6 operations a trial-second
        (10**4, 2e6),  # no net fits, but one like the leader is still allowed
        (0, math.inf),
    ],
)
def test_nets_are_capped_at_what_the_timeout_can_train(sound_epochs, cap):
    notes = {"seconds": 0.1, "operations": 8e6}
    pruned = optuna.create_trial(state=optuna.trial.TrialState.PRUNED, user_attrs=notes)
    trials = [trial(1, operations=2e6), trial(2, 0.8, operations=8e6), pruned]
    assert replace(TIMED, sound_epochs=sound_epochs).max_operations(trials) == pytest.approx(cap)


@time_machine.travel(900, tick=False)
@pytest.mark.parametrize(
    ("end", "deadline", "epochs"),
    [(2000, 2000, 20), (980, 980, 10), (800, 910, 2)],  # with no time left, as long as its trial
)
def test_the_winner_takes_the_epochs_that_fit(end, deadline, epochs):
    schedule, winner = replace(TIMED, sound_epochs=10), trial(10)
    assert schedule.winner_deadline(winner, end, share_with=1) == deadline
    assert schedule.winner_epochs(winner, end, epoch_work=1000) == epochs


@pytest.mark.parametrize(
    ("images", "trial", "final"), [(400, 24, 60), (2000, 10, 60), (27_000, 8, 11), (78_000, 8, 8)]
)
def test_small_sets_get_more_epochs(images, trial, final):
    assert trial_effort(SIGN, BudgetOptions(), images, {}) == (trial, 2500)
    assert planned_epochs(SIGN, BudgetOptions(), images, trial) == final


@pytest.mark.parametrize(
    ("recipe", "images", "trial", "final"),
    [
        ("sign-cnn", 500, (36, 2250), 1000),
        ("sign-cnn", 1500, (12, 2250), 667),  # 60 images a second of timeout, and a million
        ("sign-cnn", 78_000, (8, 2250), 100),
        ("pretrained", 1500, (2, 180), 30),
    ],
)
def test_a_timeout_buys_long_trainings_on_small_sets_too(recipe, images, trial, final):
    budget = BudgetOptions(timeout=300)
    assert trial_effort(RECIPES[recipe], budget, images, {}) == trial
    assert planned_epochs(RECIPES[recipe], budget, images, trial[0]) == final


def test_trials_of_given_epochs_are_not_lengthened_by_more_images():
    assert trial_effort(SIGN, BudgetOptions(timeout=300, epochs=30), 50_000, {}) == (30, 1125)


def test_a_resumed_study_keeps_its_effort_under_another_timeout():
    budget = BudgetOptions(timeout=1800)
    assert trial_effort(SIGN, budget, 50_000, {}) == (8, 12_500)
    assert trial_effort(SIGN, budget, 50_000, {"epochs": 4, "trial_images": 5000}) == (4, 5000)
