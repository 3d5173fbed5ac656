"""Run one objective under several samplers, at equal budgets."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any

import joblib
import optuna
from numpy.typing import ArrayLike
from optuna.samplers import RandomSampler, TPESampler
from optuna.storages import BaseStorage, InMemoryStorage
from optuna.study import Study, StudyDirection
from tqdm import tqdm

from ..logs import quiet_optuna
from . import store
from .budget import Budget, Run
from .experiment import Callback, Experiment, ObjectiveFunc
from .result import Comparison
from .samplers import Pruners, SamplerLike, Samplers, by_label, pruners_by_label, to_factory
from .source import call_source, settings

Direction = str | StudyDirection

_logger = logging.getLogger(__name__)


def compare(
    objective: ObjectiveFunc,
    samplers: Samplers,
    *,
    n_trials: int | None = None,
    timeout: float | None = None,
    seeds: int | Iterable[int] = 10,
    direction: Direction | Sequence[Direction] = "minimize",
    baselines: Samplers = (TPESampler, RandomSampler),
    pruner: Pruners = None,
    storage: str | BaseStorage | None = None,
    name: str | None = None,
    n_jobs: int = 1,
    pending: int = 1,
    catch: Iterable[type[Exception]] | type[Exception] = (),
    callbacks: Sequence[Callback] = (),
    curve: Callable[[Study], ArrayLike] | None = None,
    command: str | None = None,
    show_progress_bar: bool = True,
) -> Comparison:
    """Run ``objective`` under each sampler and baseline, once a seed, and compare the results.

    Args:
        objective: Any Optuna objective. Lambdas and closures work in parallel too.
        samplers: A list, or a dict by label, of sampler classes, functions that take ``seed=``,
            or instances, which are copied and reseeded for each run.
        n_trials: The trials of each run, pruned and failed ones included: 100 without a timeout.
        timeout: The seconds of each run, sampling included. Results are then read against time.
            A trial that is under way at the end may finish, but does not count.
        seeds: How many runs each sampler gets, or the seeds themselves.
        direction: "minimize", "maximize", or a list of them, which needs ``curve``.
        baselines: Given like ``samplers``. Results are scored against the first.
        pruner: One for all, or a dict with one (or None) for the label of each sampler and
            baseline. Each run gets a copy. By default nothing is pruned.
        storage: Keeps each run as a study, "NAME/SAMPLER/SEED".
        name: Resumes the stored runs of that name, and may add samplers, seeds or budget: you
            vouch that the objective is the same. Without a name, each call starts afresh.
        n_jobs: Runs at a time, each in a process of its own; -1 uses every core.
        pending: Simulates that many workers in each study: a trial is drawn while
            ``pending - 1`` earlier ones have no result yet. Their seconds add up.
        catch: Exceptions that fail one trial rather than stop the comparison.
        callbacks: Optuna callbacks, called after each trial. A run that one of them stops keeps
            its best value for the rest of the budget.
        curve: Turns a finished study into its score after each trial, in place of the best
            value so far. With several objectives higher is better, as for a hypervolume.
        command: How to repeat the comparison, for reports; by default this call.
        show_progress_bar: Whether to show one, on standard error.
    """
    seeds = list(range(seeds) if isinstance(seeds, Integral) else map(int, seeds))  # type: ignore[arg-type]
    _check(seeds, pending, storage, n_jobs)
    named, baseline_labels = by_label(samplers, baselines)
    experiment = Experiment(
        objective=objective,
        samplers={label: to_factory(label, sampler) for label, sampler in named.items()},
        pruners=pruners_by_label(pruner, list(named)),
        budget=Budget(100 if n_trials is None and timeout is None else n_trials, timeout),
        directions=_directions(direction, has_curve=curve is not None),
        pending=int(pending),
        catch=tuple(catch) if isinstance(catch, Iterable) else (catch,),
        callbacks=list(callbacks or ()),
        curve=curve,
        storage=storage,
        name=name or _new_name(objective, storage),
    )
    tag = {
        "format": store.FORMAT,
        "name": experiment.name,
        "directions": experiment.directions,
        "direction": "minimize" if experiment.directions == ["minimize"] else "maximize",
        "baseline": next(iter(baseline_labels), None),
        "command": command or _command(experiment, named, baseline_labels, seeds),
    }
    notes = [] if storage is None else _claim(storage, experiment, tag, seeds)
    runs: dict[str, list[Run]] = {label: [] for label in named}
    # Seed by seed, so that an interrupted comparison has runs of every sampler.
    order = [(label, seed) for seed in seeds for label in named]
    for label, run in _run_all(experiment, order, n_jobs, show_progress_bar):
        runs[label].append(run)
    return Comparison.from_runs(runs, tag, experiment.budget.timeout, notes)


def _check(seeds: list[int], pending: int, storage: object, n_jobs: int) -> None:
    if not isinstance(pending, Integral) or pending < 1:
        raise ValueError(f"pending={pending!r} must be a whole number, 1 or more.")
    if not seeds or len(set(seeds)) < len(seeds):
        raise ValueError(f"seeds must be a count of 1 or more, or distinct seeds, not {seeds}.")
    if isinstance(storage, InMemoryStorage) and joblib.effective_n_jobs(n_jobs) > 1:
        raise ValueError(
            f"n_jobs={n_jobs} processes cannot share an InMemoryStorage. "
            "Pass a database URL such as 'sqlite:///compare.db', or no storage."
        )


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


def _new_name(objective: Any, storage: str | BaseStorage | None) -> str:
    function = getattr(objective, "func", objective)
    title = getattr(function, "__name__", type(function).__name__).strip("<>")
    if storage is None:
        return title
    name = store.unused_name(optuna.storages.get_storage(storage), title)
    _logger.warning("Storing a new comparison. To resume it, pass name=%r.", name)
    return name


def _command(
    experiment: Experiment, named: dict[str, SamplerLike], baselines: list[str], seeds: list[int]
) -> str:
    """Return the call that repeats the comparison, with each argument that bears on its result."""
    # A lambda cannot be written down, but the sampler that it makes can.
    samplers = {
        label: sampler(seed=0) if getattr(sampler, "__name__", "") == "<lambda>" else sampler  # type: ignore[operator]
        for label, sampler in named.items()
    }
    pruner, *others = experiment.pruners.values()
    optional = {
        **vars(experiment.budget),
        "seeds": len(seeds) if seeds == list(range(len(seeds))) else seeds,
        "direction": experiment.directions
        if experiment.directions[1:]
        else experiment.directions[0],
        "pruner": pruner if all(other is pruner for other in others) else experiment.pruners,
        "pending": experiment.pending > 1 and experiment.pending,
        "catch": experiment.catch,
        "callbacks": experiment.callbacks,
        "curve": experiment.curve,
    }
    return call_source(
        {
            "samplers": {label: s for label, s in samplers.items() if label not in baselines},
            "baselines": {label: samplers[label] for label in baselines},
            **{name: value for name, value in optional.items() if value},
        }
    )


def _claim(
    storage: str | BaseStorage, experiment: Experiment, tag: store.Tag, seeds: list[int]
) -> list[str]:
    """Make or find the stored studies. Return a note on the runs that are reused, if any are."""
    tags = {}
    for place, (label, factory) in enumerate(experiment.samplers.items()):
        setup = {
            "sampler": settings(factory(seed=0)),
            "pruner": settings(experiment.pruners[label], arguments_only=True),
            "run": {"pending": experiment.pending},
        }
        for seed in seeds:
            about = {"sampler": label, "order": [place, seed], "setup": setup}
            tags[store.study_name(experiment.name, label, seed)] = tag | about
    with quiet_optuna():
        stored = store.claim_studies(optuna.storages.get_storage(storage), tags)
    if not (reused := [len(experiment.budget.started(trials)) for trials in stored if trials]):
        return []
    note = (
        f"Reused {sum(reused):,} stored trials of {experiment.name!r}, in {len(reused)} of "
        f"{len(tags)} runs. If the objective has changed since, pass another name."
    )
    _logger.warning(note)
    return [note]


def _run_all(
    experiment: Experiment, order: list[tuple[str, int]], n_jobs: int, show_progress_bar: bool
) -> Iterator[tuple[str, Run]]:
    """Yield each run with its label, in order, and show the progress in trials or seconds."""
    budget, done = experiment.budget, 0
    size, unit = (budget.timeout, "s") if budget.timeout else (budget.n_trials or 0, "trial")
    total = round(len(order) * size)
    with tqdm(desc=experiment.name, total=total, unit=unit, disable=not show_progress_bar) as bar:

        def show(share: float) -> None:
            bar.update(round((done + share) * size) - bar.n)

        if joblib.effective_n_jobs(n_jobs) == 1:
            runs = (experiment.run(label, seed, show) for label, seed in order)
        else:
            calls = (joblib.delayed(experiment.run)(label, seed) for label, seed in order)
            runs = joblib.Parallel(n_jobs, return_as="generator")(calls)
        for (label, _), run in zip(order, runs, strict=True):
            show(1)
            done += 1
            yield label, run
