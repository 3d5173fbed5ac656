"""A whole search: read the images, run or resume the study, then finish its winner."""

import contextlib
import json
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import optuna
import torch
from optuna.trial import FrozenTrial
from threadpoolctl import threadpool_limits

from ..analysis import attrs
from ..analysis.dashboard import DashboardCallback, attach_winner
from ..analysis.report import write_report
from ..analysis.runs import quiet_optuna
from ..data import folds
from ..nets import choose_device, tune_process
from . import folder as files
from .budget import start_clock, trial_effort
from .final import Final
from .folder import Folder, check_same_search, earlier_search, write_json
from .job import ERROR, Job, Watcher, has_outcome, leader, was_skipped, work
from .objective import TRIAL_ERRORS, Objective, make_objective
from .options import Options
from .processes import helpers
from .progress import Display
from .protocols import Division, divide
from .recipes import RECIPES, make_pruner, make_sampler, starter, total_trials
from .results import Result
from .storage import open_storage

FIRST_DRAWING = 30  # seconds into a search; loading Plotly would weigh on a shorter one


def search(recipe: str, data: Any, **options: Any) -> Result:
    """Search a network for the images, train the winner, test it once and save it.

    `Options` lists the keyword arguments. The same call finishes an interrupted search, and
    returns a finished one's result without training again.
    """
    return run(Options(recipe, data, **options))


def run(options: Options, command: str | None = None) -> Result:
    """Carry out the search. Its report gives ``command``, if any, as the way to repeat it."""
    display, folder = Display(options.progress), Folder.find(options)
    sampler, images = make_sampler(options, options.seed), checked_images(options)
    folder.path.mkdir(parents=True, exist_ok=True)
    with quiet_optuna(), open_storage(folder.storage) as storage:
        study = optuna.create_study(
            study_name=folder.study, storage=storage, direction="maximize", load_if_exists=True
        )
        about = {"sampler": type(sampler).__name__, "command": command or options.command()}
        objective = _enter_study(study, options, images, about)
        folder.claim()
        (folder.path / files.ARTIFACTS).mkdir(exist_ok=True)
        display.say(f"Searching on {len(images.train):,} images. To watch: {folder.dashboard}")
        if options.paper:
            display.say(objective.recipe.paper.note)
        job = _job(options, folder, objective, sampler)
        with display.searching(job) as watch:
            _run_trials(job, options, _also_drawing(study, watch))
        final = Final(options, images, objective, _winner(study), display)
        result = _summary(options, folder, study, final.winner)
        if options.final:
            result = _finish(result, final, folder, study)
        DashboardCallback().refresh(study)
        return result


def checked_images(options: Options) -> Division:
    """Read and divide the images, refusing now whatever would otherwise fail after the search."""
    choose_device(options.device)
    RECIPES[options.recipe].net.check_ranges(options.ranges)
    images = divide(options)
    if options.folds:
        folds(images.train, options.folds, seed=options.seed)
    return images


def terms_of(options: Options, images: Division, epochs: int, limit: int) -> dict[str, Any]:
    """All that gives a trial's value its meaning. It must not change within a study."""
    return {
        "recipe": options.recipe,
        "protocol": options.protocol,
        "seed": options.seed,
        "data": images.train.fingerprint(),
        "ranges": {name: list(map(float, ends)) for name, ends in (options.ranges or {}).items()},
        "max_operations": options.max_operations,
        "epochs": epochs,
        "trial_images": limit,
    }


def _enter_study(
    study: optuna.Study, options: Options, images: Division, about: dict[str, Any]
) -> Objective:
    """Record the search in a new study, or check it against an old one. Return its objective."""
    earlier = earlier_search(study)
    epochs, limit = trial_effort(options, len(images.train), earlier)
    terms = terms_of(options, images, epochs, limit)
    check_same_search(study.study_name, earlier, terms)
    objective = make_objective(options, images, epochs, limit)
    trials = study.get_trials(deepcopy=False)
    if sum(map(has_outcome, trials)) < total_trials(options):
        study.set_user_attr(attrs.SEARCH, {"format": files.FORMAT} | about | terms)
    if not trials and (first := starter(options)):
        study.enqueue_trial(first)
    return replace(objective, clock=start_clock(options, images, epochs, objective.work))


def _job(options: Options, folder: Folder, objective: Objective, sampler: Any) -> Job:
    stops = options.paper and objective.recipe.modular and options.stop_at_zero_error
    return Job(
        folder.storage,
        folder.study,
        objective,
        total_trials(options),
        sampler,
        make_pruner(options),
        deadline=objective.clock.search_ends,
        target=1.0 if stops else math.inf,
        catch=TRIAL_ERRORS,
        callbacks=options.callbacks,
        prepare=tune_process,
    )


def _also_drawing(study: optuna.Study, watch: Watcher) -> Watcher:
    """Keep the dashboard's figures live from this process alone: two would garble them."""
    draw, first_due = DashboardCallback(), time.time() + FIRST_DRAWING

    def watch_and_draw(trials: Sequence[FrozenTrial]) -> None:
        watch(trials)
        if trials and time.time() > first_due:
            draw(study, trials[-1])

    return watch_and_draw


def _run_trials(job: Job, options: Options, watch: Watcher) -> None:
    if options.dask:
        from .cluster import work_on_cluster

        work_on_cluster(job, options.dask, watch)
        return
    threads = max(1, torch.get_num_threads() // options.workers)
    with helpers(job, options.workers - 1, threads), _limited_to(threads):
        work(job, watch)


@contextlib.contextmanager
def _limited_to(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    try:
        with threadpool_limits(threads, user_api="blas"):
            torch.set_num_threads(threads)
            yield
    finally:
        torch.set_num_threads(before)


def _winner(study: optuna.Study) -> FrozenTrial:
    trials = study.get_trials(deepcopy=False)
    if best := leader(trials):
        return best
    if errors := [trial.user_attrs[ERROR] for trial in trials if ERROR in trial.user_attrs]:
        raise ValueError(f"No trial finished. The last failed with {errors[-1]}")
    if any(map(was_skipped, trials)):
        raise ValueError("Every net was too large. Narrow the ranges, or raise max_operations.")
    raise ValueError("No trial finished. Run the search again, with more time or trials.")


def _summary(options: Options, folder: Folder, study: optuna.Study, winner: FrozenTrial) -> Result:
    return Result(
        recipe=options.recipe,
        protocol=options.protocol,
        study=folder.study,
        out=str(folder.path),
        dashboard=folder.dashboard,
        trial=winner.number,
        trials=sum(map(has_outcome, study.get_trials(deepcopy=False))),
        params=winner.params,
        architecture=winner.user_attrs[attrs.ARCHITECTURE],
        size=winner.user_attrs[attrs.SIZE],
        validation_accuracy=winner.user_attrs[attrs.ACCURACY],
        note=RECIPES[options.recipe].paper.note if options.paper else None,
    )


def _finish(summary: Result, final: Final, folder: Folder, study: optuna.Study) -> Result:
    """Train and test the winner, unless that is done already, and write everything out."""
    path, model = folder.path / files.RESULT, folder.path / files.MODEL
    earlier = json.loads(path.read_bytes()) if path.exists() and model.exists() else {}
    # The study must know of them too: if it was deleted, the files may stem from other images.
    recorded = study.user_attrs.get(attrs.RESULT, {}).get("basis")
    if earlier.get("basis") == recorded == final.basis():
        final.display.say("This winner is trained and tested already.")
        result = Result.from_json(earlier | summary.to_json())
    else:
        result = replace(summary, **final.run(folder))
    write_json(path, result.to_json())
    study.set_user_attr(attrs.RESULT, result.to_json())
    attach_winner(study, folder.path / files.ARTIFACTS, [model])
    write_report(study, folder.path / files.REPORT)
    return result
