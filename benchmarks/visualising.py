"""What the dashboard callback costs a search, and how long a long study's figures take.

python -m benchmarks.visualising
"""

import tempfile
import time
from collections.abc import Callable

import optuna

from optuna_swarm import PSOSampler
from optuna_swarm.analysis import plots
from optuna_swarm.analysis.dashboard import DashboardCallback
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
    callback, spent, total = DashboardCallback(), [], 0.0

    def timed(study: optuna.Study, trial: optuna.trial.FrozenTrial) -> None:
        spent.append(cpu_seconds(callback, study, trial))

    for n_trials in (100, 300):
        more = n_trials - len(spent)
        total += cpu_seconds(lambda n: study.optimize(objective, n, callbacks=[timed]), more)
        share = f"{sum(spent):.2f} s of {total:.1f} s ({sum(spent) / total:.1%})"
        print(f"| The callback, in {n_trials:,} trials on SQLite | {share} |", flush=True)


def figure_rows(folder: str) -> None:
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(objective, 10_000)
    drawn = (plots.plot_generations, plots.plot_leaders, plots.plot_diversity, plots.plot_movement)
    slowest = max(cpu_seconds(plot, study) for plot in drawn)
    print(f"| The slowest plot of 10,000 trials | {slowest:.2f} s |")
    print(f"| Their report | {cpu_seconds(write_report, study, f'{folder}/report.html'):.2f} s |")


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    print("| Job | CPU time |\n|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        callback_rows(scratch)
        figure_rows(scratch)
