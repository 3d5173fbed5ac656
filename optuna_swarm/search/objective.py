"""One trial: plan a net, skip or recall it if possible, otherwise train and score it."""

import hashlib
import json
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import optuna
import torch
from optuna.trial import BaseTrial, FrozenTrial, TrialState

from ..analysis import attrs
from ..analysis.logs import quiet_optuna
from ..data import Dataset, Images
from ..nets import Classifier, Fit, choose_device, fit
from ..signatures import signature
from .options import NetOptions
from .recipe import Recipe
from .schedule import Effort, Schedule, leader, share_of, was_hurried
from .validation import Validation

NET = "net"  # user attr: a digest that two trials share if they would train the same net
OVER_CAP = "over_cap"  # user attr of a skipped trial: how many times the cap its net would be
TRIAL_ERRORS = (FloatingPointError, MemoryError)


@dataclass(frozen=True)
class Objective:
    """The function that a study maximises. It holds no test images unless a paper used them."""

    recipe: Recipe
    validation: Validation
    net_arguments: Mapping[str, Any]
    epochs: int
    max_operations: float
    mirror: bool
    device: str
    seed: int
    schedule: Schedule = field(default_factory=Schedule)

    @classmethod
    def prepare(
        cls, recipe: Recipe, data: Dataset, effort: Effort, options: NetOptions, seed: int
    ) -> Self:
        """Split the images, and plan one net, so that bad options are refused before any trial."""
        choose_device(options.device)
        objective = cls(
            recipe,
            recipe.protocol.validation(data, effort.trial_images, seed, options),
            recipe.net_arguments(options, seed),
            effort.epochs,
            options.max_operations or recipe.max_operations,
            options.mirror,
            options.device,
            seed,
        )
        with quiet_optuna():
            trial = optuna.create_study(sampler=optuna.samplers.RandomSampler(0)).ask()
        _check_saveable(objective.plan(trial))
        return objective

    def __call__(self, trial: optuna.Trial) -> float:
        plan, earlier = self.plan(trial), trial.study.get_trials(deepcopy=False)
        facts = {attrs.ARCHITECTURE: plan.describe(), attrs.SIZE: plan.size}
        _note(trial, facts | {attrs.OPERATIONS: plan.operations} | plan.trial_attrs())
        self._skip_if_too_large(trial, plan, self.schedule.max_operations(earlier))
        if self.validation.repeatable and (twin := _find_twin(trial, plan, earlier)):
            return _recall(trial, twin)
        deadline = self.schedule.search_ends(earlier)
        value = plan.objective(self._score(trial, deadline), self.validation.sizes[1])
        if was_hurried(deadline):
            # A hurried net may lose through no fault of its own, and that is no result.
            trial.set_user_attr(NET, None)
            if (best := leader(earlier)) and value < best.values[0]:
                raise optuna.TrialPruned("The search ran out of time.")
        return value

    @property
    def work(self) -> float:
        """A whole trial's work, as `Schedule` counts it."""
        trained, scored = self.validation.sizes
        return self.epochs * (trained + scored / 3)

    def plan(self, trial: BaseTrial) -> Classifier:
        return self.recipe.net.plan(trial, self.validation.images, **self.net_arguments)

    def build(self, trial: BaseTrial) -> Classifier:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.seed)
            return self.recipe.net.from_trial(trial, self.validation.images, **self.net_arguments)

    def fit(
        self,
        net: Classifier,
        *images: Images,
        epochs: int,
        deadline: float,
        share_with: int = 1,
        trial: optuna.Trial | None = None,
    ) -> Fit:
        """Train from fresh weights, in an equal share of the time that is left."""
        return fit(
            net,
            *images,
            epochs=epochs,
            trial=trial,
            deadline=None if math.isinf(deadline) else share_of(deadline, share_with),
            device=self.device,
            seed=self.seed,
            mirror=self.mirror,
            metric=self.recipe.protocol.metric,
        )

    def _skip_if_too_large(self, trial: optuna.Trial, plan: Classifier, timely: float) -> None:
        cap = min(self.max_operations, timely)
        load = max(plan.operations / cap, plan.size / self.recipe.max_size)
        # A constraint would free the trial's place in the total, and add generations to a paper's.
        if load and not self.recipe.protocol.fixed_schedule:
            trial.set_constraint("cost", load - 1)
        if load > 1:
            trial.set_user_attr(OVER_CAP, load)
            raise optuna.TrialPruned(f"Skipped: the net is {load:.1f} times the cap.")

    def _score(self, trial: optuna.Trial, deadline: float) -> float:
        start, metric = time.time(), self.recipe.protocol.metric
        fitter = partial(self.fit, epochs=self.epochs, deadline=deadline)
        try:
            scores = self.validation.score(trial, self.build(trial), fitter, metric)
        finally:
            trial.set_user_attr(attrs.SECONDS, round(time.time() - start, 3))
        _note(trial, scores)
        return scores[metric]


def _check_saveable(plan: Classifier) -> None:
    """A model file holds a net's arguments as JSON, which had better be found out now."""
    try:
        if not plan.hparams:
            raise TypeError("it has no hparams")
        signature(type(plan)).bind(**json.loads(json.dumps(dict(plan.hparams))))
    except TypeError as error:
        raise ValueError(
            f"{type(plan).__name__} could not be saved: {error}. Its __init__ must take only "
            "numbers, strings, lists and dicts, and call self.save_hyperparameters()."
        ) from error


def _note(trial: optuna.Trial, facts: Mapping[str, Any]) -> None:
    for name, value in facts.items():
        trial.set_user_attr(name, value)


def _find_twin(
    trial: optuna.Trial, plan: Classifier, earlier: Sequence[FrozenTrial]
) -> FrozenTrial | None:
    """Find a finished trial of this very net: many points of a space decode to one."""
    settings = json.dumps([dict(plan.hparams), plan.batch_size, repr(plan.config)])
    digest = hashlib.sha256(settings.encode()).hexdigest()[:12]
    trial.set_user_attr(NET, digest)
    judged = (t for t in earlier if t.state in (TrialState.COMPLETE, TrialState.PRUNED))
    return next((t for t in judged if t.user_attrs.get(NET) == digest), None)


def _recall(trial: optuna.Trial, twin: FrozenTrial) -> float:
    own = {*trial.user_attrs, attrs.SECONDS, attrs.GIVEN}
    _note(trial, {k: v for k, v in twin.user_attrs.items() if k not in own})
    trial.set_user_attr("same_as", twin.number)
    for step, value in twin.intermediate_values.items():
        trial.report(value, step)
    if twin.state == TrialState.PRUNED:
        raise optuna.TrialPruned(f"The same net as trial {twin.number}, which was pruned.")
    return twin.values[0]
