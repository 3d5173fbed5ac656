"""Studies that outgrow the surrogate's capacity, and then the trials that are kept in view."""

import json

import numpy as np
import optuna
import pytest

from optuna_swarm import GWOSampler, PSOSampler
from optuna_swarm.samplers import cache, record

ROTATION = np.linalg.qr(np.random.default_rng(0).standard_normal((4, 4)))[0]


def offsets(trial):
    return np.array([trial.suggest_float(f"x{i}", -5, 5) for i in range(4)]) - [3, -2, 1, 0.5]


def valley(trial):
    return 100.0 ** np.arange(4) @ (ROTATION @ offsets(trial)) ** 2


def run(sampler, objective, n_trials, **options):
    study = optuna.create_study(sampler=sampler, **options)
    study.optimize(objective, n_trials)
    return study


def test_a_narrow_rotated_valley_is_followed_to_its_end():
    assert run(GWOSampler(seed=0), valley, 400).best_value < 1e-6


def test_a_cone_is_followed_until_floats_run_out():
    def cone(trial):
        return 100 * np.hypot(*(trial.suggest_float(name, -5, 5) - 1.3 for name in "ab"))

    assert run(GWOSampler(seed=0), cone, 400).best_value < 1e-8


@pytest.mark.parametrize("low", [1e7, 1e9])
def test_a_range_with_few_floats_in_it_is_not_repeated(low):
    def bowl(trial):
        return sum((trial.suggest_float(name, low, low + 1) - low - 0.3) ** 2 for name in "ab")

    study = run(GWOSampler(seed=0), bowl, 300)
    assert len({tuple(trial.params.values()) for trial in study.trials}) == 300


def test_restarts_take_turns_between_the_best_trial_and_anywhere():
    def pit(trial):  # An episode on its level floor is over as soon as it can be judged.
        return max(np.hypot(*(trial.suggest_float(name, 0, 1) - 0.9 for name in "ab")), 0.1)

    study, anchors = run(GWOSampler(seed=0), pit, 400), {}
    for trial in study.trials[100:]:
        if note := record.load(trial).notes.get("episode"):
            anchors.setdefault(note["counts"][2], note["anchor"])
    assert np.abs(anchors[1] - list(study.best_params.values())).max() < 0.2
    assert np.abs(anchors[2] - anchors[1]).max() > 0.1


def test_a_parameter_with_one_value_does_not_prevent_episodes():
    sampler = PSOSampler(seed=0, surrogate=False)
    study = run(sampler, lambda trial: trial.suggest_int("one", 1, 1) + valley(trial), 102)
    assert "episode" in record.load(study.trials[-1]).notes


def test_the_swarm_alone_converges():
    study = run(PSOSampler(seed=0, surrogate=False), lambda t: (offsets(t) ** 2).sum(), 700)
    assert study.best_value < 1e-6


def test_a_converged_search_restarts_and_finds_the_deeper_basin():
    def two_basins(trial):
        x = np.array([trial.suggest_float(name, 0, 1) for name in "ab"])
        return min(((x - 0.5) ** 2).sum(), 6 * ((x - [0.15, 0.85]) ** 2).sum() - 0.1)

    study = run(GWOSampler(seed=0), two_basins, 350)
    late = np.array([list(trial.params.values()) for trial in study.trials[200:]])
    assert study.best_value < -0.09
    assert len(np.unique(late.round(3), axis=0)) > 50


def test_integers_choices_failures_and_constraints_are_searched_together():
    def objective(trial):
        z = offsets(trial)
        loss = z @ z + (trial.suggest_int("n", 0, 40) - 7) ** 2
        loss += trial.suggest_categorical("kind", [2, 0, 1])
        return np.nan if z[1] > 1 else loss

    sampler = PSOSampler(seed=0, constraints_func=lambda trial: [trial.params["x0"] - 2])
    assert run(sampler, objective, 250).best_value == pytest.approx(1, abs=0.05)


def test_a_large_grid_is_never_repeated():
    def objective(trial):
        return sum((trial.suggest_int(name, 0, 200) - 33) ** 2 for name in "abc")

    study = run(GWOSampler(seed=0), objective, 260)
    assert len({tuple(trial.params.values()) for trial in study.trials}) == 260
    assert study.best_value == 0


@pytest.mark.parametrize("surrogate", [True, False])
def test_resuming_is_exact_beyond_the_trials_in_view(monkeypatch, surrogate):
    monkeypatch.setattr(cache, "LATEST", 110)
    monkeypatch.setattr(cache, "BEST", 10)
    whole = run(PSOSampler(seed=0, surrogate=surrogate), valley, 170)
    resumed = optuna.create_study()
    for trial in whole.trials[:140]:
        trial.system_attrs = json.loads(json.dumps(trial.system_attrs))
        resumed.add_trial(trial)
    resumed.sampler = PSOSampler(seed=0, surrogate=surrogate)
    resumed.optimize(valley, 30)
    assert resumed.trials[-1].params == whole.trials[-1].params


@pytest.mark.parametrize("key", ["counts", "ranges", "anchor", "axes", "factor", "paths"])
def test_a_damaged_episode_is_replaced(key, opened):
    study = optuna.create_study(sampler=GWOSampler(seed=0))
    for trial in opened.trials:
        trial.system_attrs[record.KEY].get("notes", {}).get("episode", {})[key] = [99]
        study.add_trial(trial)
    study.optimize(valley, 1)
    assert record.load(study.trials[-1]).notes["episode"]["counts"][0] == 105


def test_an_episode_begins_anew_when_a_range_changes(opened):
    def widened(trial):
        return sum(trial.suggest_float(f"x{i}", -5, 500) for i in range(4))

    study = optuna.create_study(sampler=GWOSampler(seed=0))
    study.add_trials(opened.trials)
    study.optimize(widened, 2)  # The first of these shows the sampler the new ranges.
    assert record.load(study.trials[-1]).notes["episode"]["counts"][0] == 106


@pytest.fixture(scope="module")
def opened():
    return run(GWOSampler(seed=0), valley, 105)
