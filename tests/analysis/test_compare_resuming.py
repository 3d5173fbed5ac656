"""Resuming a stored comparison, and refusing to."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import optuna
import pytest
from optuna.pruners import MedianPruner
from optuna.samplers import RandomSampler, TPESampler
from optuna.storages import InMemoryStorage

from optuna_swarm import EarlyStopping, PSOSampler
from optuna_swarm.analysis import load_comparison
from tests.analysis.comparing import PAIR, assert_same_curves, bowl, compare

RELEASED = Path(__file__).parents[1] / "fixtures/format1/comparison"


def test_a_swarm_instance_runs_as_its_class_would_and_resumes_exactly():
    samplers = {"instance": PSOSampler(), "class": PSOSampler}
    options = {"baselines": [], "storage": InMemoryStorage(), "name": "n"}
    compare(bowl, samplers, **options)

    resumed = compare(bowl, samplers, **options, n_trials=9)

    whole = compare(bowl, samplers, baselines=[], n_trials=9)
    assert_same_curves(resumed, whole)
    np.testing.assert_array_equal(whole.curves["instance"], whole.curves["class"])
    assert len(set(whole.curves["instance"][:, -1])) == 2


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


def test_a_stopped_run_stays_stopped_until_its_callbacks_change():
    options = {"storage": (storage := InMemoryStorage()), "name": "n", "n_trials": 9, **PAIR}

    def trials_after(*callbacks):
        compare(lambda trial: trial.number, **options, callbacks=callbacks)
        return len(optuna.load_study(study_name="n/a/0", storage=storage).trials)

    assert [trials_after(EarlyStopping(patience=n)) for n in (2, 2, 4)] == [3, 3, 5]
    assert trials_after() == 9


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
