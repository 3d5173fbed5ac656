"""Sampler quality by the clock: ``python -m benchmarks.clock TABLE``.

The clock is simulated. For a stand-in it moves by the recorded training time, and for a model that
is really trained by the process's CPU time, the sampler's included, so other load does not count.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import optuna
import time_machine
from optuna import Trial
from optuna.pruners import MedianPruner
from optuna.samplers import RandomSampler, TPESampler

from optuna_swarm import CurvePruner, GWOSampler, compare

from . import models, standins
from .rows import remembered
from .samplers import Rows, main, speed, wins
from .tasks import floats, optimum, sphere

SET_UP = 0.005  # What it costs to start a simulated trial, as a share of a mean one.
FORMS = {
    "TPE": (TPESampler, MedianPruner()),
    "default": (GWOSampler, MedianPruner()),
    "cost and CurvePruner": (partial(GWOSampler, cost="duration"), CurvePruner()),
}

type Spend = Callable[[float], None]
type Recorded = Callable[[Trial], tuple[np.ndarray, float]]


@dataclass(frozen=True)
class Timed:
    """An objective that passes its seconds to ``spend``, and how long one run may take."""

    name: str
    objective: Callable[[Trial, Spend], float]
    timeout: float


def replayed(name: str, recorded: Recorded, budget: int) -> Timed:
    """Replay curves, in units of a mean random trial, of which a run has ``budget``."""
    study = optuna.create_study(sampler=RandomSampler(0))
    unit = np.mean([recorded(study.ask())[1] for _ in range(100)])

    def objective(trial: Trial, spend: Spend) -> float:
        curve, seconds = recorded(trial)
        spend(SET_UP)
        for step, loss in enumerate(curve.tolist()):
            spend(seconds / unit / len(curve))
            models.report(trial, loss, step, len(curve))
        return loss

    return Timed(name, objective, budget)


def really_trained(name: str, train: Callable[[Trial], float], timeout: float) -> Timed:
    def objective(trial: Trial, spend: Spend) -> float:
        start = time.process_time()  # The sampler runs inside the first suggestion.
        try:
            return train(trial)
        finally:
            spend(time.process_time() - start)

    return Timed(name, objective, timeout)


def curves(task: Timed, form: str, seeds: int) -> np.ndarray:
    """Return the best loss so far at each thousandth of the timeout, (seeds, 1000)."""

    def measure() -> list[list[float]]:
        sampler, pruner = FORMS[form]
        with time_machine.travel(1e9, tick=False) as clock:
            result = compare(
                lambda trial: task.objective(trial, clock.shift),
                {form: sampler},
                baselines=(),
                timeout=task.timeout,
                seeds=seeds,
                pruner=pruner,
                show_progress_bar=False,
            )
        return result.curves[form].tolist()

    return np.array(remembered(Path("runs/clock", form, f"{task.name}-x{seeds}.json"), measure))


def table(suites: dict[str, list[Timed]], forms: list[str], seeds: int) -> Rows:
    rows = []
    for name, suite in suites.items():
        rows.append({"Tasks": name})
        for form in forms:
            pairs = [(curves(task, form, seeds), curves(task, "TPE", seeds)) for task in suite]
            rows[-1] |= {f"Speed-up, {form}": speed(pairs), f"Wins, {form}": wins(pairs)}
    return rows


def real_tasks() -> list[Timed]:
    trees = partial(
        models.boosted_trees, data=models.load("mnist", 1000), most_rounds=200, watch=True
    )
    network = partial(models.network, data=models.load("mnist", 3000), epochs=20, widest=256)
    return [really_trained("LightGBM", trees, 3), really_trained("Network", network, 3)]


def real(seeds: int) -> Rows:
    suites = {task.name: [task] for task in real_tasks()} | {"Both": real_tasks()}
    return table(suites, ["cost and CurvePruner"], 2 * seeds)


def recorded(seeds: int) -> Rows:
    def suite(
        standin: Callable[..., tuple[np.ndarray, float]], ids: tuple[str, ...], budget: int
    ) -> list[Timed]:
        return [
            replayed(f"{standin.__name__}-{i}", partial(standin, task=i), budget) for i in ids[:4]
        ]

    suites = {
        "LCBench (4)": suite(standins.lcbench, standins.LCBENCH, 30),
        "XGBoost (4)": suite(standins.xgboost, standins.XGBOOST, 20),
    }
    return table(suites, ["default", "cost and CurvePruner"], seeds)


def _bowl(trial: Trial) -> tuple[float, float]:
    """Return a loss over five floats, and a sixth float from 0 to 1."""
    return np.log1p(sphere(floats(trial, 5) - optimum(5, 21))), trial.suggest_float("size", 0, 1)


def costliest_is_best(trial: Trial) -> tuple[np.ndarray, float]:
    loss, size = _bowl(trial)
    return np.array([loss + 3 * (1 - size)]), 100**size


def level_cost(trial: Trial) -> tuple[np.ndarray, float]:
    return costliest_is_best(trial)[0], 1.0


def late_crossing(trial: Trial) -> tuple[np.ndarray, float]:
    """The slowest learners end best, and lead only in the last third."""
    (loss, size), progress = _bowl(trial), np.arange(1, 31) / 30
    return loss + 2 * (1 - size) + 8 * (1 - progress) ** (1 + 8 * (1 - size)), 1.0


def hard(seeds: int) -> Rows:
    cases = {
        "The best point is the costliest": costliest_is_best,
        "Cost is the same everywhere": level_cost,
        "Curves cross late": late_crossing,
    }
    suites = {name: [replayed(case.__name__, case, 40)] for name, case in cases.items()}
    return table(suites, ["default", "cost and CurvePruner"], seeds)


if __name__ == "__main__":
    main({"real": real, "recorded": recorded, "hard": hard}, __doc__, seeds=10)
