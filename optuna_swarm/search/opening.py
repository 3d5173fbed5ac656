"""The nets that a search is given to start from: one that is known to work, and a larger one."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import optuna
from optuna.trial import FixedTrial, FrozenTrial, TrialState

from ..samplers import CurvePruner
from ..workers import has_outcome
from .objective import Objective
from .options import NetOptions
from .schedule import leader

GIVEN = "given"  # user attr of these trials: "first" or "second"


def given_trials(objective: Objective, options: NetOptions) -> dict[str, dict[str, Any]]:
    """Return their parameters. The first leaves out those whose range the user has changed."""
    net, changed = objective.recipe.net, {*(options.ranges or ())}
    whole = objective.recipe.protocol.first_trial(net)
    first = {k: v for k, v in whole.items() if not {k, k.rstrip("_0123456789")} & changed}
    given = {"first": first} if first else {}
    second = {**whole, **net.SECOND_TRIAL}
    if whole and second != whole and _lies_in_space(objective, second):
        given["second"] = second
    return given


def enqueue(study: optuna.Study, given: dict[str, dict[str, Any]], total: int) -> None:
    """Queue those that the study lacks or lost to an interruption, unless it began without any."""
    trials = study.get_trials(deepcopy=False)
    kept = (trial for trial in trials if has_outcome(trial) or trial.state != TrialState.FAIL)
    places = {trial.user_attrs.get(GIVEN) for trial in kept}
    if places != {None}:
        for place, params in list(given.items())[:total]:
            if place not in places:
                study.enqueue_trial(params, user_attrs={GIVEN: place})


def winner(trials: Sequence[FrozenTrial], n_scored: int) -> FrozenTrial | None:
    """Return the leader, unless a given net is within a standard error of it.

    The best of many trials is partly the luckiest, and the given nets are known to train well.
    The larger comes first, as it gains more from the winner's longer training.
    """
    if (best := leader(trials)) is None:
        return None
    score = best.values[0]
    bar = score - math.sqrt(max(score * (1 - score), 0) / n_scored)
    for place in ("second", "first"):
        given = leader([trial for trial in trials if trial.user_attrs.get(GIVEN) == place])
        if given and given.values[0] >= bar:
            return given
    return best


class SparingPruner(CurvePruner):
    """Lets the given nets finish: the larger one starts slowly, and would seldom get its chance."""

    def prune(self, study: optuna.Study, trial: FrozenTrial) -> bool:
        return GIVEN not in trial.user_attrs and super().prune(study, trial)


def _lies_in_space(objective: Objective, params: dict[str, Any]) -> bool:
    trial = FixedTrial(params)
    try:
        with warnings.catch_warnings(action="ignore"):
            objective.plan(trial)
        optuna.create_trial(params=trial.params, distributions=trial.distributions, value=0)
    except ValueError:
        return False
    return True
