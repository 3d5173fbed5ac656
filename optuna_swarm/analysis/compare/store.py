"""A comparison in a storage: one study a run, each with a tag that says what it belongs to.

    format      2. Format 1 lies under another attr, and has no ``setup`` and no ``timeout``.
    name        The comparison's.
    sampler     This run's label; ``order`` holds the label's place and the seed.
    directions  The study's; ``direction`` is that of its curve.
    baseline, command   As in `Comparison`.
    setup       The settings of the sampler and the pruner, and the number of pending trials.

A finished run adds its budget (``n_trials``, ``timeout``), its ``curve`` if the user computed it,
and ``stopped_by``, the callbacks at the time, if it was stopped early.
"""

from collections import defaultdict
from itertools import count
from typing import Any

import numpy as np
import optuna
from numpy.typing import ArrayLike
from optuna.storages import BaseStorage
from optuna.study import Study
from optuna.trial import FrozenTrial

from .budget import Budget, Run
from .result import Comparison

FORMAT = 2
_TAG = "optuna_swarm:comparison"
_FORMAT_1_TAG = "comparison"

type Tag = dict[str, Any]


def study_name(name: str, label: str, seed: int) -> str:
    """Return what one run's study is called."""
    return f"{name}/{label}/{seed}"


def unused_name(storage: BaseStorage, title: str) -> str:
    """Return the first of title-1, title-2, ... that nothing in the storage goes by."""
    taken = {name.split("/")[0] for name in optuna.get_all_study_names(storage)}
    return next(name for n in count(1) if (name := f"{title}-{n}") not in taken)


def read_tag(user_attrs: dict[str, Any]) -> Tag:
    """Return what a study's attrs say of its comparison: nothing, if it is part of none."""
    tag = user_attrs.get(_TAG, user_attrs.get(_FORMAT_1_TAG))
    return tag if isinstance(tag, dict) and {"format", "name", "sampler"} <= tag.keys() else {}


def stored_tags(storage: BaseStorage) -> dict[str, Tag]:
    """Return every study's tag by study name; it is empty for an ordinary study."""
    return {study.study_name: read_tag(study.user_attrs) for study in storage.get_all_studies()}


def claim_studies(storage: BaseStorage, tags: dict[str, Tag]) -> list[list[FrozenTrial]]:
    """Create a study for each name in ``tags``, once sure that those that exist are ours.

    Return the trials of those that exist.
    """
    existing = tags.keys() & optuna.get_all_study_names(storage)
    studies = {name: optuna.load_study(study_name=name, storage=storage) for name in existing}
    for name in sorted(existing):
        if conflict := _conflict(studies[name], tags[name]):
            raise ValueError(
                f"The storage already holds a study {name!r}, but {conflict}. "
                "Give the comparison another name, or the sampler another label."
            )
    for name, tag in tags.items():
        study = studies.get(name) or optuna.create_study(
            study_name=name, storage=storage, directions=tag["directions"]
        )
        study.set_user_attr(_TAG, read_tag(study.user_attrs) | tag)
    return [study.get_trials(deepcopy=False) for study in studies.values()]


def _conflict(study: Study, tag: Tag) -> str | None:
    """Return why ``study`` cannot go on as the run that ``tag`` describes, if it cannot."""
    found = read_tag(study.user_attrs)
    # An empty study was interrupted between being created and being tagged.
    if found.get("name") != tag["name"] and (study.user_attrs or study.get_trials(deepcopy=False)):
        return "it is no part of this comparison"
    if found.get("format", FORMAT) > FORMAT:
        return "a later optuna-swarm stored it"
    if [direction.name.lower() for direction in study.directions] != tag["directions"]:
        return "it has another direction"
    for part, before in found.get("setup", {}).items():
        # A setting that only one side has came or went with an upgrade.
        for key, value in tag["setup"][part].items():
            if before.get(key, value) != value:
                return f"it ran with other settings: its {part}'s {key} has changed"
    return None


def append(stored: Study, trial: FrozenTrial) -> None:
    """Copy a run's next trial to its stored study."""
    if len(stored.get_trials(deepcopy=False)) != trial.number:
        raise RuntimeError(
            f"Something else is adding trials to the study {stored.study_name!r}. "
            "Run one copy of a comparison at a time, and use n_jobs for more workers."
        )
    stored.add_trial(trial)


def mark_finished(
    stored: Study, study: Study, budget: Budget, curve: ArrayLike | None, stopped_by: Any
) -> None:
    """Copy the study's own attrs, and record that the run is over, unless it once went further."""
    for key, value in study.user_attrs.items():
        stored.set_user_attr(key, value)
    tag = read_tag(stored.user_attrs)
    if "n_trials" in tag and _budget(tag) != budget and _budget(tag).covers(budget):
        return
    # As text, because JSON has no infinity.
    scores = None if curve is None else list(map(str, np.asarray(curve, dtype=float)))
    stored.set_user_attr(_TAG, tag | vars(budget) | {"curve": scores, "stopped_by": stopped_by})


def load_comparison(storage: str | BaseStorage, name: str | None = None) -> Comparison:
    """Read back what `compare` stored; ``name`` is needed only if there are several.

    Unfinished runs are left out, and all runs are cut to the smallest budget among them.
    """
    storage = optuna.storages.get_storage(storage)
    tags = _finished_runs(stored_tags(storage), name)
    budgets = [_budget(tag) for tag in tags.values()]
    budget = Budget(
        min((b.n_trials for b in budgets if b.n_trials), default=None),
        min((b.timeout for b in budgets if b.timeout), default=None),
    )
    runs: dict[str, list[Run]] = defaultdict(list)
    for study, tag in sorted(tags.items(), key=lambda item: item[1]["order"]):
        trials = optuna.load_study(study_name=study, storage=storage).get_trials(deepcopy=False)
        sign = 1 if tag["direction"] == "minimize" else -1
        runs[tag["sampler"]].append(budget.read(trials, sign, tag["curve"]))
    return Comparison.from_runs(runs, list(tags.values())[-1], budget.timeout)


def _budget(tag: Tag) -> Budget:
    return Budget(tag["n_trials"], tag.get("timeout"))


def _finished_runs(tags: dict[str, Tag], name: str | None) -> dict[str, Tag]:
    names = sorted({tag["name"] for tag in tags.values() if tag})
    if name is None and len(names) == 1:
        name = names[0]
    if name not in names:
        raise ValueError(f"Name one of the storage's comparisons, {names}, not {name!r}.")
    ours = {study: tag for study, tag in tags.items() if tag.get("name") == name}
    if any(tag["format"] > FORMAT for tag in ours.values()):
        raise ValueError(
            f"A later optuna-swarm stored the comparison {name!r}. Upgrade to read it."
        )
    finished = {study: tag for study, tag in ours.items() if "n_trials" in tag}
    if not finished:
        raise ValueError(f"No run of {name!r} has finished. Resume it.")
    return finished
