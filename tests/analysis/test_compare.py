import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import optuna
import pytest
from optuna.pruners import MedianPruner
from optuna.samplers import BruteForceSampler, RandomSampler, TPESampler
from optuna.storages import InMemoryStorage
from optuna.trial import TrialState

from optuna_swarm import EarlyStopping, PSOSampler, analysis
from optuna_swarm.analysis import load_comparison

compare = partial(analysis.compare, n_trials=4, seeds=2, show_progress_bar=False)
PAIR = {"samplers": {"a": RandomSampler}, "baselines": {"b": partial(RandomSampler)}}

RELEASED = Path(__file__).parents[1] / "fixtures/format1/comparison"


def bowl(trial):
    return (trial.suggest_float("x", -5, 5) - 1) ** 2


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
    options = {"baselines": [], "storage": InMemoryStorage(), "name": "n"}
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


def test_an_interrupted_comparison_resumes_without_repeating_or_losing_a_trial():
    storage, drawn = InMemoryStorage(), []

    def objective(trial):
        drawn.append(trial.suggest_float("x", 0, 1))
        if len(drawn) == 11:
            raise KeyboardInterrupt
        return drawn[-1]

    with pytest.raises(KeyboardInterrupt):
        compare(objective, **PAIR, storage=storage, name="n")
    assert load_comparison(storage).curves["a"].shape == (1, 4)
    compare(objective, **PAIR, storage=storage, name="n")

    assert len(drawn) == 2 * 2 * 4 + 1
    for name in optuna.get_all_study_names(storage):
        trials = optuna.load_study(study_name=name, storage=storage).trials
        assert len({trial.value for trial in trials}) == len(trials) == 4


def test_a_stored_comparison_can_grow_and_be_read_at_a_smaller_budget():
    storage = InMemoryStorage()
    first = compare(bowl, **PAIR, storage=storage, name="n")

    grown = compare(bowl, **PAIR, storage=storage, name="n", n_trials=6, seeds=3)

    np.testing.assert_array_equal(grown.curves["a"][:2, :4], first.curves["a"])
    assert_same_curves(compare(bowl, **PAIR, storage=storage, name="n"), first)
    assert_same_curves(load_comparison(storage), grown)


def test_without_a_name_nothing_is_reused(caplog):
    storage, offset = InMemoryStorage(), 0

    def objective(trial):
        return bowl(trial) + offset

    low = compare(objective, **PAIR, storage=storage)
    offset = 100
    high = compare(objective, **PAIR, storage=storage)

    np.testing.assert_allclose(high.curves["a"], low.curves["a"] + 100)
    assert (low.name, high.name, high.notes) == ("objective-1", "objective-2", [])
    assert "To resume it, pass name='objective-2'" in caplog.text
    assert_same_curves(load_comparison(storage, "objective-1"), low)
    with pytest.raises(ValueError, match=r"Name one of.*objective-1"):
        load_comparison(storage)


def test_reused_runs_are_announced_and_noted_in_the_result(caplog):
    options = {"storage": InMemoryStorage(), "name": "mine", **PAIR}
    assert "Reused" not in str(compare(bowl, **options)) + caplog.text

    result = compare(bowl, **options, seeds=3, n_trials=3)

    for text in (str(result), result._repr_html_(), caplog.text):
        assert "Reused 12 stored trials" in text
        assert "in 4 of 6 runs" in text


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


def test_a_stopped_run_stays_stopped_until_its_callbacks_change():
    options = {"storage": (storage := InMemoryStorage()), "name": "n", "n_trials": 9, **PAIR}

    def trials_after(*callbacks):
        compare(lambda trial: trial.number, **options, callbacks=callbacks)
        return len(optuna.load_study(study_name="n/a/0", storage=storage).trials)

    assert [trials_after(EarlyStopping(patience=n)) for n in (2, 2, 4)] == [3, 3, 5]
    assert trials_after() == 9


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


@pytest.mark.parametrize("name", ["named", "bowl-fa0ff5a9"])
def test_a_comparison_stored_by_the_first_release_opens_whole_and_resumes(restore, name):
    released = restore(RELEASED / "storage.sql")
    expected = json.loads((RELEASED / "expected.json").read_text())[name]

    old = load_comparison(released, name)

    assert {label: curves.tolist() for label, curves in old.curves.items()} == expected["curves"]
    assert (old.best_params, old.baseline) == (expected["best_params"], "RandomSampler")
    assert all((seconds > 0).all() for seconds in old.seconds.values())

    numbers = []
    grown = compare(
        lambda trial: numbers.append(trial.number) or bowl(trial) + trial.suggest_int("n", 0, 9),
        [PSOSampler],
        baselines=[RandomSampler],
        n_trials=5,
        direction=old.direction,
        storage=released,
        name=name,
    )

    assert numbers == [4] * 4
    assert {label: c[:, :4].tolist() for label, c in grown.curves.items()} == expected["curves"]
    assert_same_curves(load_comparison(released, name), grown)


@pytest.mark.parametrize("changed", [PSOSampler(population_size=9), PSOSampler.from_paper])
def test_a_swarm_with_other_settings_is_not_resumed(changed):
    options = {"baselines": [], "storage": InMemoryStorage(), "name": "mine", "n_trials": 1}
    compare(bowl, {"a": PSOSampler}, **options)

    with pytest.raises(ValueError, match="other settings"):
        compare(bowl, {"a": changed}, **options)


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
        ({"pruner": MedianPruner()}, "its pruner's class has changed"),
        ({"samplers": {"a": TPESampler(n_startup_trials=2)}}, "n_startup_trials has changed"),
        ({"pending": 2}, "pending has changed"),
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


@pytest.mark.slow
def test_a_new_process_resumes_and_loads_neither_plotly_nor_pandas(url):
    script = f"""
import sys, numpy as np
from optuna_swarm.analysis import compare
weights, names = np.arange(3), {{"x", "y", "z"}}
def objective(trial):
    print("evaluated")
    return sum(trial.suggest_float(name, 0, 1) for name in sorted(names)) * weights.sum()
str(compare(objective, [], n_trials=2, seeds=1, storage={url!r}, name="n"))
assert not {{"plotly", "pandas", "torch"}} & set(sys.modules)
"""
    outputs = [subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2)]

    assert [output.count("evaluated") for output in outputs] == [4, 0]
