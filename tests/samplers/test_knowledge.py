"""Starting from what the user knows: a prior, enqueued trials and earlier studies."""

import math
import pickle

import numpy as np
import optuna
import pytest

from optuna_swarm import GWOSampler
from optuna_swarm.samplers import cache

BEST = np.array([0.2, 0.8, 0.7, 0.25])


def bowl(trial, shift=0.0):
    x = np.array([trial.suggest_float(f"x{i}", 0, 1) for i in range(4)])
    return ((x - BEST - shift) ** 2).sum()


def run(objective, n_trials, seed=0, direction="minimize", **arguments):
    study = optuna.create_study(sampler=GWOSampler(seed=seed, **arguments), direction=direction)
    study.optimize(objective, n_trials)
    return study


def typical(n_trials, **arguments):
    return np.median([run(bowl, n_trials, seed, **arguments).best_value for seed in range(3)])


def named(point):
    return {f"x{i}": x for i, x in enumerate(point)}


def test_the_first_trial_takes_the_prior_and_the_centre_elsewhere(mixed):
    prior = {"rate": 0.003, "width": 17, "kind": "deep", "depth": 4}
    assert run(mixed, 1, prior=prior).best_params == prior | {"x": 0, "share": 0.5}


def test_a_prior_that_joins_a_study_is_tried_next_and_once():
    study = run(bowl, 9)
    study.sampler = GWOSampler(seed=0, prior={"x0": 0.9, "x1": 0.1})
    study.optimize(bowl, 4)
    assert [t.params["x0"] == pytest.approx(0.9) for t in study.trials[9:]] == [True] + [False] * 3


def test_a_good_prior_saves_trials_and_a_bad_one_is_overruled():
    assert typical(10, prior=named(BEST + 0.06)) < typical(10) / 2
    assert typical(60, prior=named(1 - BEST)) < 0.001


def test_an_enqueued_trial_steers_the_start():
    study = optuna.create_study(sampler=GWOSampler(seed=0))
    study.enqueue_trial({"trees": 100})
    study.optimize(lambda trial: trial.suggest_int("trees", 50, 5000), 6)
    assert np.median([trial.value for trial in study.trials[1:]]) < 1500


@pytest.mark.parametrize("prior", [{"x": 6}, {"x": "two"}, {"kind": "wide"}, {"x": math.nan}])
@pytest.mark.parametrize("earlier", [0, 3])
def test_a_prior_out_of_range_is_refused_by_name(mixed, prior, earlier):
    study = run(mixed, earlier)
    study.sampler = GWOSampler(prior=prior)
    with pytest.raises(ValueError, match=f"prior= has {next(iter(prior))}=.* outside"):
        study.optimize(mixed, 1)


def test_a_prior_beyond_the_old_range_is_taken_once_that_is_widened():
    study = run(lambda trial: trial.suggest_int("n", 1, 10), 3)
    study.sampler = GWOSampler(seed=0, prior={"n": 77})
    study.optimize(lambda trial: trial.suggest_int("n", 1, 100), 2)
    assert [trial.value == 77 for trial in study.trials[3:]] == [True, False]


def dependent(trial):
    width = trial.suggest_int("width", 1, 40)
    return width + bowl(trial) + abs(trial.suggest_int("heads", 0, width) - 3)


def test_a_prior_need_not_fit_every_range_that_depends_on_another_parameter():
    study = run(dependent, 1, prior={"heads": 15})
    study.enqueue_trial({"width": 4})
    study.optimize(dependent, 8)
    assert study.trials[0].params["heads"] == 15
    assert study.trials[1].params["heads"] <= 4


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_a_prior_that_a_fixed_value_overrules_does_not_hold_the_others():
    sampler = GWOSampler(seed=0, prior={"x0": 0.9, "x1": 0.1})
    study = optuna.create_study(sampler=optuna.samplers.PartialFixedSampler({"x0": 0.2}, sampler))
    study.optimize(bowl, 8)
    assert [t.params["x1"] == pytest.approx(0.1) for t in study.trials] == [True] + [False] * 7


def test_a_prior_is_not_tried_again_when_its_trial_passes_out_of_view(monkeypatch):
    monkeypatch.setattr(cache, "LATEST", 6)
    monkeypatch.setattr(cache, "BEST", 2)
    monkeypatch.setattr(cache, "USES", 2)
    study = run(bowl, 14, prior=named(1 - BEST))
    assert sum(t.params == pytest.approx(named(1 - BEST)) for t in study.trials) == 1


def test_a_long_start_around_a_prior_does_not_pile_up_on_a_bound():
    study = run(bowl, 40, prior=named(BEST), n_startup_trials=40)
    assert all(0 < x < 1 for trial in study.trials for x in trial.params.values())


def test_a_misspelt_name_in_the_prior_is_pointed_out_once():
    with pytest.warns(UserWarning, match="'xx1'.* Did you mean 'x1'") as caught:
        run(bowl, 4, prior={"xx1": 0.5})
    assert len(caught) == 1


@pytest.fixture(scope="module")
def related():
    """Another scale, offset, direction and range, one parameter fewer and another one more."""

    def objective(trial):
        x = np.array([trial.suggest_float(f"x{i}", -1, 1.5) for i in range(3)])
        return 50 - 100 * (((x - BEST[:3] - 0.03) ** 2).sum() + trial.suggest_int("other", 0, 3))

    return run(objective, 50, direction="maximize")


def test_a_related_study_saves_trials_and_stays_out_of_the_new_one(related):
    assert typical(8, source_studies=[related]) < typical(8) / 4
    assert len(run(bowl, 3, source_studies=[related]).trials) == 3


def test_a_misleading_study_is_outweighed(related):
    misleading = run(lambda trial: -bowl(trial), 30)
    assert typical(45, source_studies=[misleading]) < 0.002
    assert typical(14, source_studies=[misleading, related]) < typical(14)


def test_a_sources_choices_are_matched_by_value():
    def objective(choices):
        return lambda trial: (trial.suggest_categorical("kind", choices) != "c") + bowl(trial)

    source = run(objective(["c", "a", "gone"]), 25)
    study = run(objective(["new", "a", "b", "c"]), 4, source_studies=[source])
    assert study.trials[0].params == pytest.approx(source.best_params)


def grown(trial):
    return bowl(trial) + (trial.suggest_float("extra", 0, 1) if trial.number > 5 else 0)


@pytest.mark.parametrize("objective", [dependent, grown])
def test_a_source_whose_space_varied_is_pickled_whole(objective):
    sampler = GWOSampler(seed=0, source_studies=[run(objective, 12)])
    studies = [
        optuna.create_study(sampler=s) for s in (pickle.loads(pickle.dumps(sampler)), sampler)
    ]
    for study in studies:
        study.optimize(objective, 8)
    assert studies[0].trials[-1].params == studies[1].trials[-1].params


def test_a_study_with_knowledge_resumes_alike_from_a_pickled_sampler(related):
    arguments = {"source_studies": [related], "prior": {"x3": 0.3}}
    study = run(bowl, 5, **arguments)
    study.sampler = pickle.loads(pickle.dumps(GWOSampler(seed=0, **arguments)))
    study.optimize(bowl, 5)
    assert study.trials[-1].params == run(bowl, 10, **arguments).trials[-1].params


def test_an_unusable_source_is_refused(related):
    with pytest.raises(ValueError, match="has no complete trial"):
        GWOSampler(source_studies=[optuna.create_study()])
    with pytest.raises(TypeError, match="Pass a list of studies"):
        GWOSampler(source_studies=related)
    with pytest.raises(ValueError, match="Leave out surrogate=False"):
        GWOSampler(source_studies=[related], surrogate=False)
