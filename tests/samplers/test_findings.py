"""What a study found: the trial to recommend, and the parameters that mattered."""

import numpy as np
import optuna
import pytest
from optuna.importance import get_param_importances
from optuna.samplers import RandomSampler

from optuna_swarm import GWOSampler, SurrogateImportanceEvaluator, recommend


def run(objective, n_trials, sampler=None, **options):
    study = optuna.create_study(sampler=sampler or GWOSampler(seed=0), **options)
    study.optimize(objective, n_trials)
    return study


def point(trial, count):
    return np.array([trial.suggest_float(f"x{i}", 0, 1) for i in range(count)])


def bowl(trial):
    return ((point(trial, 2) - 0.3) ** 2).sum()


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_a_lucky_trial_is_not_recommended(direction, sign):
    noise = 0.05 * np.random.default_rng(0).standard_normal(100)
    study = run(
        lambda t: sign * (bowl(t) + noise[t.number]), 100, RandomSampler(0), direction=direction
    )

    found = recommend(study)

    truth = sign * bowl(found.trial)
    assert bowl(found.trial) < 0.02
    assert found.interval[0] < truth < found.interval[1]
    assert abs(found.value - truth) < abs(study.best_value - sign * bowl(study.best_trial)) / 3
    assert found.params == study.trials[found.trial.number].params


@pytest.mark.parametrize("n_trials", [1, 2, 8, 60])
@pytest.mark.parametrize("objective", [bowl, lambda trial: np.abs(point(trial, 3) - 0.3).sum()])
def test_without_noise_the_best_trial_is_recommended_at_its_own_value(objective, n_trials):
    study = run(objective, n_trials)
    found = recommend(study)
    assert (found.trial, found.value) == (study.best_trial, study.best_value)


def test_a_range_that_moves_is_not_mistaken_for_noise():
    study = run(lambda t: t.suggest_float("y", t.number, t.number + 0.5), 20, RandomSampler(0))
    assert recommend(study).trial.number == 0


def test_only_a_feasible_trial_is_recommended():
    noise = 0.05 * np.random.default_rng(0).standard_normal(60)
    sampler = GWOSampler(seed=0, constraints_func=lambda trial: [0.6 - trial.params["x0"]])
    assert recommend(run(lambda t: bowl(t) + noise[t.number], 60, sampler)).params["x0"] >= 0.6


def test_a_study_with_no_one_best_trial_is_refused():
    with pytest.raises(ValueError, match="No feasible trial"):
        recommend(run(lambda trial: bowl(trial) + np.inf, 3))
    with pytest.raises(ValueError, match="one objective"):
        recommend(optuna.create_study(directions=["minimize"] * 2))


def test_importances_follow_the_weights_although_the_trials_cluster():
    study = run(lambda trial: np.array([10, 3, 1, 0, 0, 0]) @ (point(trial, 6) - 0.3) ** 2, 60)
    importances = get_param_importances(study, evaluator=SurrogateImportanceEvaluator())
    assert list(importances)[:2] == ["x0", "x1"]
    assert importances["x0"] == pytest.approx(100 / 110, abs=0.07)  # Variances go by the square.
    assert sum(importances.values()) == pytest.approx(1)


def test_an_effect_is_the_mean_value_over_the_other_parameters():
    def objective(trial):
        bonus = 2 * (trial.suggest_categorical("kind", ["plain", "rich"]) == "rich")
        return bonus + 4 * trial.suggest_float("x", 0, 1)

    study = run(objective, 40, RandomSampler(0), direction="maximize")
    effects = SurrogateImportanceEvaluator().effects(study)
    assert effects["kind"].params == ["plain", "rich"]
    assert effects["kind"].values == pytest.approx([2, 4], abs=0.25)
    assert effects["x"].values == pytest.approx(1 + 4 * np.array(effects["x"].params), abs=0.25)


def test_a_target_and_some_of_the_parameters_can_be_chosen():
    study = run(
        lambda t: point(t, 3)[:2].tolist(), 20, RandomSampler(0), directions=["minimize"] * 2
    )
    evaluate = SurrogateImportanceEvaluator().evaluate
    importances = evaluate(study, ["x0", "x1"], target=lambda trial: trial.values[1])
    assert importances == pytest.approx({"x1": 1, "x0": 0}, abs=0.01)
    with pytest.raises(ValueError, match="target="):
        evaluate(study)
    with pytest.raises(ValueError, match="'y'"):
        evaluate(study, ["y"], target=lambda trial: trial.number)
