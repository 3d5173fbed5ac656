"""Studies that are more than one plain objective, and trials that the sampler did not draw."""

import numpy as np
import optuna
import pytest
from optuna import pruners
from optuna.samplers import PartialFixedSampler, RandomSampler, TPESampler
from optuna.trial import TrialState

from optuna_swarm import EarlyStopping, GWOSampler, PSOSampler, QPSOSampler
from optuna_swarm.samplers import SAMPLERS

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
needs_set_constraint = pytest.mark.skipif(
    not hasattr(optuna.Trial, "set_constraint"), reason="it came with Optuna 5"
)
BEST = np.array([3, -2, 1])


def point(trial):
    return np.array([trial.suggest_float(f"x{i}", -5, 5) for i in range(3)])


def sphere(trial):
    return ((point(trial) - BEST) ** 2).sum()


def test_two_objectives_give_a_spread_front(default_form):
    def objective(trial):
        x = point(trial)
        return np.linalg.norm(x - BEST), -np.linalg.norm(x + BEST)

    study = optuna.create_study(sampler=default_form(seed=0), directions=["minimize", "maximize"])
    study.optimize(objective, 60)
    near, far = np.abs([trial.values for trial in study.best_trials]).T
    length = 2 * np.linalg.norm(BEST)  # The true front is the segment between the two centres.
    assert np.median(near + far) < 1.02 * length
    assert np.diff(np.sort([0, *near, length])).max() < length / 6


@needs_set_constraint
def test_the_best_feasible_point_is_found_on_the_boundary(default_form):
    def objective(trial):
        trial.set_constraint("left", point(trial)[0] - 1)
        return sphere(trial)

    study = optuna.create_study(sampler=default_form(seed=0))
    study.optimize(objective, 50)
    assert study.best_value == pytest.approx(4, abs=0.3)


@needs_set_constraint
def test_a_small_feasible_region_is_found_from_trials_pruned_for_violation():
    def objective(trial):
        excess = sphere(trial) - 0.5
        trial.set_constraint("cap", excess)
        if excess > 0:
            raise optuna.TrialPruned
        return point(trial).sum()

    study = optuna.create_study(sampler=QPSOSampler(seed=0))
    study.optimize(objective, 40)
    assert len(study.get_trials(states=[TrialState.COMPLETE])) >= 5


@pytest.mark.parametrize(
    "pruner",
    [
        pruners.MedianPruner(),
        pruners.SuccessiveHalvingPruner(),
        pruners.HyperbandPruner(1, 9),
        pruners.WilcoxonPruner(),
    ],
    ids=lambda pruner: type(pruner).__name__,
)
def test_pruned_trials_inform_the_search(pruner):
    def objective(trial):
        for step in range(9):
            trial.report(sphere(trial) + 9 / (1 + step), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return sphere(trial)

    study = optuna.create_study(sampler=PSOSampler(seed=0), pruner=pruner, study_name="fixed")
    study.optimize(objective, 45)
    assert study.get_trials(states=[TrialState.PRUNED])
    assert study.best_value < 0.05


def test_hyperband_hides_no_trial_from_the_swarm():
    def objective(trial):
        trial.should_prune()  # Sets the brackets up.
        return sphere(trial)

    def values(pruner):
        study = optuna.create_study(sampler=PSOSampler(seed=0), pruner=pruner)
        study.optimize(objective, 20)
        return [trial.value for trial in study.trials]

    assert values(pruners.HyperbandPruner(1, 27)) == values(pruners.NopPruner())


def test_the_swarm_leaves_a_region_that_always_fails():
    def late_failures(sampler):
        study = optuna.create_study(sampler=sampler)
        study.optimize(lambda t: np.nan if point(t)[0] > 0.5 else sphere(t), 80)
        return sum(trial.state == TrialState.FAIL for trial in study.trials[40:])

    ours, chance = (
        sum(late_failures(make(seed=seed)) for seed in range(3))
        for make in (PSOSampler, RandomSampler)
    )
    assert ours < 0.6 * chance


def test_random_failures_do_not_mislead():
    fails = np.random.default_rng(0).random(60) < 0.4
    study = optuna.create_study(sampler=PSOSampler(seed=0))
    study.optimize(lambda trial: sphere(trial) + (np.nan if fails[trial.number] else 0), 60)
    assert study.best_value < 0.05


@pytest.mark.parametrize("how", ["enqueued", "added"])
def test_joining_a_study_starts_from_its_best(novel_form, how):
    study, best = optuna.create_study(sampler=TPESampler(seed=0)), {"x0": 3, "x1": -2, "x2": 1}
    study.optimize(sphere, 12)
    if how == "added":
        space = study.best_trial.distributions
        study.add_trial(optuna.create_trial(params=best, distributions=space, value=0))
    else:
        study.enqueue_trial(best)
        study.optimize(sphere, 1)
    study.sampler = novel_form(seed=0)
    study.optimize(sphere, 12)
    earlier, later = (
        np.median([t.value for t in ts]) for ts in (study.trials[:12], study.trials[13:])
    )
    assert later < 0.6 * earlier


@pytest.mark.filterwarnings("ignore:Fixed parameter")
def test_enqueued_values_may_be_partial_or_out_of_range(any_form, mixed):
    study = optuna.create_study(sampler=any_form(seed=0))
    study.optimize(mixed, 7)
    study.enqueue_trial({"x": 50, "rate": 0.0 + 1e-30, "share": 0.33, "unknown": 1})
    study.optimize(mixed, 9)
    assert study.trials[7].params["x"] == 50
    assert all(abs(trial.params["x"]) <= 5 for trial in study.trials[8:])


def test_the_free_parameters_adapt_to_a_fixed_one():
    def objective(trial):
        x = point(trial)
        return (x[0] - x[1]) ** 2 + (x[0] - 3) ** 2

    study = optuna.create_study(sampler=PSOSampler(seed=0))
    study.optimize(objective, 25)
    study.sampler = PartialFixedSampler({"x0": -4}, study.sampler)
    study.optimize(objective, 20)
    assert min(trial.value for trial in study.trials[25:]) == pytest.approx(49, abs=0.2)


def test_samplers_and_population_sizes_may_change_mid_study():
    study = optuna.create_study()
    for size, cls in enumerate(SAMPLERS.values(), 3):
        for make in (cls, cls.from_paper):
            study.sampler = make(seed=0, population_size=size)
            study.optimize(sphere, 7)
    assert study.best_value < 0.05


def test_one_sampler_serves_two_studies_as_two_would(mixed):
    def values(first, second):
        studies = [optuna.create_study(sampler=s, study_name="same") for s in (first, second)]
        for _ in range(12):
            for study, objective in zip(studies, (sphere, mixed), strict=True):
                study.optimize(objective, 1)
        return [trial.value for study in studies for trial in study.trials]

    assert values(*[PSOSampler(seed=0)] * 2) == values(PSOSampler(seed=0), PSOSampler(seed=0))


def test_results_may_arrive_in_any_order(default_form):
    study = optuna.create_study(sampler=default_form(seed=0))
    for _ in range(8):
        batch = [(trial := study.ask(), sphere(trial)) for _ in range(7)]
        for trial, value in reversed(batch):
            study.tell(trial, value)
    assert study.best_value < 0.1


def test_threads_share_one_sampler():
    study = optuna.create_study(sampler=GWOSampler(seed=0))
    study.optimize(sphere, 40, n_jobs=4)
    assert [trial.state for trial in study.trials] == [TrialState.COMPLETE] * 40
    assert [trial.user_attrs["member"] for trial in study.trials] == [n % 6 for n in range(40)]


def test_optuna_search_cv_takes_a_swarm_study():
    pytest.importorskip("optuna_integration")
    from optuna_integration import OptunaSearchCV
    from sklearn.datasets import load_iris
    from sklearn.svm import SVC

    study = optuna.create_study(direction="maximize", sampler=PSOSampler(seed=0))
    space = {"C": optuna.distributions.FloatDistribution(1e-6, 10, log=True)}
    search = OptunaSearchCV(SVC(), space, study=study, n_trials=12, cv=3)
    assert search.fit(*load_iris(return_X_y=True)).best_score_ > 0.95


@pytest.mark.parametrize(
    ("options", "values", "stops_after"),
    [
        ({"target": 5}, [1, 4, np.inf, 5, 9], 4),
        ({"patience": 2}, [1, 0, 2, 2, np.nan, 9], 5),
        ({"patience": 2, "min_delta": 1}, [1, 1.5, 2, 9], 3),
        ({"patience": 2}, [np.nan, np.nan, np.nan, 1, 0, 0, 9], 6),
        ({"patience": 2}, [(1, 1), (0, 0), (0, 2), (1, 0), (0, 1), (9, 9)], 5),
    ],
)
def test_early_stopping_ends_at_the_target_or_on_stagnation(options, values, stops_after):
    study = optuna.create_study(directions=["maximize"] * np.size(values[0]))
    study.optimize(lambda t: values[t.number], len(values), callbacks=[EarlyStopping(**options)])
    assert len(study.trials) == stops_after


@needs_set_constraint
def test_an_infeasible_trial_does_not_meet_the_target():
    def objective(trial):
        trial.set_constraint("early", 2 - trial.number)
        return 0

    study = optuna.create_study()
    study.optimize(objective, 9, callbacks=[EarlyStopping(target=0)])
    assert len(study.trials) == 3
