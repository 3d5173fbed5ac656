"""Compare samplers on one recipe and a user's own images."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import optuna
import torch

from .. import analysis
from ..analysis.report import write_report
from ..nets import tune_process
from ..workers import connection_string, parse_url, without_password
from .builtin import RECIPES, find_recipe
from .folder import DATABASE
from .objective import TRIAL_ERRORS, Objective
from .options import Options, SamplerOptions
from .progress import Display
from .recipe import Recipe
from .record import digest
from .run import prepare, title
from .sampling import make_pruner, make_sampler
from .shell import shell_command
from .text import printable

SWARMS, BASELINES = ("pso", "qpso", "gwo"), ("tpe", "random")
TRIALS = 20
_SEARCH_ONLY = ("sampler", "timeout", "final_epochs", "folds", "final", "dask")


def compare(
    recipe: str | Recipe,
    data: Any,
    samplers: Sequence[str] = SWARMS,
    *,
    seeds: int = 5,
    **options: Any,
) -> analysis.Comparison:
    """Search once a seed with each named sampler, TPE and random search, at equal budgets.

    Only validation images are scored, and no winner is trained. Every run is a study in one
    storage, ``study.db`` in ``out`` by default, beside an HTML report. The same call resumes them;
    a recipe of your own, whose code may have changed, resumes only under a ``study`` that you name.
    `Options` lists the keyword arguments; ``trials`` is 20 a run by default.
    """
    if unusable := [name for name in _SEARCH_ONLY if name in options]:
        raise ValueError(f"A comparison takes no {unusable[0]}. Leave it out.")
    settings, given = Options(recipe, data, **options), find_recipe(recipe)
    chosen, trials = given.under(settings.protocol), settings.trials or TRIALS
    members, pruner = settings.population_size, make_pruner(chosen, settings)
    factories = {
        name: partial(
            make_sampler, chosen, SamplerOptions(sampler=name, population_size=members), trials
        )
        for name in (*samplers, *BASELINES)
    }
    for factory in factories.values():
        factory(seed=0)  # so that a wrong name is refused before anything is written
    _, objective, config = prepare(chosen, settings, {})
    # The published rules pace themselves by the total, so only the others can be given more.
    paced = chosen.protocol.fixed_schedule and trials
    key = digest([config, members, type(pruner).__name__, paced])[:6]
    resumes = settings.study or given in RECIPES.values()
    out = Path(settings.out or Path("runs", f"compare-{title(chosen, data)}"))
    storage = parse_url(settings.storage or out / DATABASE)
    out.mkdir(parents=True, exist_ok=True)
    comparison = analysis.compare(
        _InTunedProcess(objective, os.getpid()),
        {name: factories[name] for name in samplers},
        baselines={name: factories[name] for name in BASELINES},
        n_trials=trials,
        seeds=seeds,
        direction="maximize",
        pruner=pruner,
        storage=connection_string(storage),
        name=f"{settings.study or title(chosen, data)}-{key}" if resumes else None,
        n_jobs=settings.workers,
        catch=TRIAL_ERRORS,
        callbacks=settings.callbacks,
        command=_command(settings, samplers, seeds, chosen.protocol.note),
        show_progress_bar=settings.progress,
    )
    report = write_report(comparison, out / f"compare-{key}.html")
    dashboard = shell_command("optuna-dashboard", without_password(storage))
    display = Display(settings.progress)
    display.say(f"Side by side: {dashboard}\nReport: {report}")
    display.say(chosen.protocol.note)
    return comparison


def _command(options: Options, samplers: Sequence[str], seeds: int, note: str | None) -> str | None:
    more = [*(f"--sampler={name}" for name in samplers), f"--seeds={seeds}"]
    # As a comment, the note is stored with the runs and so reaches every report of them.
    lines = filter(None, [note and f"# {note}", options.command("compare", *more)])
    return printable("\n".join(lines)) or None


@dataclass(frozen=True)
class _InTunedProcess:
    """The objective, which first tunes any process that was started for it."""

    objective: Objective
    parent: int

    def __call__(self, trial: optuna.Trial) -> float:
        if os.getpid() != self.parent:
            tune_process(torch.get_num_threads())
        return self.objective(trial)
