"""Objectives that have caught samplers out."""

import json
import math
import sys

import numpy as np
import optuna
import pytest
from optuna.storages import RDBStorage

from optuna_swarm import GWOSampler, PSOSampler
from optuna_swarm.samplers import record


def run(objective, n_trials, seed=0, **arguments):
    study = optuna.create_study(sampler=GWOSampler(seed=seed, **arguments))
    study.optimize(objective, n_trials)
    return study


def bowl(trial):
    return (trial.suggest_float("a", 0, 1) - 0.3) ** 2 + (trial.suggest_float("b", 0, 1) - 0.7) ** 2


@pytest.mark.parametrize("ripple", [0, 0.02])
def test_a_flat_choice_does_not_capture_the_search(ripple):
    def objective(trial):
        model = trial.suggest_categorical("model", ["baseline", "tuned"])
        x = trial.suggest_float("x", 0, 20)
        return 1 + ripple * math.sin(1e4 * x) if model == "baseline" else (x - 16.5) ** 2

    assert sum(run(objective, 60, seed).best_value < 0.9 for seed in range(6)) >= 5


def test_a_parameter_added_mid_study_is_searched_away_from_its_midpoint():
    def late_best(seed):
        study = run(lambda trial: bowl(trial) + (0.15 - 0.1) ** 2, 50, seed)
        study.optimize(lambda trial: bowl(trial) + (trial.suggest_float("c", 0, 1) - 0.1) ** 2, 30)
        return min(trial.value for trial in study.trials[50:])

    assert np.median([late_best(seed) for seed in range(3)]) < 0.001


def test_shares_that_sum_to_one_are_not_pushed_onto_their_bounds():
    weights = np.array([0.4, 0.25, 0.2, 0.1, 0.05])

    def cross_entropy(trial):
        shares = []
        for i in range(4):
            shares.append(trial.suggest_float(f"share{i}", 0, max(1 - sum(shares), 0)))
        shares.append(1 - sum(shares))
        return -weights @ np.log(shares) if min(shares) > 0 else math.inf

    study = run(cross_entropy, 60)
    assert sum(trial.value == math.inf for trial in study.trials) <= 1
    assert study.best_value == pytest.approx(-weights @ np.log(weights), abs=0.005)


def test_an_optimum_on_a_bound_is_reached_exactly():
    study = run(lambda trial: bowl(trial) + trial.suggest_float("dropout", 0, 0.5), 40)
    assert study.best_params["dropout"] == 0


def test_a_grid_that_depends_on_another_parameter_gives_no_repeats():
    def objective(trial):
        heads = trial.suggest_int("heads", 1, 8)
        width = trial.suggest_int("width", heads, 32 * heads, step=heads)
        return abs(width - 100) / 50 + abs(heads - 4)

    study = run(objective, 60)
    assert len({tuple(trial.params.values()) for trial in study.trials}) == 60
    assert study.best_params == {"heads": 4, "width": 100}


def test_new_parameters_are_placed_without_reading_the_study_again(monkeypatch):
    study, reads = optuna.create_study(sampler=GWOSampler(seed=0)), []
    read = study._storage.get_all_trials
    monkeypatch.setattr(
        study._storage, "get_all_trials", lambda *a, **k: reads.append(1) or read(*a, **k)
    )
    study.optimize(lambda trial: sum(trial.suggest_float(f"x{i}", 0, 1) for i in range(200)), 1)
    assert study.best_value == 100  # The centre.
    assert len(reads) < 5


def test_a_new_name_in_every_trial_does_not_grow_the_records():
    study = run(lambda trial: bowl(trial) + trial.suggest_float(f"n{trial.number}", 0, 1), 70)
    assert len(record.load(study.trials[-1]).names) == len(record.load(study.trials[40]).names)


def test_a_forgotten_name_that_returns_is_read_as_a_fresh_sampler_reads_it():
    def objective(trial):
        return bowl(trial) + trial.suggest_float(f"n{trial.number % 40}", 0, 1)

    study = run(objective, 43)
    study.sampler = GWOSampler(seed=0)
    study.optimize(objective, 2)
    assert study.trials[-1].params == run(objective, 45).trials[-1].params


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("low", "high"), [(-1e308, 1e308), (2**62, 2**62 + 1000), (-(2**62), 2**62), (0, 5e-300)]
)
def test_extreme_ranges_are_searched_like_any_other(low, high):
    def objective(trial):
        if isinstance(high, int):
            return abs((trial.suggest_int("x", low, high) - low) / (high - low) - 0.3)
        return abs((trial.suggest_float("x", low, high) / 2 - low / 2) / (high / 2 - low / 2) - 0.3)

    assert run(objective, 25).best_value < 0.005


def test_constraints_func_keeps_an_infeasible_trial_from_being_best():
    study = run(bowl, 40, constraints_func=lambda trial: [np.float32(0.5 - trial.params["a"])])
    assert min(trial.value for trial in study.trials) < study.best_value
    assert study.best_value == pytest.approx(0.2**2, abs=0.005)
    json.dumps(study.best_trial.system_attrs)


@pytest.mark.parametrize(("returned", "error"), [([math.nan], ValueError), (1.0, TypeError)])
def test_an_unusable_constraint_is_refused(returned, error):
    with pytest.raises(error, match="constraints_func returned"):
        run(bowl, 1, constraints_func=lambda trial: returned)


@pytest.mark.parametrize("count", [0, 2, 12])
def test_results_steer_nothing_until_the_startup_trials_have_finished(count):
    def points(sign):
        study = run(lambda trial: sign * bowl(trial), count + 4, n_startup_trials=count)
        return [trial.params for trial in study.trials]

    down, up = points(1), points(-1)
    assert down[:count] == up[:count]
    assert down[count:] != up[count:]


def test_a_users_own_member_and_generation_are_left_alone():
    def objective(trial):
        trial.set_user_attr("generation", "fifth")
        return bowl(trial)

    study = optuna.create_study(sampler=PSOSampler(seed=0))
    study.enqueue_trial({"a": 0.5}, user_attrs={"member": "Ada"})
    study.optimize(objective, 8)
    assert study.trials[0].user_attrs == {"member": "Ada", "generation": "fifth"}
    assert study.trials[7].user_attrs == {"member": 1, "generation": "fifth"}


def test_renamed_database_internals_cost_only_speed(tmp_path, monkeypatch):
    storage = RDBStorage(f"sqlite:///{tmp_path}/study.db")
    monkeypatch.setitem(sys.modules, "optuna.storages._rdb.models", None)
    study = optuna.create_study(storage=storage, sampler=GWOSampler(seed=0))
    study.optimize(bowl, 8)
    assert [trial.params for trial in study.trials] == [t.params for t in run(bowl, 8).trials]
