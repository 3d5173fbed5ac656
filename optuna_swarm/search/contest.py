"""Compare samplers on one recipe and a user's own images."""

import hashlib
import json
import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import optuna
import torch

from .. import analysis
from ..analysis.report import write_report
from ..nets import tune_process
from .budget import trial_effort
from .folder import DATABASE
from .objective import TRIAL_ERRORS, Objective, make_objective
from .options import Options
from .progress import Display
from .recipes import RECIPES, make_pruner, make_sampler
from .run import checked_images, terms_of
from .storage import parse_url, without_password

SWARMS, BASELINES = ("pso", "qpso", "gwo"), ("tpe", "random")
_SEARCH_ONLY = ("sampler", "timeout", "final_epochs", "folds", "final", "dask")


def compare(
    recipe: str,
    data: Any,
    samplers: Sequence[str] = SWARMS,
    *,
    seeds: int = 5,
    **options: Any,
) -> analysis.Comparison:
    """Search once a seed with each named sampler, TPE and random search, at equal budgets.

    Only validation images are scored, and no winner is trained. Every run is a study in one
    storage, ``study.db`` in ``out`` by default, beside an HTML report. The same call
    resumes them. `Options` lists the keyword arguments; ``trials`` is 20 a run by default.
    """
    if unusable := [name for name in _SEARCH_ONLY if name in options]:
        raise ValueError(f"A comparison takes no {unusable[0]}. Leave it out.")
    settings = Options(recipe, data, **options)
    budget = replace(settings, trials=settings.trials or 20)
    factories = {
        name: partial(make_sampler, replace(budget, sampler=name, data=None, test=None))
        for name in (*samplers, *BASELINES)
    }
    images = checked_images(settings)
    effort = trial_effort(settings, len(images.train), {})
    objective = make_objective(settings, images, *effort)
    pruner = make_pruner(settings)
    # The published rules pace themselves by the total, so only the others can be given more.
    rules = [settings.population_size, type(pruner).__name__, settings.paper and budget.trials]
    terms = json.dumps([terms_of(settings, images, *effort), rules], sort_keys=True)
    digest = hashlib.sha256(terms.encode()).hexdigest()[:6]
    out = Path(settings.out or Path("runs", f"compare-{settings.title}"))
    storage = parse_url(settings.storage or out / DATABASE)
    out.mkdir(parents=True, exist_ok=True)
    comparison = analysis.compare(
        _InTunedProcess(objective, os.getpid()),
        {name: factories[name] for name in samplers},
        baselines={name: factories[name] for name in BASELINES},
        n_trials=budget.trials or 0,
        seeds=seeds,
        direction="maximize",
        pruner=pruner,
        storage=storage.render_as_string(hide_password=False),
        name=f"{settings.study or settings.title}-{digest}",
        n_jobs=settings.workers,
        catch=TRIAL_ERRORS,
        callbacks=settings.callbacks,
        command=_command(settings, samplers, seeds),
        show_progress_bar=settings.progress,
    )
    report = out / f"compare-{digest}.html"
    write_report(comparison, report)
    dashboard = shlex.join(["optuna-dashboard", without_password(storage)])
    display = Display(settings.progress)
    display.say(f"Side by side: {dashboard}\nReport: {report}")
    if settings.paper:
        display.say(objective.recipe.paper.note)
    return comparison


def _command(options: Options, samplers: Sequence[str], seeds: int) -> str | None:
    command = options.command("compare")
    more = shlex.join([*(f"--sampler={name}" for name in samplers), f"--seeds={seeds}"])
    command = command and f"{command} {more}"
    # As a comment, the caveat is stored with the runs and so reaches every report of them.
    return f"# {RECIPES[options.recipe].paper.note}\n{command or ''}" if options.paper else command


@dataclass(frozen=True)
class _InTunedProcess:
    """The objective, which first tunes any process that was started for it."""

    objective: Objective
    home: int

    def __call__(self, trial: optuna.Trial) -> float:
        if os.getpid() != self.home:
            tune_process(torch.get_num_threads())
        return self.objective(trial)
