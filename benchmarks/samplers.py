"""Sampler quality: ``python -m benchmarks.samplers TABLE``.

Each task's runs are kept under runs/samplers, so a table resumes, and tables share runs.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import optuna

from optuna_swarm import compare
from optuna_swarm.analysis import holm, mann_whitney, mean_speedup, trials_to_reach, win_rate

from . import study_kinds, tasks
from .rivals import RIVALS
from .rows import markdown, remembered
from .tasks import Task

Rows = list[dict[str, Any]]
Suites = dict[str, list[Task]]
Pairs = list[tuple[np.ndarray, np.ndarray]]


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
        rows.append({"Tasks": f"{name} ({len(suite)})"})
        for rival in ("PSO", "GWO"):
            pairs = paired(suite, rival, n_trials, seeds)
            rows[-1] |= {f"{rival} speed-up": speed(pairs), f"{rival} wins": wins(pairs)}
    return rows


def held_out(seeds: int) -> Rows:
    swarms = ["PSO", "GWO", "QPSO", "Quantum-behaved", "Firefly"]
    return by_rival([*swarms, "TPE from the centre", "CMA-ES", "Random"], seeds)


def ablation(seeds: int) -> Rows:
    return by_rival(["PSO alone", "GWO alone", "PSO", "GWO", "Random steps with surrogate"], seeds)


def hard(seeds: int) -> Rows:
    return by_suite(tasks.hard(), 100, seeds) + by_suite(tasks.long(), 1000, seeds // 2)


def kinds(seeds: int) -> Rows:
    return by_suite(study_kinds.one_objective(), 100, seeds)


def failures(seeds: int) -> Rows:
    rows = []
    for task in study_kinds.failing_regions():
        options = task.options | {"curve": study_kinds.late_failures}
        counted = replace(task, name=f"{task.name}-share", options=options)
        rows.append({"Task": task.name})
        for rival in ("PSO", "GWO", "TPE", "Random"):
            shares = 100 * curves(counted, rival, 100, seeds)[:, -1]
            margin = 1.645 * shares.std(ddof=1) / np.sqrt(seeds)
            rows[-1][rival] = f"{shares.mean():.0f}% ± {margin:.0f}"
    return rows


def objectives(seeds: int) -> Rows:
    rows = []
    for name, suite in study_kinds.several_objectives().items():
        for n_trials in (100, 300):
            rows.append({"Tasks": name, "Trials": n_trials})
            for rival, base in [(r, b) for r in ("PSO", "GWO") for b in ("TPE", "NSGA-II")]:
                pairs = paired(suite, rival, 300, seeds // 2, base)
                pairs = [(ours[:, :n_trials], theirs[:, :n_trials]) for ours, theirs in pairs]
                ratio = np.mean(
                    [ours[:, -1].mean() / theirs[:, -1].mean() for ours, theirs in pairs]
                )
                rows[-1][f"{rival} / {base}"] = f"{ratio:.3f}; wins {wins(pairs)}"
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
    for pending, budget in ((1, 150), (8, 200), (32, 300), (128, 600)):
        rows.append({"Workers": pending, "Budget": budget})
        for rival in ("PSO", "GWO", "TPE"):
            runs = [curves(task, rival, budget, seeds // 2, pending) for task in suite]
            resampled = [needed([rng.choice(r, len(r)) for r in runs]) for _ in range(200)]
            low, high = np.percentile(resampled, [5, 95])
            rows[-1][rival] = f"{needed(runs):.0f} ({low:.0f}–{high:.0f})"
    return rows


TABLES: dict[str, Callable[[int], Rows]] = {
    table.__name__.replace("_", "-"): table
    for table in (held_out, ablation, hard, kinds, failures, objectives, workers)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=TABLES)
    parser.add_argument("--seeds", type=int, default=10, help="runs past 100 trials use half")
    args = parser.parse_args()
    optuna.logging.disable_default_handler()  # Some tasks fail on purpose.
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    for table in args.tables:
        print(markdown(TABLES[table](args.seeds)), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
