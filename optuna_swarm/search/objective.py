"""One trial: plan a net, skip or recall it if possible, otherwise train and score it."""

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import optuna
import torch
from optuna.trial import BaseTrial, FrozenTrial, TrialState

from ..analysis import attrs
from ..analysis.runs import quiet_optuna
from ..data import Images
from ..nets import Classifier, Fit, LayerwiseSignCNN, fit
from ..nets.base import Ranges
from ..nets.modular import accuracies, suggest_split
from .budget import Clock, share_of
from .job import leader
from .options import Options
from .protocols import Division, Pair, validation_pairs
from .recipes import RECIPES, Recipe

NET = "net"  # user attr: a digest that two trials share if they would train the same net
TRIAL_ERRORS = (FloatingPointError, MemoryError, torch.OutOfMemoryError)


@dataclass(frozen=True)
class Objective:
    """The function that a study maximises. It holds no test images unless a paper used them.

    ``images`` is what a net is built for, and ``pairs`` what it is trained and scored on.
    """

    recipe: Recipe
    protocol: str
    images: Images
    pairs: Sequence[Pair]
    epochs: int
    ranges: Ranges | None
    max_operations: float
    device: str
    seed: int
    clock: Clock = field(default_factory=Clock)

    def __call__(self, trial: optuna.Trial) -> float:
        plan = self.plan(trial)
        trial.set_user_attr(attrs.ARCHITECTURE, plan.describe())
        trial.set_user_attr(attrs.SIZE, plan.size)
        trial.set_user_attr(attrs.OPERATIONS, plan.operations)
        earlier = trial.study.get_trials(deepcopy=False)
        self._skip_if_too_large(trial, plan, self.clock.max_operations(earlier))
        if twin := self._twin(trial, plan, earlier):
            return _recall(trial, twin)
        deadline = self.clock.search_ends(earlier)
        value = self._value(trial, plan, self._train(trial, deadline))
        if time.time() > deadline - 1:
            # A net that the clock hurried may lose through no fault of its own: that is no result.
            trial.set_user_attr(NET, None)
            if (best := leader(earlier)) and value < best.values[0]:
                raise optuna.TrialPruned("The search ran out of time.")
        return value

    @property
    def work(self) -> int:
        """The images that a whole trial trains on, counting each epoch's anew."""
        return self.epochs * (sum(len(train) for train, _ in self.pairs) or len(self.images))

    def plan(self, trial: BaseTrial) -> Classifier:
        return self.recipe.net.plan(trial, self.images, **self._net_options())

    def build(self, trial: BaseTrial) -> Classifier:
        with torch.random.fork_rng(devices=[]):  # `fit` draws the weights that count
            return self.recipe.net.from_trial(trial, self.images, **self._net_options())

    def _net_options(self) -> dict[str, Any]:
        options: dict[str, Any] = {"protocol": self.protocol, "ranges": self.ranges}
        return options | {"seed": self.seed} if self.recipe.modular else options

    def _skip_if_too_large(self, trial: optuna.Trial, plan: Classifier, timely: float) -> None:
        cap = min(self.max_operations, timely)
        if load := max(plan.operations / cap, plan.size / self.recipe.max_size):
            trial.set_constraint("cost", load - 1)
            if load > 1:
                raise optuna.TrialPruned(f"Skipped: the net is {load:.1f} times the cap.")

    def _twin(
        self, trial: optuna.Trial, plan: Classifier, earlier: Sequence[FrozenTrial]
    ) -> FrozenTrial | None:
        """Find a finished trial of this very net: many points of a space decode to one."""
        digest = hashlib.sha256(json.dumps(dict(plan.hparams)).encode()).hexdigest()[:12]
        trial.set_user_attr(NET, digest)
        judged = (t for t in earlier if t.state in (TrialState.COMPLETE, TrialState.PRUNED))
        return next((t for t in judged if t.user_attrs.get(NET) == digest), None)

    def _train(self, trial: optuna.Trial, deadline: float) -> float:
        start = time.perf_counter()
        try:
            accuracy, curves = self._score(trial, self.build(trial), deadline)
        except RuntimeError as error:
            if "can't allocate memory" in str(error):  # PyTorch has no class for this on a CPU
                raise MemoryError(str(error)) from error
            raise
        finally:
            trial.set_user_attr(attrs.SECONDS, round(time.perf_counter() - start, 3))
        trial.set_user_attr(attrs.ACCURACY, accuracy)
        trial.set_user_attr(attrs.CURVES, curves)
        return accuracy

    def _score(self, trial: optuna.Trial, net: Classifier, deadline: float) -> tuple[float, Any]:
        """The pruner hears of each epoch where there is one pair, and else of each pair."""
        if len(self.pairs) == 1:
            outcome = self._fit(net, *self.pairs[0], trial=trial, deadline=share_of(deadline, 1))
            return outcome.accuracy, outcome.curves
        scores, sizes = [], [len(scored) for _, scored in self.pairs]
        for step, pair in enumerate(self.pairs, start=1):
            outcome = self._fit(net, *pair, deadline=share_of(deadline, len(sizes) - step + 1))
            scores.append(outcome.accuracy)
            trial.report(fmean(scores, sizes[:step]), step)
            if step < len(sizes) and trial.should_prune():
                raise optuna.TrialPruned(f"Pruned after fold {step}.")
        return fmean(scores, sizes), outcome.curves

    def _fit(self, net: Classifier, *images: Images, **settings: Any) -> Fit:
        return fit(net, *images, epochs=self.epochs, device=self.device, seed=self.seed, **settings)

    def _value(self, trial: optuna.Trial, plan: Classifier, accuracy: float) -> float:
        """Accuracy first. Ties go to the smaller net, by a margin that is far below one image."""
        images = sum(len(scored) for _, scored in self.pairs)
        if isinstance(plan, LayerwiseSignCNN):
            trial.set_user_attr(attrs.AIC, plan.aic)
            return plan.objective(accuracy, images)
        if self.protocol == "paper":
            return accuracy
        return accuracy - 1e-4 / images * plan.operations / (plan.operations + 1e8)


class OwnerOnlyObjective(Objective):
    """The modular paper's: each trial divides the images anew, and is scored owner-only."""

    def divide(self, trial: BaseTrial) -> Pair:
        return suggest_split(trial, self.images, ranges=self.ranges, seed=self.seed)

    def _twin(self, *_: Any) -> None:
        return None

    def _score(self, trial: optuna.Trial, net: Any, deadline: float) -> tuple[float, Any]:
        train, test = self.divide(trial)
        outcome = self._fit(net, train, deadline=share_of(deadline, 1))
        scores = accuracies(net, test, self.device)
        trial.set_user_attr("all_modules_accuracy", scores.all_modules)
        return scores.owner_only, outcome.curves


def make_objective(options: Options, images: Division, epochs: int, limit: int) -> Objective:
    """Return the objective whose trials train for ``epochs`` on at most ``limit`` images."""
    recipe = RECIPES[options.recipe]
    pairs = validation_pairs(options, images, limit)
    objective = (Objective if pairs else OwnerOnlyObjective)(
        recipe,
        options.protocol,
        pairs[0][0] if pairs else images.train,
        pairs,
        epochs,
        options.ranges,
        options.max_operations or recipe.max_operations,
        options.device,
        options.seed,
    )
    # A rehearsal, so that a range which does not suit the protocol is refused before any trial.
    with quiet_optuna():
        objective.plan(optuna.create_study(sampler=optuna.samplers.RandomSampler(0)).ask())
    return objective


def _recall(trial: optuna.Trial, twin: FrozenTrial) -> float:
    trial.set_user_attr("same_as", twin.number)
    for name in {attrs.ACCURACY, attrs.CURVES, attrs.AIC} & twin.user_attrs.keys():
        trial.set_user_attr(name, twin.user_attrs[name])
    for step, value in twin.intermediate_values.items():
        trial.report(value, step)
    if twin.state == TrialState.PRUNED:
        raise optuna.TrialPruned(f"The same net as trial {twin.number}, which was pruned.")
    return twin.values[0]
