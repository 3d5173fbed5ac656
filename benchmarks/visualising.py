"""What the dashboard callback costs a search, and how long a long study's figures take.

python -m benchmarks.visualising
"""

import tempfile
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import optuna

from optuna_swarm import PSOSampler
from optuna_swarm.analysis import dashboard, plots
from optuna_swarm.analysis.dashboard import DashboardCallback, attach_winner
from optuna_swarm.analysis.report import write_report


def objective(trial: optuna.Trial) -> float:
    """It costs nothing, which is the callback's worst case."""
    rate = trial.suggest_float("rate", 1e-5, 1, log=True)
    deep = trial.suggest_categorical("kind", ["shallow", "deep"]) == "deep"
    xs = [trial.suggest_float(f"x{i}", -5, 5) for i in range(8 if deep else 4)]
    return rate + sum((x - 1) ** 2 for x in xs)


def cpu_seconds(function: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def callback_rows(folder: str) -> None:
    study = optuna.create_study(storage=f"sqlite:///{folder}/study.db", sampler=PSOSampler(seed=0))
    callback, draw, spent, total = DashboardCallback(), dashboard.draw, [], 0.0

    def timed(*arguments: Any) -> None:
        start = time.thread_time()  # A timer's thread makes some of the drawings.
        draw(*arguments)
        spent.append(time.thread_time() - start)

    with mock.patch.object(dashboard, "draw", timed):
        for more in (100, 200):
            total += cpu_seconds(lambda n: study.optimize(objective, n, callbacks=[callback]), more)
            share = f"{sum(spent):.2f} s of {total:.1f} s ({sum(spent) / total:.1%})"
            print(
                f"| The callback, in {len(study.trials)} trials on SQLite | {share} |", flush=True
            )
    print(f"| Drawing every figure of those 300 | {cpu_seconds(callback.refresh, study):.2f} s |")


def winner_row(folder: str, classes: int = 1000) -> None:
    study = optuna.create_study(storage=f"sqlite:///{folder}/winner.db")
    study.set_user_attr("search", {"format": 2, "recipe": "sign-cnn", "protocol": "heldout"})
    study.set_user_attr("result", {"trial": 0, "size": 1, "architecture": "", "test_accuracy": 0.5})
    counts = [[i, (i + step) % classes, 1] for i in range(classes) for step in range(10)]
    answers = {"classes": [f"class {i}" for i in range(classes)], "counts": counts, "misread": []}

    def publish() -> None:
        attach_winner(study, f"{folder}/artifacts", answers=answers)
        write_report(study, f"{folder}/report.html")
        DashboardCallback().refresh(study)

    job = f"The artifacts, report and dashboard figures of a winner with {classes:,} classes"
    print(f"| {job} | {cpu_seconds(publish):.2f} s |")


def figure_rows(folder: str) -> None:
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(objective, 10_000)
    drawn = [getattr(plots, name) for name in plots.__all__ if name != "plot_comparison"]
    slowest = max(cpu_seconds(plot, study) for plot in drawn)
    print(f"| The slowest plot of 10,000 trials | {slowest:.2f} s |")
    print(f"| Their report | {cpu_seconds(write_report, study, f'{folder}/report.html'):.2f} s |")


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    print("| Job | CPU time |\n|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        callback_rows(scratch)
        figure_rows(scratch)
        winner_row(scratch)
