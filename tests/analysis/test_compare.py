"""Running a comparison."""

import os
from functools import partial

import numpy as np
import optuna
import pytest
from optuna.pruners import MedianPruner
from optuna.samplers import BruteForceSampler, TPESampler
from optuna.storages import InMemoryStorage
from optuna.trial import TrialState

from optuna_swarm import EarlyStopping, PSOSampler
from optuna_swarm.analysis import load_comparison
from tests.analysis.comparing import PAIR, assert_same_curves, bowl, compare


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
def test_only_complete_feasible_trials_score(pending, named_constraints):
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
    assert compare(objective, **options, pruner=MedianPruner()).curves["a"].max()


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


@pytest.mark.parametrize(("pending", "trials"), [(1, 3), (3, 5)])
@pytest.mark.parametrize("stored", [False, True])
def test_a_callback_stops_a_run_which_keeps_its_best(pending, trials, stored):
    numbers, storage = [], InMemoryStorage() if stored else None
    options = {"n_trials": 9, "seeds": 1, "pending": pending, "storage": storage, "name": "n"}

    def objective(trial):
        numbers.append(trial.number)
        return trial.number

    result = compare(objective, **PAIR, **options, callbacks=[EarlyStopping(patience=2)])

    assert numbers == [*range(trials)] * 2
    assert result.curves["a"].tolist() == [[0] * 9]


def test_callbacks_steer_a_stored_run_as_they_would_one_in_memory():
    names = set()

    def objective(trial):
        return trial.suggest_float("x", 0, 1) + trial.study.user_attrs.get("shift", 0)

    def steer(study, trial):
        names.add(study.study_name)
        study.set_user_attr("shift", -5)
        study.enqueue_trial({"x": 0.25})

    options = {"n_trials": 2, "seeds": 1, "storage": InMemoryStorage(), "name": "n"}
    result = compare(objective, **PAIR, **options, callbacks=[steer])

    assert result.curves["a"][0, -1] == -4.75
    assert "n/a/0" in names


def test_an_objective_may_stop_its_run_and_keep_attrs_of_any_name():
    def objective(trial):
        trial.study.set_user_attr("comparison", "my own")
        trial.study.stop()
        return 1

    result = compare(objective, **PAIR, pending=2, storage=(storage := InMemoryStorage()), name="n")

    study = optuna.load_study(study_name="n/a/0", storage=storage)
    assert (len(study.trials), study.user_attrs["comparison"]) == (1, "my own")
    assert_same_curves(load_comparison(storage), result)


def test_each_sampler_may_have_a_pruner_of_its_own():
    def objective(trial):
        trial.report(-trial.number, step=0)
        return trial.should_prune()

    pruners = {"a": MedianPruner(), "b": None}
    result = compare(objective, **PAIR, n_trials=8, direction="maximize", pruner=pruners)

    assert (result.curves["a"].max(), result.curves["b"].max()) == (1, 0)


def test_the_command_repeats_the_comparison():
    def objective(trial):
        if trial.number == 1:
            raise KeyError
        trial.report(value := bowl(trial), step=0)
        if trial.should_prune():
            raise optuna.TrialPruned
        return value

    result = compare(
        objective,
        {
            "small": partial(PSOSampler, population_size=3),
            "plain": PSOSampler(surrogate=False, prior={"x": 2.0}),
            "paper": PSOSampler.from_paper(population_size=4),
        },
        baselines={"tpe": lambda seed: TPESampler(seed=seed, n_startup_trials=2)},
        n_trials=6,
        seeds=[3],
        pruner=MedianPruner(n_startup_trials=1),
        catch=KeyError,
        callbacks=[EarlyStopping(patience=4)],
    )

    script = result.command.replace("optuna_swarm.compare(", "again = optuna_swarm.compare(")
    exec(script, scope := {"objective": objective})
    assert_same_curves(scope["again"], result)
    assert "pruner=optuna.pruners.MedianPruner(n_startup_trials=1)," in script


def test_what_cannot_be_written_down_is_left_blank_and_never_made_again():
    made = []

    class Uploader:
        def __init__(self, token: ImportedForTypeCheckers):  # noqa: F821
            made.append(token)
            self.token = token

        def __call__(self, study, trial):
            study.stop()

    options = {"storage": (storage := InMemoryStorage()), "callbacks": [Uploader("secret")]}
    result = compare(bowl, **PAIR, **options)

    assert "callbacks=[Uploader(...)]" in result.command
    assert "Fill in each ..." in result.command
    assert made == ["secret"]
    assert "secret" not in str([study.user_attrs for study in storage.get_all_studies()])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_trials": 0}, "n_trials=0"),
        ({"timeout": 0}, "timeout=0"),
        ({"timeout": "10m"}, "number of seconds"),
        ({"pruner": {"a": None}}, r"samplers and baselines are \['a', 'b'\]"),
        ({"pruner": MedianPruner}, "Pass an instance"),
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
