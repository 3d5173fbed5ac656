import os
import subprocess
import sys
from functools import partial

import numpy as np
import optuna
import pytest
from optuna.samplers import BruteForceSampler, RandomSampler, TPESampler
from optuna.storages import InMemoryStorage
from optuna.trial import TrialState

from optuna_swarm import PSOSampler, analysis
from optuna_swarm.analysis import load_comparison

compare = partial(analysis.compare, n_trials=4, seeds=2, show_progress_bar=False)
PAIR = {"samplers": {"a": RandomSampler}, "baselines": {"b": partial(RandomSampler)}}


def bowl(trial):
    return (trial.suggest_float("x", -5, 5) - 1) ** 2


def shifted(offset):
    return lambda trial: bowl(trial) + offset["by"]


def assert_same_curves(first, second):
    assert list(first.curves) == list(second.curves)
    for name in first.curves:
        np.testing.assert_array_equal(first.curves[name], second.curves[name])


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/compare.db"


def test_a_run_is_the_study_that_the_user_would_have_run():
    result = compare(bowl, [], n_trials=12, seeds=[7])

    study = optuna.create_study(sampler=TPESampler(seed=7))
    study.optimize(bowl, 12)
    expected = np.minimum.accumulate([trial.value for trial in study.trials])
    np.testing.assert_array_equal(result.curves["TPESampler"], [expected])
    assert result.best_params["TPESampler"] == study.best_params
    assert (list(result.curves), result.baseline) == (["TPESampler", "RandomSampler"], "TPESampler")


def test_an_instance_is_reseeded_for_each_run_and_does_not_hide_the_baseline():
    result = compare(bowl, [TPESampler(seed=0), lambda seed: TPESampler(seed=seed)], n_trials=12)

    assert len({curve[-1] for curve in result.curves["TPESampler 2"]}) == 2
    np.testing.assert_array_equal(result.curves["TPESampler 2"], result.curves["TPESampler"])
    np.testing.assert_array_equal(result.curves["TPESampler 3"], result.curves["TPESampler"])


def test_a_swarm_instance_runs_as_its_class_would_and_resumes_exactly():
    samplers = {"instance": PSOSampler(), "class": PSOSampler}
    options = {"baselines": [], "storage": InMemoryStorage()}
    compare(bowl, samplers, **options)

    resumed = compare(bowl, samplers, **options, n_trials=9)

    whole = compare(bowl, samplers, baselines=[], n_trials=9)
    assert_same_curves(resumed, whole)
    np.testing.assert_array_equal(whole.curves["instance"], whole.curves["class"])
    assert len(set(whole.curves["instance"][:, -1])) == 2


def test_a_baseline_that_is_also_listed_runs_once():
    result = compare(bowl, {"tpe": TPESampler})
    assert (list(result.curves), result.baseline) == (["tpe", "RandomSampler"], "tpe")


def test_closures_run_in_other_processes_with_the_same_results(url):
    parent = os.getpid()

    def objective(trial):
        trial.set_user_attr("elsewhere", os.getpid() != parent)
        return trial.suggest_float("x", 0, 1)

    result = compare(objective, **PAIR, n_jobs=2, storage=url, name="n")

    assert_same_curves(result, compare(objective, **PAIR))
    assert_same_curves(result, load_comparison(url))
    trials = optuna.load_study(study_name="n/a/1", storage=url).trials
    assert [trial.user_attrs["elsewhere"] for trial in trials] == [True] * 4


@pytest.mark.parametrize("pending", [1, 3])
def test_only_complete_feasible_trials_score(pending):
    def objective(trial):
        trial.set_constraint("limit", trial.number == 3)
        if trial.number == 0:
            raise KeyError
        if trial.number == 2:
            trial.report(99, step=0)
            raise optuna.TrialPruned
        return trial.number

    options = {"direction": "maximize", "catch": [KeyError], "pending": pending}
    result = compare(objective, **PAIR, n_trials=5, **options)

    assert list(result.curves["a"][0]) == [-np.inf, 1, 1, 1, 4]


def test_pending_trials_are_still_running_when_the_next_is_drawn():
    def running(trial):
        return len(trial.study.get_trials(states=[TrialState.RUNNING]))

    result = compare(running, **PAIR, n_trials=5, pending=3, direction="maximize")

    assert list(result.curves["a"][0]) == [1, 2, 3, 3, 3]


def test_nothing_is_pruned_unless_a_pruner_is_given():
    def objective(trial):
        trial.report(-trial.number, step=0)
        return trial.should_prune()

    options = {"n_trials": 8, "direction": "maximize", **PAIR}
    assert compare(objective, **options).curves["a"].max() == 0
    assert compare(objective, **options, pruner=optuna.pruners.MedianPruner()).curves["a"].max()


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_a_sampler_that_runs_out_of_points_keeps_its_best():
    result = compare(lambda trial: trial.suggest_int("n", 1, 2), [BruteForceSampler])
    assert result.curves["BruteForceSampler"][:, 1:].tolist() == [[1, 1, 1]] * 2


def test_a_curve_scores_several_objectives_and_is_read_back():
    storage = InMemoryStorage()
    result = compare(
        lambda trial: (trial.number, 10),
        **PAIR,
        direction=["minimize", "maximize"],
        curve=lambda study: [sum(trial.values) for trial in study.trials],
        storage=storage,
    )

    assert (result.direction, list(result.curves["a"][0])) == ("maximize", [10, 11, 12, 13])
    assert_same_curves(result, load_comparison(storage))


def test_an_interrupted_comparison_resumes_without_repeating_or_losing_a_trial():
    storage, drawn = InMemoryStorage(), []

    def objective(trial):
        drawn.append(trial.suggest_float("x", 0, 1))
        if len(drawn) == 11:
            raise KeyboardInterrupt
        return drawn[-1]

    with pytest.raises(KeyboardInterrupt):
        compare(objective, **PAIR, storage=storage)
    assert load_comparison(storage).curves["a"].shape == (1, 4)
    compare(objective, **PAIR, storage=storage)

    assert len(drawn) == 2 * 2 * 4 + 1
    for name in optuna.get_all_study_names(storage):
        trials = optuna.load_study(study_name=name, storage=storage).trials
        assert len({trial.value for trial in trials}) == len(trials) == 4


def test_a_stored_comparison_can_grow_and_be_read_at_a_smaller_budget():
    storage = InMemoryStorage()
    first = compare(bowl, **PAIR, storage=storage)

    grown = compare(bowl, **PAIR, storage=storage, n_trials=6, seeds=3)

    np.testing.assert_array_equal(grown.curves["a"][:2, :4], first.curves["a"])
    assert_same_curves(compare(bowl, **PAIR, storage=storage), first)
    assert_same_curves(load_comparison(storage), grown)


def test_another_objective_in_the_same_storage_gets_studies_of_its_own():
    storage = InMemoryStorage()
    low = compare(shifted({"by": 0}), **PAIR, storage=storage)
    high = compare(shifted({"by": 100}), **PAIR, storage=storage)

    np.testing.assert_allclose(high.curves["a"], low.curves["a"] + 100)
    with pytest.raises(ValueError, match=f"Name one of.*{low.name}"):
        load_comparison(storage)


def test_a_strangers_study_is_left_alone():
    storage = InMemoryStorage()
    stranger = optuna.create_study(study_name="mine/b/1", storage=storage)
    stranger.optimize(bowl, 1)

    with pytest.raises(ValueError, match="no part of this comparison"):
        compare(bowl, **PAIR, storage=storage, name="mine")

    assert optuna.get_all_study_names(storage) == ["mine/b/1"]
    assert (len(stranger.trials), stranger.user_attrs) == (1, {})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"direction": "maximize"}, "another direction"),
        ({"pruner": optuna.pruners.MedianPruner()}, "another pruner"),
        ({"samplers": {"a": TPESampler(n_startup_trials=2)}}, "other settings"),
    ],
)
def test_a_named_comparison_refuses_to_resume_under_other_rules(change, message):
    options = {"samplers": {"a": TPESampler()}, "storage": InMemoryStorage(), "name": "mine"}
    compare(bowl, **options)

    with pytest.raises(ValueError, match=message):
        compare(bowl, **options | change)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_trials": 0}, "n_trials=0"),
        ({"seeds": [1, 1]}, "distinct seeds"),
        ({"direction": "up"}, "direction='up'"),
        ({"direction": ["minimize"] * 2}, "Pass curve="),
        ({"samplers": ["pso"]}, "'pso'.*Pass a sampler class"),
        ({"samplers": [], "baselines": []}, "nothing to compare"),
        ({"storage": InMemoryStorage(), "n_jobs": 2}, "cannot share"),
    ],
)
def test_bad_arguments_name_their_cure(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare(bowl, **PAIR | options)


def test_progress_is_shown_and_optunas_logging_is_left_as_found(capsys):
    verbosity = optuna.logging.get_verbosity()
    compare(bowl, **PAIR, show_progress_bar=True)

    assert "16/16" in capsys.readouterr().err
    assert optuna.logging.get_verbosity() == verbosity


@pytest.mark.slow
def test_a_new_process_resumes_and_loads_neither_plotly_nor_pandas(url):
    script = f"""
import sys, numpy as np
from optuna_swarm.analysis import compare
weights, names = np.arange(3), {{"x", "y", "z"}}
def objective(trial):
    print("evaluated")
    return sum(trial.suggest_float(name, 0, 1) for name in sorted(names)) * weights.sum()
str(compare(objective, [], n_trials=2, seeds=1, storage={url!r}))
assert not {{"plotly", "pandas", "torch"}} & set(sys.modules)
"""
    outputs = [subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2)]

    assert [output.count("evaluated") for output in outputs] == [4, 0]
