"""Run one objective under several samplers, at equal budgets."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from numbers import Integral
from typing import Any

import joblib
import optuna
from numpy.typing import ArrayLike
from optuna.pruners import BasePruner
from optuna.samplers import RandomSampler, TPESampler
from optuna.storages import BaseStorage, InMemoryStorage
from optuna.study import Study, StudyDirection
from tqdm import tqdm

from .comparison import Comparison
from .entrants import Entrants, Factory, line_up
from .fingerprint import fingerprint, identity
from .runs import FORMAT, Callback, Objective, Outcome, Race, quiet_optuna
from .stored import claim_studies

Direction = str | StudyDirection
Job = tuple[str, Factory, int]  # study name, sampler, seed


def compare(
    objective: Objective,
    samplers: Entrants,
    *,
    n_trials: int = 100,
    seeds: int | Iterable[int] = 10,
    direction: Direction | Sequence[Direction] = "minimize",
    baselines: Entrants = (TPESampler, RandomSampler),
    pruner: BasePruner | None = None,
    storage: str | BaseStorage | None = None,
    name: str | None = None,
    n_jobs: int = 1,
    pending: int = 1,
    catch: Iterable[type[Exception]] = (),
    callbacks: Sequence[Callback] = (),
    curve: Callable[[Study], ArrayLike] | None = None,
    command: str | None = None,
    show_progress_bar: bool = True,
) -> Comparison:
    """Run ``objective`` under each sampler and baseline, once a seed, and compare the results.

    Args:
        objective: Any Optuna objective. Lambdas and closures work in parallel too.
        samplers: A list, or a dict by name, of sampler classes, functions that take ``seed=``,
            or instances, which are copied and reseeded for each run.
        n_trials: The budget of each run. Pruned and failed trials count towards it.
        seeds: How many runs each sampler gets, or the seeds themselves.
        direction: "minimize", "maximize", or a list of them, which needs ``curve``.
        baselines: Given like ``samplers``. Results are scored against the first.
        pruner: Each run gets a copy. By default nothing is pruned.
        storage: Keeps each run as a study, "NAME/SAMPLER/SEED". Calling again resumes them,
            and may add samplers, seeds or trials.
        name: What to resume. The default follows the objective's code and data, so a changed
            objective starts afresh. With a name of your own, you vouch that it is the same.
        n_jobs: Runs at a time, each in a process of its own; -1 uses every core.
        pending: Simulates that many workers in each study: a trial is drawn while
            ``pending - 1`` earlier ones have no result yet.
        catch: Exceptions that fail one trial rather than stop the comparison.
        callbacks: Optuna callbacks, called after each trial.
        curve: Turns a finished study into its score after each trial, in place of the best
            value so far. With several objectives higher is better, as for a hypervolume.
        command: How to repeat the comparison; it is stored, and shown in reports.
        show_progress_bar: Whether to show one, on standard error.
    """
    seeds = list(range(seeds) if isinstance(seeds, Integral) else map(int, seeds))  # type: ignore[arg-type]
    _check_counts(n_trials, pending, seeds)
    directions = _directions(direction, has_curve=curve is not None)
    factories, baseline_names = line_up(samplers, baselines)
    race = Race(
        objective, n_trials, directions, pruner, pending, tuple(catch), callbacks, curve, storage
    )
    rules = fingerprint([pruner, pending])
    unnamed = storage is not None and name is None
    with identity([objective, directions, rules]) if unnamed else nullcontext() as digits:
        name = name or _title(objective) + (f"-{digits}" if digits else "")
        tag = {
            "format": FORMAT,
            "name": name,
            "directions": directions,
            "direction": directions[0] if len(directions) == 1 else "maximize",
            "rules": rules,
            "baseline": next(iter(baseline_names), None),
            "command": command or _call(race, list(factories), seeds),
        }
        if storage is not None:
            _claim(storage, tag, factories, seeds)
        # Seed by seed, so that an interrupted comparison has runs of every sampler.
        jobs = [(f"{name}/{k}/{seed}", f, seed) for seed in seeds for k, f in factories.items()]
        with tqdm(
            desc=name, total=len(jobs) * n_trials, unit="trial", disable=not show_progress_bar
        ) as bar:
            outcomes = _run_all(race, jobs, n_jobs, bar)
    by_sampler = {label: outcomes[i :: len(factories)] for i, label in enumerate(factories)}
    return Comparison.from_outcomes(by_sampler, tag)


def _check_counts(n_trials: int, pending: int, seeds: list[int]) -> None:
    for name, value in {"n_trials": n_trials, "pending": pending}.items():
        if not isinstance(value, Integral) or value < 1:
            raise ValueError(f"{name}={value!r} must be a whole number, 1 or more.")
    if not seeds or len(set(seeds)) < len(seeds):
        raise ValueError(f"seeds must be a count of 1 or more, or distinct seeds, not {seeds}.")


def _directions(direction: Direction | Sequence[Direction], has_curve: bool) -> list[str]:
    listed = [direction] if isinstance(direction, Direction) else direction
    names = [(d if isinstance(d, str) else d.name).lower() for d in listed]
    if not names or not set(names) <= {"minimize", "maximize"}:
        raise ValueError(f"direction={direction!r} must be 'minimize' or 'maximize'.")
    if len(names) > 1 and not has_curve:
        raise ValueError(
            f"{len(names)} objectives have no single best value. Pass curve=, a function that "
            "gives a study's score after each trial, such as its hypervolume."
        )
    return names


def _title(objective: Any) -> str:
    function = getattr(objective, "func", objective)
    return getattr(function, "__name__", type(function).__name__).strip("<>")


def _call(race: Race, labels: list[str], seeds: list[int]) -> str:
    """Return the Python that repeats a comparison, as far as it can be written down."""
    options = [
        f"n_trials={race.n_trials}",
        f"seeds={len(seeds) if seeds == list(range(len(seeds))) else seeds}",
        f"direction={race.directions if race.directions[1:] else race.directions[0]!r}",
        *([f"pruner={type(race.pruner).__name__}(...)"] if race.pruner else []),
        *([f"pending={race.pending}"] if race.pending > 1 else []),
        *(["curve=curve"] if race.curve else []),
    ]
    return (
        f"# With the baselines, the samplers were {labels}.\n"
        f"optuna_swarm.compare(objective, samplers, {', '.join(options)})"
    )


def _claim(
    storage: str | BaseStorage, tag: dict[str, Any], factories: dict[str, Factory], seeds: list[int]
) -> None:
    tags = {}
    for order, (label, factory) in enumerate(factories.items()):
        sampler = tag | {"sampler": label, "settings": fingerprint(factory(seed=0))}
        for seed in seeds:
            tags[f"{tag['name']}/{label}/{seed}"] = sampler | {"order": [order, seed]}
    with quiet_optuna():
        claim_studies(optuna.storages.get_storage(storage), tags)


def _run_all(race: Race, jobs: list[Job], n_jobs: int, bar: tqdm) -> list[Outcome]:
    if joblib.effective_n_jobs(n_jobs) == 1:
        return [race.run(*job, tick=bar.update) for job in jobs]
    if isinstance(race.storage, InMemoryStorage):
        raise ValueError(
            f"n_jobs={n_jobs} processes cannot share an InMemoryStorage. "
            "Pass a database URL such as 'sqlite:///compare.db', or no storage."
        )
    outcomes = []
    parallel = joblib.Parallel(n_jobs, return_as="generator")
    for outcome in parallel(joblib.delayed(race.run)(*job, tick=lambda: None) for job in jobs):
        outcomes.append(outcome)
        bar.update(race.n_trials)
    return outcomes
