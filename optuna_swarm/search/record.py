"""What a study records of its search, so that only the same search resumes it, and only once."""

import hashlib
import json
import warnings
from collections.abc import Mapping
from typing import Any

import optuna
from optuna.exceptions import ExperimentalWarning
from optuna.study import StudyDirection
from optuna.trial import FixedTrial, TrialState

from ..analysis import attrs
from ..data import Dataset
from ..workers import has_outcome, was_skipped
from .objective import OVER_CAP, Objective
from .options import BudgetOptions, NetOptions
from .schedule import Effort, leader

FORMAT = 2
ENDED = "search_ended"  # study attr: what had been asked for when the trials came to their end

_IMPLIED_IN_FORMAT_1 = ("net", "net_options", "folds")  # by the name of a built-in recipe
_ANOTHER = "Resume it as it was started, or give a new search another out and study."


def search_config(
    objective: Objective, data: Dataset, effort: Effort, options: NetOptions
) -> dict[str, Any]:
    """All that gives a trial's value its meaning. It must not change within a study."""
    recipe, parts = objective.recipe, filter(None, (data.train, data.validation))
    own = "" if recipe.net.__module__.startswith("optuna_swarm.") else " of your own"
    return {
        "recipe": recipe.name,
        "protocol": recipe.protocol.name,
        "net": recipe.net.__name__ + own,
        "net_options": json.dumps(dict(recipe.net_options), default=lambda v: type(v).__name__),
        "folds": getattr(recipe.protocol, "folds", None),
        "seed": objective.seed,
        "data": "+".join(part.fingerprint() for part in parts),
        "ranges": {name: list(map(float, ends)) for name, ends in (options.ranges or {}).items()},
        "max_operations": options.max_operations,
        "backbone": objective.net_arguments.get("backbone"),
        "mirror": options.mirror or None,
    } | effort._asdict()


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def stored_record(study: optuna.Study) -> dict[str, Any]:
    """The study's record. Empty if nothing in the study could clash with a new search."""
    record, name = study.user_attrs.get(attrs.SEARCH, {}), study.study_name
    trials = study.get_trials(deepcopy=False)
    used = any(trial.state != TrialState.WAITING for trial in trials)
    foreign = not isinstance(record, dict) or (used and "format" not in record)
    if foreign or study.directions != [StudyDirection.MAXIMIZE]:
        raise ValueError(f"The study {name!r} is not a search's. Name another study.")
    if record.get("format", 0) > FORMAT:
        raise ValueError(f"The study {name!r} has a newer format. Upgrade optuna-swarm.")
    untrained = trials and all(was_skipped(t) or OVER_CAP in t.user_attrs for t in trials)
    return {} if untrained else record


def check_same_search(study: optuna.Study, config: Mapping[str, Any], objective: Objective) -> None:
    """Refuse to mix trials whose values cannot be compared."""
    stored, name = stored_record(study), study.study_name
    for key, now in json.loads(json.dumps(config)).items():
        before = stored.get(key, now if key in _IMPLIED_IN_FORMAT_1 else None)
        if stored and before != now:
            change = f"{key} {before!r}, not {now!r}"
            if key == "data":
                change = "other data (its images, groups or split differ)"
            raise ValueError(f"The study {name!r} was run with {change}. {_ANOTHER}")
    # Edits to a recipe's code cannot be told in general, but one that changes the nets can.
    if best := leader(study.get_trials(deepcopy=False)):
        try:
            size = objective.plan(FixedTrial(best.params, best.number)).size
        except ValueError:
            size = None
        if size != best.user_attrs[attrs.SIZE]:
            raise ValueError(
                f"The recipe now builds another net for {name!r}, trial {best.number}. {_ANOTHER}"
            )


def begin(study: optuna.Study, record: Mapping[str, Any]) -> None:
    """Record the search that is about to run trials. A study keeps the format that it has."""
    kept = stored_record(study).get("format", FORMAT)
    study.set_user_attr(attrs.SEARCH, {"format": kept, **record})
    with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
        study.set_metric_names(["Validation accuracy"])


def wants_trials(study: optuna.Study, budget: BudgetOptions, total: float) -> bool:
    """Whether to search: the trials never came to their end, or more are asked for than then."""
    if sum(map(has_outcome, study.get_trials(deepcopy=False))) >= total:
        return False
    ended = _ended(study, budget)
    return ended is None or any(asked > ended[name] for name, asked in _asked(budget).items())


def mark_ended(study: optuna.Study, budget: BudgetOptions) -> None:
    """Record the most that any run has asked for, so that none of them searches on if repeated."""
    before = study.user_attrs.get(ENDED, {})
    study.set_user_attr(ENDED, {k: max(v, before.get(k, v)) for k, v in _asked(budget).items()})


def _asked(budget: BudgetOptions) -> dict[str, int]:
    return {"trials": budget.trials or 0, "past_zero_error": not budget.stop_at_zero_error}


def _ended(study: optuna.Study, budget: BudgetOptions) -> Mapping[str, int] | None:
    notes = study.user_attrs
    if ENDED in notes or attrs.RESULT not in notes:
        return notes.get(ENDED)
    # Format 1 did not say what was asked. Under the same timeout, take it for the same command.
    same = budget.timeout and budget.timeout == notes[attrs.RESULT]["basis"].get("timeout")
    return _asked(budget) if same else dict.fromkeys(_asked(budget), 0)
