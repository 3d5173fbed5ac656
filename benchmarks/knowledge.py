"""Priors, sources, recommendations and importances: ``python -m benchmarks.knowledge TABLE``."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna import Study, Trial
from optuna.importance import get_param_importances
from optuna.samplers import TPESampler

from optuna_swarm import GWOSampler, SurrogateImportanceEvaluator, recommend
from optuna_swarm.samplers import encoding

from . import models, standins, tasks
from .rows import remembered
from .samplers import Rows, main, speed, wins
from .tasks import Task

TRIALS = 40
# The libraries' own, where a model has such a parameter and its range admits the value.
DEFAULTS = {
    "boosted_trees": {
        "learning_rate": 0.1,
        "min_child_samples": 20,
        "colsample_bytree": 1,
        "subsample": 1,
        "extra_trees": False,
        "rounds": 100,
    },
    "forest": {"bootstrap": True, "min_samples_split": 2, "min_samples_leaf": 1, "max_samples": 1},
    "support_vectors": {"kernel": "rbf", "C": 1, "epsilon": 0.1},
    "linear": {
        "loss": "squared_error",
        "penalty": "l2",
        "alpha": 1e-4,
        "eta0": 0.01,
        "power_t": 0.25,
    },
}

type Start = Callable[[Task, int], dict[str, Any]]  # A task and a seed give the arguments of `run`.


def run(task: Task, n_trials: int, seed: int, enqueue: tuple = (), **arguments: Any) -> Study:
    study = optuna.create_study(sampler=GWOSampler(seed=seed, **arguments))
    for params in enqueue:
        study.enqueue_trial(params)
    study.optimize(task.objective, n_trials)
    return study


def against_cold(suite: list[Task], label: str, start: Start, seeds: int) -> list:
    def curves(task: Task, label: str, start: Start) -> np.ndarray:
        def measure() -> list[list[float]]:
            studies = (run(task, TRIALS, seed, **start(task, seed)) for seed in range(seeds))
            return [[trial.value for trial in study.trials] for study in studies]

        values = remembered(Path("runs/knowledge", label, f"{task.name}-x{seeds}.json"), measure)
        return np.minimum.accumulate(values, axis=1)

    return [(curves(task, label, start), curves(task, "cold", lambda *_: {})) for task in suite]


_earlier: dict[str, Study] = {}


def earlier(task: Task) -> Study:
    """Return last month's study of a task."""
    if task.name not in _earlier:
        _earlier[task.name] = run(task, 80, seed=1000)
    return _earlier[task.name]


def near_the_best(task: Task, seed: int) -> dict[str, Any]:
    """The earlier study's best, with each number off by about a tenth of its range."""
    best, rng = earlier(task).best_trial, np.random.default_rng(seed)
    prior = dict(best.params)
    for name, distribution in best.distributions.items():
        if not hasattr(distribution, "choices"):
            position = encoding.to_space([distribution]).to_unit(np.array([prior[name]], float))[0]
            prior[name] = encoding.param_at(distribution, position + rng.normal(0, 0.1))
    return {"prior": prior}


def the_worst(task: Task, seed: int) -> dict[str, Any]:
    return {"prior": max(earlier(task).trials, key=lambda trial: trial.value).params}


def priors(seeds: int) -> Rows:
    suite = tasks.trained([pair for pair in models.HELD_OUT if pair[0].__name__ in DEFAULTS])
    starts: dict[str, Start] = {
        "The library's defaults": lambda task, _: {"prior": DEFAULTS[task.name.split("-")[0]]},
        "A guess near the best": near_the_best,
        "The worst point of an earlier study": the_worst,
    }
    found = {label: against_cold(suite, label, start, seeds) for label, start in starts.items()}
    return [{"Prior": label, "Speed-up": speed(p), "Wins": wins(p)} for label, p in found.items()]


def sources(seeds: int) -> Rows:
    def family(standin: Callable, ids: tuple[str, ...]) -> list[Task]:
        def objective(trial: Trial, task: str) -> float:
            return standin(trial, task)[0][-1]

        return [Task(f"{standin.__name__}-{i}", partial(objective, task=i)) for i in ids]

    families = {
        "LCBench": family(standins.lcbench, standins.LCBENCH),
        "XGBoost": family(standins.xgboost, standins.XGBOOST),
    }

    def others(task: Task, seed: int) -> list[Study]:
        rest = [t for suite in families.values() if task in suite for t in suite if t != task]
        return [earlier(rest[(seed + i) % len(rest)]) for i in range(len(rest))]

    def best_three(task: Task, seed: int) -> dict[str, Any]:
        trials = sorted(others(task, seed)[0].trials, key=lambda trial: trial.value)
        return {"enqueue": [trial.params for trial in trials[:3]]}

    def upside_down(task: Task, seed: int) -> dict[str, Any]:
        study = optuna.create_study(direction="maximize")
        study.add_trials(earlier(task).trials)
        return {"source_studies": [study]}

    starts: dict[str, Start] = {
        "One source": lambda task, seed: {"source_studies": others(task, seed)[:1]},
        "Five sources": lambda task, seed: {"source_studies": others(task, seed)},
        "One source's best three, enqueued": best_three,
        "A source that is upside down": upside_down,
    }
    rows = []
    for label, start in starts.items():
        found = {name: against_cold(suite, label, start, seeds) for name, suite in families.items()}
        both = [pair for pairs in found.values() for pair in pairs]
        speeds = {name: speed(pairs) for name, pairs in found.items()}
        rows.append({"Start": label, **speeds, "Both": speed(both), "Wins": wins(both)})
    return rows


def recommendations(seeds: int) -> Rows:
    """Noise is added to a known objective: a share of the spread among its better random values."""

    def measure(task: Task, share: float) -> list[list[float]]:
        blind = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
        std = share * np.std(np.sort([task.objective(blind.ask()) for _ in range(200)])[:100])
        optimum, found = run(task, 300, 0).best_value, []
        for seed in range(seeds):
            noise = np.random.default_rng(seed).normal(0, std, 80)
            study = run(Task("", lambda t, n=noise: task.objective(t) + n[t.number]), 80, seed)
            ours = recommend(study)
            truth, luckiest = (task.objective(trial) for trial in (ours.trial, study.best_trial))
            errors = abs(ours.value - truth), abs(study.best_value - luckiest)
            covered = ours.interval[0] <= truth <= ours.interval[1]
            found.append([truth - optimum, luckiest - optimum, *errors, float(covered)])
        return found

    suite = [
        tasks.bbob(1, 3, 11),
        tasks.bbob(14, 5, 11),
        tasks.layered(5),
        Task("lcbench", lambda trial: standins.lcbench(trial, standins.LCBENCH[0])[0][-1]),
    ]
    rows = []
    for task in suite:
        path = Path("runs/knowledge/recommend", f"{task.name}-x{seeds}.json")
        means = np.mean(remembered(path, partial(measure, task, 0.3)), axis=0)
        ratios = {"Regret": means[0] / means[1], "Error": means[2] / means[3], "Coverage": means[4]}
        rows.append({"Task": task.name} | {name: f"{x:.2f}" for name, x in ratios.items()})
    return rows


def importances(seeds: int) -> Rows:
    """The share of studies in which the two parameters of most weight come first, in order."""
    weights = np.array([10, 3, 1, 0, 0, 0])

    @cache
    def study(sampler: type, seed: int) -> Study:
        best, study = tasks.optimum(6, seed, 2), optuna.create_study(sampler=sampler(seed=seed))
        study.optimize(lambda trial: weights @ (tasks.floats(trial, 6) - best) ** 2, 60)
        return study

    def share(sampler: type, evaluator: Any) -> str:
        found = [
            get_param_importances(study(sampler, s), evaluator=evaluator) for s in range(seeds)
        ]
        return f"{sum(list(ranked)[:2] == ['x0', 'x1'] for ranked in found)} of {seeds}"

    evaluators = {"Ours": SurrogateImportanceEvaluator(), "Optuna's default": None}
    return [
        {"Evaluator": name} | {s.__name__: share(s, evaluator) for s in (GWOSampler, TPESampler)}
        for name, evaluator in evaluators.items()
    ]


if __name__ == "__main__":
    main({t.__name__: t for t in (priors, sources, recommendations, importances)}, __doc__, 10)
