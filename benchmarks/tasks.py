"""Single-objective tasks for the sampler tables. All are minimised."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import hpo_benchmarks
import ioh
import numpy as np
from optuna import Study, Trial

from . import models

type Objective = Callable[[Trial], Any]
FAMILIES = hpo_benchmarks.HPOBench, hpo_benchmarks.HPOLib, hpo_benchmarks.NASBench201


@dataclass(frozen=True)
class Task:
    """An objective, and what else `compare` needs to run it."""

    name: str
    objective: Objective
    options: dict[str, Any] = field(default_factory=dict)


def floats(trial: Trial, count: int, low: float = -5, high: float = 5) -> np.ndarray:
    return np.array([trial.suggest_float(f"x{i}", low, high) for i in range(count)])


def optimum(count: int, seed: int, reach: float = 4) -> np.ndarray:
    """Return a point off the centre, where no sampler can find it for free."""
    return np.random.default_rng(seed).uniform(-reach, reach, count)


def luck(trial: Trial) -> np.random.Generator:
    """Return noise that differs from trial to trial and run to run, yet repeats."""
    return np.random.default_rng([trial.number, *repr(trial.params).encode()])


def bbob(function: int, count: int, instance: int) -> Task:
    problem = ioh.get_problem(function, instance, count)
    name = f"f{function}-{count}d-i{instance}"
    return Task(name, lambda trial: problem(floats(trial, count)) - problem.optimum.y)


@cache
def _table(dataset: str) -> Any:
    family = next(f for f in FAMILIES if dataset in f.available_dataset_names)
    return family(dataset, metric_names=list(family.available_metric_names))


def recorded(dataset: str, params: dict[str, Any], metric: str) -> np.ndarray:
    """Return a network's recorded results, one a training seed, as losses."""
    table = _table(dataset)
    cell = "".join(
        str(values.index(params[name]) if table.param_types[name] is str else params[name])
        for name, values in table.search_space.items()
    )
    sign = -1 if table.directions[metric] == "maximize" else 1
    return sign * np.array(table._dataset[cell][metric])


def network(trial: Trial, dataset: str) -> dict[str, Any]:
    """Suggest a row of a table: categories by name, and numbers by their place in the grid."""
    table = _table(dataset)
    return {
        name: trial.suggest_categorical(name, values)
        if table.param_types[name] is str
        else trial.suggest_int(name, 0, len(values) - 1)
        for name, values in table.search_space.items()
    }


def tabular(dataset: str, metric: str) -> Task:
    def objective(trial: Trial) -> float:
        return recorded(dataset, network(trial, dataset), metric).mean()

    return Task(f"{dataset}-{metric}", objective)


def noisy(dataset: str, metric: str) -> Task:
    """Each call draws one recorded seed. The score is the true mean of the study's choice."""

    def objective(trial: Trial) -> float:
        results = recorded(dataset, network(trial, dataset), metric)
        return luck(trial).choice(results)

    def curve(study: Study) -> list[float]:
        trials = study.get_trials(deepcopy=False)
        values = np.array([trial.value for trial in trials])
        chosen = [trials[values[: n + 1].argmin()] for n in range(len(trials))]
        return [recorded(dataset, trial.params, metric).mean() for trial in chosen]

    return Task(f"noisy-{dataset}", objective, {"curve": curve})


def few_matter(function: int, count: int) -> Task:
    """Five parameters, scattered among ``count``, feed a BBOB function."""
    problem = ioh.get_problem(function, 4, 5)
    used = np.random.default_rng(count).choice(count, 5, replace=False)
    return Task(f"f{function}-5-of-{count}", lambda trial: problem(floats(trial, count)[used]))


def shaped(name: str, count: int, best: np.ndarray, shape: Callable[[np.ndarray], float]) -> Task:
    return Task(name, lambda trial: shape(floats(trial, count) - best))


def sphere(z: np.ndarray) -> float:
    return z @ z


def rastrigin(z: np.ndarray) -> float:
    return z @ z + 10 * (1 - np.cos(2 * np.pi * z)).sum()


def spiked(trial: Trial) -> float:
    """One call in ten is off by up to twelve orders of magnitude."""
    value, rng = sphere(floats(trial, 8) - optimum(8, 3)), luck(trial)
    return value * 10 ** rng.uniform(3, 12) if rng.random() < 0.1 else value


def layered(seed: int) -> Task:
    """A layer count switches on each layer's width, dropout and activation."""
    rng = np.random.default_rng(seed)
    depth, widths, rates = rng.integers(2, 6), rng.uniform(4.5, 8.5, 6), rng.uniform(0, 0.5, 6)
    costs = rng.uniform(0, 0.3, (6, 3))

    def objective(trial: Trial) -> float:
        layers = trial.suggest_int("layers", 1, 6)
        loss = 0.5 * (np.log10(trial.suggest_float("lr", 1e-5, 1, log=True)) + 3.2) ** 2
        for i in range(layers):
            width = np.log2(trial.suggest_int(f"units{i}", 16, 512, log=True))
            dropout = trial.suggest_float(f"dropout{i}", 0, 0.6)
            cost = costs[i, trial.suggest_categorical(f"activation{i}", [0, 1, 2])]
            loss += (0.2 * (width - widths[i]) ** 2 + 4 * (dropout - rates[i]) ** 2 + cost) / layers
        return loss + 0.3 * abs(layers - depth)

    return Task(f"layers-{seed}", objective)


def trained(pairs: list[tuple[Callable[[Trial, models.Data], float], str]]) -> list[Task]:
    return [
        Task(f"{train.__name__}-{name}", partial(train, data=models.load(name)))
        for train, name in pairs
    ]


def held_out() -> dict[str, list[Task]]:
    """Formulas and tables that played no part in choosing the samplers' design or constants.

    f9 and f19 are left out: their centre is nearly optimal, which would flatter the swarms.
    """
    functions = 4, 5, 7, 11, 12, 14, 16, 18, 22, 23
    datasets = hpo_benchmarks.HPOBench.available_dataset_names
    return {
        "BBOB, 5 floats": [bbob(function, 5, 2) for function in functions],
        "BBOB, 20 floats": [bbob(function, 20, 3) for function in functions],
        "HPOBench precision": [tabular(dataset, "val_precision") for dataset in datasets],
    }


def hard() -> dict[str, list[Task]]:
    """Tasks on which Gaussian processes tend to fail."""
    corner = 4.6 * np.sign(optimum(10, 5))
    return {
        "Noisy values": [
            *(noisy(dataset, "val_acc") for dataset in ("vehicle", "credit_g", "cifar100")),
            *(noisy(d, "val_loss") for d in ("parkinsons_telemonitoring", "protein_structure")),
        ],
        "5 of 50 parameters matter": [few_matter(2, 50), few_matter(15, 50)],
        "5 of 100 parameters matter": [few_matter(8, 100)],
        "Plateaus and ties": [
            shaped("terraces", 8, optimum(8, 1), lambda z: np.floor(np.abs(z)).sum()),
            shaped("basin", 5, optimum(5, 2), lambda z: min(np.floor(sphere(z)), 25)),
        ],
        "Outliers": [
            Task("spiked", spiked),
            shaped("cliff", 8, optimum(8, 4), lambda z: sphere(z) + 1e15 * (z[0] + z[1] > 1)),
            shaped("exponential", 8, optimum(8, 6), lambda z: np.exp(sphere(z) / 3)),
        ],
        "Optimum near a corner": [
            shaped("far-sphere", 10, corner, sphere),
            shaped("far-rastrigin", 10, corner, rastrigin),
        ],
        "Layer count": [layered(seed) for seed in range(3)],
    }
