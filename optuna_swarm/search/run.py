"""A whole search: read the images, run or resume the study, then finish its winner."""

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import optuna
import torch
from optuna.trial import FrozenTrial
from threadpoolctl import threadpool_limits

from ..analysis import attrs
from ..analysis.dashboard import DashboardCallback
from ..analysis.logs import quiet_optuna
from ..analysis.winner import NEAR_TIE
from ..data import Dataset, folds
from ..nets import tune_process
from ..workers import ERROR, Job, has_outcome, run_job
from . import opening, record
from .builtin import find_recipe
from .final import Final
from .folder import MODEL, Folder
from .format1 import as_format_1
from .objective import OVER_CAP, TRIAL_ERRORS, Objective
from .options import Options
from .outputs import finish
from .progress import Display
from .recipe import Recipe
from .results import Result
from .sampling import make_pruner, make_sampler
from .schedule import Schedule, leader, total_trials, trial_effort
from .text import printable
from .validation import BALANCED_ACCURACY


def search(recipe: str | Recipe, data: Any, **options: Any) -> Result:
    """Search a network for the images, train the winner, test it once and save it.

    `Options` lists the keyword arguments. The same call finishes an interrupted search, and
    returns a finished one's result without changing it.
    """
    return run(Options(recipe, data, **options))


def run(options: Options, command: str | None = None) -> Result:
    """Carry out the search. Its report gives ``command``, if any, as the way to repeat it."""
    display, recipe = Display(options.progress), find_recipe(options.recipe).under(options.protocol)
    folder = Folder.find(options, title(recipe, options.data))
    with folder.existing_study() as study:
        stored = record.stored_record(study) if study else {}
    if stored.get("format") == 1:
        recipe = as_format_1(recipe, folder.path / MODEL)

    data, objective, config = prepare(recipe, options, stored)
    job = _job(objective, options, folder)
    about = {
        "sampler": type(job.sampler).__name__,
        "command": command or options.command(),
        "curve_step": recipe.curve_step,
    }

    with quiet_optuna(), folder.open_study() as study:
        with folder.locked(display.say):
            record.check_same_search(study, config, objective)
            folder.claim()
            if searches := record.wants_trials(study, options, job.n_trials):
                record.begin(study, about | config | {"digest": record.digest(config)})
                opening.enqueue(study, opening.given_trials(objective, options), job.n_trials)
        draw = DashboardCallback()  # this process alone draws, since two would garble the figures
        if searches:
            display.say(f"Searching on {len(data.train):,} images. To watch: {folder.dashboard}")
            display.say(recipe.protocol.note)
            _run_trials(job, options, display, partial(draw, study))
        else:
            display.say("The trials are done. To search on, ask for more trials than before.")
        final = Final(objective, data, _winner(study, objective), options.folds, display)
        if final.winner != leader(study.get_trials(deepcopy=False)):
            display.say(f"Trial {final.winner.number} wins. {NEAR_TIE}")
        record.mark_ended(study, options)
        result = _summary(recipe, folder, study, final.winner)
        with folder.locked(display.say):
            if options.final:
                result = finish(result, final, options, folder, study)
            draw.refresh(study)
        return result


def title(recipe: Recipe, data: Any) -> str:
    """The default name of a study and its folder, such as "sign-cnn-mnist"."""
    source = Path(data).resolve().name if isinstance(data, str | Path) else "images"
    words = [
        recipe.name,
        printable(source).replace("\\", "").partition(".")[0],
        recipe.protocol.name,
    ]
    return "-".join(words).removesuffix("-heldout")


def prepare(
    recipe: Recipe, options: Options, stored: Mapping[str, Any]
) -> tuple[Dataset, Objective, dict[str, Any]]:
    """Return the images, the objective and its config, refusing now what would fail later."""
    data = recipe.protocol.read(options, recipe.style)
    if options.folds:
        folds(data.train, options.folds, seed=options.seed)
    effort = trial_effort(recipe, options, len(data.train), stored)
    objective = Objective.prepare(recipe, data, effort, options, options.seed)
    config = record.search_config(objective, data, effort, options)
    schedule = Schedule.starting_now(recipe, options, data, effort.epochs, objective.work)
    return data, replace(objective, schedule=schedule), config


def _job(objective: Objective, options: Options, folder: Folder) -> Job:
    recipe = objective.recipe
    trials = total_trials(recipe, options, options.population_size)
    target = recipe.protocol.target if options.stop_at_zero_error else math.inf
    return Job(
        storage=folder.storage,
        study_name=folder.study,
        objective=objective,
        n_trials=trials,
        sampler=make_sampler(recipe, options, trials, options.seed),
        pruner=make_pruner(recipe, options),
        deadline=objective.schedule.search_ends,
        stop_when=lambda trials: (best := leader(trials)) is not None and best.values[0] >= target,
        catch=TRIAL_ERRORS,
        callbacks=options.callbacks,
        initializer=tune_process,
    )


def _run_trials(
    job: Job, options: Options, display: Display, draw: Callable[[FrozenTrial], None]
) -> None:
    threads = max(1, torch.get_num_threads() // options.workers)
    with display.searching(job) as show, _limited_to(threads):

        def watch(trials: Sequence[FrozenTrial]) -> None:
            show(trials)
            if trials:
                draw(trials[-1])

        run_job(job, workers=options.workers, threads=threads, dask=options.dask, watch=watch)


@contextlib.contextmanager
def _limited_to(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    try:
        with threadpool_limits(threads, user_api="blas"):
            torch.set_num_threads(threads)
            yield
    finally:
        torch.set_num_threads(before)


def _winner(study: optuna.Study, objective: Objective) -> FrozenTrial:
    trials = study.get_trials(deepcopy=False)
    if best := opening.winner(trials, objective.validation.sizes[1]):
        return best
    if errors := [trial.user_attrs[ERROR] for trial in trials if ERROR in trial.user_attrs]:
        raise ValueError(f"No trial finished. The last failed with {errors[-1]}")
    if any(OVER_CAP in trial.user_attrs for trial in trials):
        raise ValueError("Every net was too large. Narrow the ranges, or raise max_operations.")
    raise ValueError("No trial finished. Run the search again, with more time or trials.")


def _summary(recipe: Recipe, folder: Folder, study: optuna.Study, winner: FrozenTrial) -> Result:
    return Result(
        recipe=recipe.name,
        protocol=recipe.protocol.name,
        study=folder.study,
        out=str(folder.path),
        dashboard=folder.dashboard,
        trial=winner.number,
        trials=sum(map(has_outcome, study.get_trials(deepcopy=False))),
        params=winner.params,
        architecture=winner.user_attrs[attrs.ARCHITECTURE],
        size=winner.user_attrs[attrs.SIZE],
        validation_accuracy=winner.user_attrs[attrs.ACCURACY],
        validation_balanced_accuracy=winner.user_attrs.get(BALANCED_ACCURACY),
        note=recipe.protocol.note,
    )
