"""Runs of 2,000 trials against Optuna's CMA-ES: ``python -m benchmarks.long_runs TABLE``."""

import ioh
from optuna import Trial

from .samplers import Rows, curves, main, paired, speed, wins
from .simulations import SIMULATIONS, SOLVED
from .tasks import Task, bbob

TRIALS = 2000
# The design was developed on other instances of all BBOB functions.
FUNCTIONS = {2: (12, 16), 5: (6, 18, 22), 20: (11, 4), 40: (14,)}


def floored(task: Task) -> Task:
    return Task(task.name, lambda trial: max(task.objective(trial), SOLVED))


def by_dimension() -> dict[str, list[Task]]:
    return {
        f"BBOB, {count} floats": [floored(bbob(function, count, 8)) for function in functions]
        for count, functions in FUNCTIONS.items()
    }


def on_a_grid(function: int, integers: int) -> Task:
    """Ten parameters, of which some take 41 values."""
    problem = ioh.get_problem(function, 9, 10)
    best = problem.optimum

    def objective(trial: Trial) -> float:
        whole = [
            best.x[i] + (trial.suggest_int(f"n{i}", 0, 40) - 11 - 2 * i) / 4
            for i in range(integers)
        ]
        rest = [trial.suggest_float(f"x{i}", -5, 5) for i in range(integers, 10)]
        return problem(whole + rest) - best.y

    return floored(Task(f"f{function}-{integers}-integers", objective))


def simulations(seeds: int) -> Rows:
    pairs = paired(SIMULATIONS, "GWO", TRIALS, seeds, "CMA-ES")
    groups = {task.name: [pair] for task, pair in zip(SIMULATIONS, pairs, strict=True)}
    return [
        {"Task": name, "Speed-up": speed(group), "Wins": wins(group)}
        for name, group in (groups | {"All": pairs}).items()
    ]


def rules(seeds: int) -> Rows:
    rows = []
    for rival in ("GWO", "PSO", "Random steps with surrogate", "GWO alone"):
        groups = {"Simulations": SIMULATIONS} | by_dimension()
        suites = {n: paired(s, rival, TRIALS, seeds, "CMA-ES") for n, s in groups.items()}
        pairs = [pair for suite in suites.values() for pair in suite]
        speeds = {name: speed(suite) for name, suite in suites.items()}
        rows.append({"Sampler": rival, **speeds, "All": speed(pairs), "Wins": wins(pairs)})
    return rows


def kinds(seeds: int) -> Rows:
    def on_grids(integers: int) -> list:
        suite = [on_a_grid(function, integers) for function in (6, 12)]
        return paired(suite, "GWO", TRIALS, seeds, "CMA-ES with margin")

    suite = by_dimension()["BBOB, 5 floats"]
    found = {
        "10 integers": on_grids(10),
        "5 integers and 5 floats": on_grids(5),
        "5 floats, 32 workers": [
            tuple(curves(task, rival, TRIALS, seeds, 32) for rival in ("GWO", "CMA-ES"))
            for task in suite
        ],
    }
    return [{"Tasks": name, "Speed-up": speed(p), "Wins": wins(p)} for name, p in found.items()]


if __name__ == "__main__":
    main({"simulations": simulations, "rules": rules, "kinds": kinds}, __doc__, seeds=5)
