"""Sampler quality: ``python -m benchmarks.samplers TABLE``.

Each task's runs are kept under runs/samplers, so a table resumes, and tables share runs.
"""

import argparse
import logging
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import sklearn

from optuna_swarm import compare
from optuna_swarm.analysis import holm, mann_whitney, mean_speedup, trials_to_reach, win_rate

from . import models, study_kinds, tasks
from .rivals import RIVALS
from .rows import markdown, remembered
from .tasks import Task

type Rows = list[dict[str, Any]]
type Suites = dict[str, list[Task]]
type Pairs = list[tuple[np.ndarray, np.ndarray]]


def curves(task: Task, rival: str, n_trials: int, seeds: int, pending: int = 1) -> np.ndarray:
    """Return a rival's best loss so far on a task, (seeds, trials)."""

    def measure() -> list[list[float]]:
        result = compare(
            task.objective,
            {rival: RIVALS[rival]},
            baselines=(),
            n_trials=n_trials,
            seeds=seeds,
            pending=pending,
            show_progress_bar=False,
            **task.options,
        )
        return (result.curves[rival] * (1 if result.direction == "minimize" else -1)).tolist()

    name = f"{task.name}-{n_trials}x{seeds}-pending{pending}.json"
    return np.array(remembered(Path("runs/samplers", rival, name), measure))


def paired(suite: list[Task], rival: str, n_trials: int, seeds: int, base: str = "TPE") -> Pairs:
    return [tuple(curves(task, name, n_trials, seeds) for name in (rival, base)) for task in suite]


def speed(pairs: Pairs) -> str:
    return "{:.1f}× ({:.1f}–{:.1f})".format(*mean_speedup(pairs))


def wins(pairs: Pairs) -> str:
    """Return the win rate, its 90% bootstrap interval, and how many tasks are clearly lost."""
    rng = np.random.default_rng(0)
    resampled = [
        np.mean([win_rate(*(rng.choice(runs, len(runs)) for runs in pair)) for pair in pairs])
        for _ in range(400)
    ]
    rates = np.array([win_rate(*pair) for pair in pairs])
    lost = ((rates < 0.5) & (holm([mann_whitney(*pair) for pair in pairs]) < 0.05)).sum()
    low, high = np.percentile(resampled, [5, 95])
    return f"{rates.mean():.2f} ({low:.2f}–{high:.2f})" + (f", {lost} lost" if lost else "")


def by_rival(rivals: list[str], seeds: int) -> Rows:
    rows = []
    for rival in rivals:
        suites = {name: paired(s, rival, 100, seeds) for name, s in tasks.held_out().items()}
        pairs = [pair for suite in suites.values() for pair in suite]
        speeds = {name: speed(suite) for name, suite in suites.items()}
        rows.append({"Sampler": rival, **speeds, "All": speed(pairs), "Wins": wins(pairs)})
    return rows


def by_suite(suites: Suites, n_trials: int, seeds: int) -> Rows:
    rows = []
    for name, suite in suites.items():
        pairs = paired(suite, "GWO", n_trials, seeds)
        rows.append(
            {"Tasks": f"{name} ({len(suite)})", "Speed-up": speed(pairs), "Wins": wins(pairs)}
        )
    return rows


def real(seeds: int) -> Rows:
    """The default sampler on each held-out model, and on all of them, after 30 and 80 trials."""
    suite = tasks.trained(models.HELD_OUT)
    pairs = paired(suite, "GWO", 80, 2 * seeds)
    groups = {task.name: [pair] for task, pair in zip(suite, pairs, strict=True)} | {"All": pairs}
    return [{"Task": name} | early_and_late(group) for name, group in groups.items()]


def early_and_late(pairs: Pairs) -> dict[str, str]:
    cells = {}
    for n in (30, 80):
        cut = [(ours[:, :n], theirs[:, :n]) for ours, theirs in pairs]
        cells |= {f"Speed-up, {n} trials": speed(cut), f"Wins, {n} trials": wins(cut)}
    return cells


def held_out(seeds: int) -> Rows:
    swarms = ["GWO", "PSO", "QPSO", "Quantum-behaved", "Firefly"]
    return by_rival([*swarms, "Random steps with surrogate", "GWO alone", "PSO alone"], seeds)


def hard(seeds: int) -> Rows:
    return by_suite(tasks.hard(), 100, seeds)


def kinds(seeds: int) -> Rows:
    return by_suite(study_kinds.one_objective(), 100, seeds)


def failures(seeds: int) -> Rows:
    rows = []
    for task in study_kinds.failing_regions():
        options = task.options | {"curve": study_kinds.late_failures}
        counted = replace(task, name=f"{task.name}-share", options=options)
        rows.append({"Task": task.name})
        for rival in ("GWO", "TPE", "Random"):
            shares = 100 * curves(counted, rival, 100, seeds)[:, -1]
            margin = 1.645 * shares.std(ddof=1) / np.sqrt(seeds)
            rows[-1][rival] = f"{shares.mean():.0f}% ± {margin:.0f}"
    return rows


def objectives(seeds: int) -> Rows:
    rows = []
    for name, suite in study_kinds.several_objectives().items():
        rows.append({"Tasks": name})
        for base in ("TPE", "NSGA-II"):
            pairs = paired(suite, "GWO", 100, seeds // 2, base)
            ratio = np.mean([ours[:, -1].mean() / theirs[:, -1].mean() for ours, theirs in pairs])
            rows[-1][f"Against {base}"] = f"{ratio:.3f}; wins {wins(pairs)}"
    return rows


def workers(seeds: int) -> Rows:
    """Trials to reach what one TPE worker reaches in 100, as a geometric mean over tasks."""
    suite = [tasks.bbob(8, 10, 7), tasks.bbob(14, 10, 7), tasks.layered(0)]
    levels = [np.median(curves(task, "TPE", 100, seeds)[:, -1]) for task in suite]
    rng = np.random.default_rng(0)

    def needed(runs: list[np.ndarray]) -> float:
        counts = [trials_to_reach(r, at) or r.shape[1] for r, at in zip(runs, levels, strict=True)]
        return np.exp(np.log(counts).mean())

    rows = []
    for pending, budget in ((1, 150), (8, 200), (32, 300)):
        rows.append({"Workers": pending, "Budget": budget})
        for rival in ("GWO", "TPE"):
            runs = [curves(task, rival, budget, seeds // 2, pending) for task in suite]
            resampled = [needed([rng.choice(r, len(r)) for r in runs]) for _ in range(200)]
            low, high = np.percentile(resampled, [5, 95])
            rows[-1][rival] = f"{needed(runs):.0f} ({low:.0f}–{high:.0f})"
    return rows


TABLES: dict[str, Callable[[int], Rows]] = {
    table.__name__.replace("_", "-"): table
    for table in (real, held_out, hard, kinds, failures, objectives, workers)
}


def main(tables: dict[str, Callable[[int], Rows]], description: str | None, seeds: int) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("tables", nargs="+", choices=tables)
    parser.add_argument("--seeds", type=int, default=seeds, help="some tables use half, or double")
    args = parser.parse_args()
    logging.disable()  # Some tasks fail on purpose.
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")  # Others diverge, or do not converge.
    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
    for table in args.tables:
        print(markdown(tables[table](args.seeds)), end="\n\n", flush=True)


if __name__ == "__main__":
    main(TABLES, __doc__, seeds=10)
