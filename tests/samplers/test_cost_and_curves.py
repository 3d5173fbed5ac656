"""Trials that differ in cost, and trials that are cut short."""

import copy
import math

import numpy as np
import optuna
import pytest
from optuna.samplers import RandomSampler
from optuna.trial import TrialState

from optuna_swarm import CurvePruner, GWOSampler

STEPS = np.arange(20)


def boosted(trial):
    """More rounds help a little, and cost in proportion."""
    rounds, rate = trial.suggest_int("rounds", 1, 1000, log=True), trial.suggest_float("rate", 0, 1)
    trial.set_user_attr("work", rounds)
    return (rate - 0.8) ** 2 + 0.05 / math.log(rounds + 2)


def run(objective, n_trials, seed=0, **arguments):
    study = optuna.create_study(sampler=GWOSampler(seed=seed, **arguments))
    study.optimize(objective, n_trials, catch=[ArithmeticError])
    return study


def test_cheap_trials_come_first_and_costly_ones_once_they_are_worth_it():
    def early_work(study):
        return sum(trial.params["rounds"] for trial in study.trials[:12])

    aware = [run(boosted, 120, seed, cost="work") for seed in range(3)]
    blind = [run(boosted, 12, seed) for seed in range(3)]
    assert sum(map(early_work, aware)) < sum(map(early_work, blind)) / 3
    assert all(study.best_params["rounds"] > 500 for study in aware)


@pytest.mark.parametrize("cost", [7, 0, None, "much", -1, math.nan, math.inf])
def test_a_cost_that_is_level_or_unusable_changes_nothing(cost):
    def objective(trial):
        loss = boosted(trial)
        trial.set_user_attr("work", cost)
        return loss

    aware, blind = run(objective, 15, cost="work"), run(objective, 15)
    assert [t.params for t in aware.trials] == [t.params for t in blind.trials]


def test_a_cost_that_no_trial_sets_is_pointed_out_once():
    with pytest.warns(UserWarning, match="cost='wrok' has had no effect") as caught:
        run(boosted, 8, cost="wrok")
    assert len(caught) == 1


def test_durations_serve_as_costs_beside_added_failed_and_pruned_trials():
    time_machine = pytest.importorskip("time_machine")

    def objective(trial):
        loss = boosted(trial)
        clock.shift(trial.params["rounds"] * (1 + trial.number % 2))  # Two workers' speeds.
        trial.report(loss, 0)
        if trial.number % 5 > 2:
            raise optuna.TrialPruned if trial.number % 2 else ArithmeticError
        return loss

    def work(cost):
        study = optuna.create_study(sampler=GWOSampler(seed=0, cost=cost))
        study.add_trial(optuna.create_trial(value=1, params={}, distributions={}))
        study.optimize(objective, 14, catch=[ArithmeticError])
        return sum(trial.params["rounds"] for trial in study.trials[1:])

    with time_machine.travel(1e9, tick=False) as clock:
        assert work("duration") < work(None) / 2


def history(x, value, curve, state=TrialState.COMPLETE):
    return optuna.create_trial(
        state=state,
        params={"x": x},
        distributions={"x": optuna.distributions.FloatDistribution(0, 1)},
        value=value,
        intermediate_values=dict(enumerate(curve)),
    )


def next_points(trials):
    study = optuna.create_study(sampler=GWOSampler(seed=0))
    study.add_trials(trials)
    return np.array([study.ask().suggest_float("x", 0, 1) for _ in range(4)])


def test_trials_pruned_late_show_where_not_to_go():
    done = [history(x, 1 - x, 2 - x - STEPS / 19) for x in (0.1, 0.2, 0.3, 0.4, 0.5)]
    cut = [history(x, None, 4 - STEPS[:18] / 19, TrialState.PRUNED) for x in (0.65, 0.8, 0.95)]
    assert next_points([*done, *done[:3]]).max() > 0.6
    assert next_points([*done, *cut]).max() < 0.6


def report(study, curve, steps=STEPS, x=0.5):
    """Run one trial, and return the step at which it is pruned, if it is."""
    study.enqueue_trial({"x": x})
    trial = study.ask()
    trial.suggest_float("x", 0, 1)
    sign = -1 if study.direction.name == "MAXIMIZE" else 1
    for step, loss in zip(steps.tolist(), curve, strict=False):
        trial.report(sign * loss, step)
        if trial.should_prune():
            study.tell(trial, state=TrialState.PRUNED)
            return step
    study.tell(trial, sign * loss)
    return None


def decay(end, rate=0.5):
    return end + np.exp(-rate * STEPS)


@pytest.fixture(params=["minimize", "maximize"])
def study(request):
    """A study whose first trial ended at 1."""
    study = optuna.create_study(
        direction=request.param, sampler=RandomSampler(0), pruner=CurvePruner()
    )
    assert report(study, decay(1)) is None
    return study


def test_a_hopeless_trial_stops_at_its_third_report_and_a_better_one_never(study):
    assert report(study, decay(3)) == 2
    assert report(study, decay(0.9)) is None


def test_a_trial_that_is_behind_but_gaining_fast_is_spared(study):
    assert report(study, 4 - 1.2 * np.log(1 + STEPS)) is None


def test_a_slow_start_is_spared_where_such_trials_ended_well(study):
    def late(end):
        return np.where(STEPS < 10, 5, end)

    for x, end in ((0.9, 1.2), (0.95, 1.25)):
        study.add_trial(history(x, *(np.sign(study.best_value) * v for v in (end, late(end)))))
    for x in (0.1, 0.3):
        report(study, decay(1 - x / 10), x=x)
    assert report(study, late(0.5) - 0.3, x=0.92) is None
    assert report(study, late(0.5) - 0.3, x=0.2) == 2


def test_one_bad_report_does_not_end_a_good_trial(study):
    for spike in (9, math.nan):
        assert report(study, np.where(STEPS == 6, spike, decay(0.9))) is None


def test_a_trial_that_has_diverged_stops(study):
    assert report(study, np.where(STEPS < 4, decay(0.9), math.nan)) == 6
    assert report(study, STEPS * math.nan) == 2


@pytest.mark.filterwarnings("error")
def test_huge_losses_are_judged_like_any_others():
    study = optuna.create_study(sampler=RandomSampler(0), pruner=CurvePruner())
    for x, curve in enumerate([decay(1), decay(0.9, rate=0.3)]):
        assert report(study, 1e200 * curve, x=x) is None
    assert report(study, 1e200 * decay(3)) == 2


def test_trials_asked_for_in_one_batch_are_judged_by_those_that_have_finished():
    study = optuna.create_study(pruner=CurvePruner())
    verdicts = []
    for trial, end in [(study.ask(), 1), (study.ask(), 3)]:
        for step in STEPS.tolist():
            trial.report(decay(end)[step], step)
            verdicts.append(trial.should_prune())
        study.tell(trial, end)
    assert verdicts.index(True) == len(STEPS) + 2


def test_steps_need_not_match_those_of_other_trials():
    study = optuna.create_study(pruner=CurvePruner())
    assert report(study, decay(1), 1000 * STEPS + 1000) is None
    assert report(study, decay(0.9), 997 * STEPS + 500) is None
    assert report(study, decay(3), 1013 * STEPS + 700) == 3739  # The first past 15%.


def test_a_trial_that_runs_longer_than_any_before_is_left_to_finish(study):
    assert report(study, np.append(decay(1), np.linspace(1, 0.5, 30)), np.arange(50)) is None


def test_nothing_is_pruned_for_failing_to_beat_an_infeasible_trial():
    sampler = GWOSampler(constraints_func=lambda trial: [trial.params["x"] - 0.6])
    study = optuna.create_study(sampler=sampler, pruner=copy.deepcopy(CurvePruner()))
    assert report(study, decay(1), x=0.9) is None
    assert report(study, decay(3)) is None
    assert report(study, decay(5)) == 2


def test_a_running_trial_is_judged_by_one_that_another_worker_finishes():
    study = optuna.create_study(pruner=CurvePruner())
    quick, slow = study.ask(), study.ask()
    verdicts = []
    for step, loss in enumerate(decay(3)[:8]):
        slow.report(loss, step)
        verdicts.append(slow.should_prune())
        if step == 4:
            for done, better in enumerate(decay(1)):
                quick.report(better, done)
            study.tell(quick, 1)
    assert verdicts == [False] * 7 + [True]
