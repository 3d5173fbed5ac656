"""The nets that a search is given to start from: one that is known to work, and a costlier one."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import optuna
from optuna.trial import FixedTrial, FrozenTrial, TrialState

from ..analysis.attrs import GIVEN
from ..samplers import CurvePruner
from ..workers import has_outcome
from .objective import Objective
from .options import NetOptions
from .schedule import leader


def given_trials(objective: Objective, options: NetOptions) -> dict[str, dict[str, Any]]:
    """Return their parameters. Where a changed range excludes the first, the rest of it is kept."""
    net, changed = objective.recipe.net, {*(options.ranges or ())}
    if not (first := dict(objective.recipe.protocol.first_trial(net))):
        return {}
    if (first_net := _planned(objective, first)) is None:
        rest = {k: v for k, v in first.items() if not {k, k.rstrip("_0123456789")} & changed}
        return {"in part": rest} if rest else {}
    second = first | net.SECOND_TRIAL
    if "image_size" in net.SECOND_TRIAL and _planned(objective, second) is None:
        second["image_size"] = min(second["image_size"], max(objective.validation.images.shape[:2]))
    if _planned(objective, second) not in (None, first_net):
        return {"first": first, "second": second}
    return {"first": first}


def enqueue(study: optuna.Study, given: dict[str, dict[str, Any]], total: float) -> None:
    """Queue those that the study lacks or lost to an interruption, unless it began without any."""
    trials = study.get_trials(deepcopy=False)
    kept = (trial for trial in trials if has_outcome(trial) or trial.state != TrialState.FAIL)
    places = {trial.user_attrs.get(GIVEN) for trial in kept}
    if places != {None}:
        for number, (place, params) in enumerate(given.items()):
            if number < total and place not in places:
                study.enqueue_trial(params, user_attrs={GIVEN: place})


def winner(trials: Sequence[FrozenTrial], n_scored: int) -> FrozenTrial | None:
    """Return the leader, unless a given net is within a standard error of it.

    The best of many trials is partly the luckiest, and the given nets are known to train well.
    The second is preferred, as it gains more from the winner's longer training.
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
    """Lets the given nets finish: the second starts slowly, and would seldom get its chance."""

    def prune(self, study: optuna.Study, trial: FrozenTrial) -> bool:
        return GIVEN not in trial.user_attrs and super().prune(study, trial)


def _planned(objective: Objective, params: dict[str, Any]) -> dict[str, Any] | None:
    """Return the arguments of the net that ``params`` build, if they lie in the search space."""
    trial = FixedTrial(params)
    try:
        with warnings.catch_warnings(action="ignore"):
            plan = objective.plan(trial)
        optuna.create_trial(params=trial.params, distributions=trial.distributions, value=0)
    except ValueError:
        return None
    return dict(plan.hparams)
