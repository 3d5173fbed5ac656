"""What a trial costs beside TPE's: ``python -m benchmarks.sampler_cost``.

The objective is a free function of 10 floats, so the time is Optuna's and the sampler's.
"""

import tempfile
import time
import tracemalloc
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import optuna
from optuna.distributions import FloatDistribution

from .rivals import RIVALS
from .rows import markdown, remembered
from .tasks import floats, optimum, rastrigin

BEST = optimum(10, 0)
NAMES = "GWO", "TPE"


def objective(trial: optuna.Trial) -> float:
    return rastrigin(floats(trial, 10) - BEST)


def grown(name: str, count: int, storage: str | None = None, seed: int = 0) -> optuna.Study:
    """Return a study that already holds ``count`` random trials."""
    study = optuna.create_study(sampler=RIVALS[name](seed=seed), storage=storage)
    space = {f"x{i}": FloatDistribution(-5, 5) for i in range(10)}
    for x in np.random.default_rng(0).uniform(-5, 5, (count, 10)):
        params, value = dict(zip(space, x.tolist(), strict=True)), rastrigin(x - BEST)
        study.add_trial(optuna.create_trial(params=params, distributions=space, value=value))
    return study


def milliseconds(study: optuna.Study, n_trials: int) -> float:
    start = time.process_time()
    study.optimize(objective, n_trials)
    return 1e3 * (time.process_time() - start) / n_trials


def compared(label: str, times: list[dict[str, float]]) -> dict[str, str]:
    ms = {name: median(row[name] for row in times) for name in NAMES}
    ratios = {f"{name} / TPE": f"{ms[name] / ms['TPE']:.2f}" for name in NAMES[:-1]}
    return {"Trials": label} | {f"{name}, ms": f"{ms[name]:.1f}" for name in NAMES} | ratios


def time_rows() -> list[dict[str, str]]:
    first = [{n: milliseconds(grown(n, 0, seed=s), 100) for n in NAMES} for s in range(7)]
    rows = [compared("The first 100", first)]
    for count in (1000, 5000):
        studies = {name: grown(name, count - 10) for name in NAMES}
        for study in studies.values():
            study.optimize(objective, 10)  # The first read of a long study is a one-off.
        times = [{n: milliseconds(study, 30) for n, study in studies.items()} for _ in range(3)]
        rows.append(compared(f"From {count:,} on", times))
    with tempfile.TemporaryDirectory() as folder:
        studies = {name: grown(name, 0, f"sqlite:///{folder}/{name}.db") for name in NAMES}
        times = [{n: milliseconds(study, 20) for n, study in studies.items()} for _ in range(7)]
    return [*rows, compared("The first 140, on SQLite", times)]


def memory_row(count: int) -> dict[str, Any]:
    study = grown("GWO", count)
    tracemalloc.start()
    study.optimize(objective, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    pace = f"{milliseconds(study, 30):.1f}"
    return {"Trials": f"{count:,}", "Peak MB": f"{peak / 1e6:.1f}", "ms a trial": pace}


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    out = Path("runs/sampler_cost")
    print(markdown(remembered(out / "time.json", time_rows)), end="\n\n", flush=True)
    print(markdown(remembered(out / "memory.json", lambda: [*map(memory_row, (2000, 20_000))])))


if __name__ == "__main__":
    main()
