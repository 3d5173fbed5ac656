"""Optuna's sampler protocol, on top of a strategy."""

import threading
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState

from ..swarm import Guided, Plain, Published, Strategy
from ..swarm.rules import Rule
from . import arguments, encoding, optuna_private, record
from .cache import Distributions, StudyCache
from .knowledge import Knowledge
from .turn import Turn

POPULATION_SIZE = 6
ATTEMPTS = 4  # At a point of one's own, when other workers keep taking it first.


class SwarmSampler(BaseSampler):
    """What all swarm samplers share. A subclass names its rules.

    The study is the only memory: a proposal depends on the seed, the trial's number and the stored
    trials. So a sampler can resume or join any study, and any number of workers form one swarm.

    Args:
        seed: Makes a single worker's run repeatable. Workers may share one.
        population_size: The number of members, 3 or more. Trial n moves member n mod this.
        surrogate: Let a Gaussian process pick among a member's moves, which saves most of the
            trials. False runs the swarm alone.
        n_trials: How many trials the study will have in all, if known. It only paces schedules.
        n_startup_trials: Ignore the results until so many trials are complete or pruned. By default
            only the first generation does.
        constraints_func: Returns a finished trial's constraints, of which at most zero is feasible.
        cost: "duration", or the name of a numeric user attr. Cheap trials then come first, and
            costly ones once they are worth it.
        prior: Values that you trust, for any of the parameters. The first trial takes them, and the
            search leans on them until the results say otherwise.
        source_studies: Earlier, related studies to learn from. Their trials are read once, here.
    """

    rule: ClassVar[Rule]
    paper_rule: ClassVar[Rule]
    paper_budget: ClassVar[tuple[int, int]]  # Members and generations.

    _cache: StudyCache | None
    _offer: _Offer | None  # The last space offered, while the cache is still as it was then.

    def __init__(
        self,
        *,
        seed: int | None = None,
        population_size: int = POPULATION_SIZE,
        surrogate: bool = True,
        n_trials: int | None = None,
        n_startup_trials: int | None = None,
        constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None,
        cost: str | None = None,
        prior: Mapping[str, Any] | None = None,
        source_studies: Sequence[Study] | None = None,
    ) -> None:
        given = {name: value for name, value in locals().items() if name not in ("self", "seed")}
        arguments.check(**given)
        entropy = np.random.SeedSequence().entropy if seed is None else seed
        self._seed = arguments.whole("seed", entropy, least=0)
        self._constraints_func, self._cost = constraints_func, cost
        self._knowledge = Knowledge(prior or {}, source_studies or ())
        # For `compare`, which shows the arguments and refuses to resume under others.
        given["source_studies"] = [study.study_name for study in source_studies or ()] or None
        defaults = SwarmSampler.__init__.__kwdefaults__ or {}
        self._settings = {name: value for name, value in given.items() if value != defaults[name]}
        strategy = Guided if surrogate else Plain
        self._strategy: Strategy = strategy(
            self.rule, int(population_size), n_trials, n_startup_trials
        )
        self._forget()

    @classmethod
    def from_paper(
        cls,
        *,
        seed: int | None = None,
        population_size: int | None = None,
        n_trials: int | None = None,
    ) -> Self:
        """Return the method as published: its constants, whole generations, and no surrogate.

        ``population_size`` defaults to the paper's. Schedules run over ``n_trials``, or else the
        paper's number of generations, and then hold. As in the paper, points may repeat.
        """
        members, generations = cls.paper_budget
        size = members if population_size is None else population_size
        sampler = cls(seed=seed, population_size=size, surrogate=False, n_trials=n_trials)
        sampler._strategy = Published(cls.paper_rule, int(size), n_trials or size * generations)
        sampler._settings = {"from_paper": True, "population_size": size, "n_trials": n_trials}
        return sampler

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        # Enqueued and retried trials may never reach the sampling methods.
        if trial.params or "fixed_params" in trial.system_attrs:
            self._store(study, trial, record.header(trial.number, self._strategy))

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> Distributions:
        with self._lock:
            cache = self._read(study)
            searched = cache.parameters.distributions()
            # These go to `sample_independent`, which is told the range that this trial gives them.
            deferred = {name for name, d in searched.items() if d is encoding.RELATIVE}
            deferred |= self._knowledge.misfits(cache)
            self._offer = _Offer({name: d for name, d in searched.items() if name not in deferred})
            return self._offer

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: Distributions
    ) -> dict[str, Any]:
        with self._lock:
            cache = (
                self._cache if self._cache and search_space is self._offer else self._read(study)
            )
            self._knowledge.check_names(cache)
            arguments.check_cost(self._cost, cache.trials)
            turn = Turn(cache, trial.number, search_space)
            if isinstance(search_space, _Offer):
                turn.hold_at_latest(search_space.names - search_space.keys())
            params = self._propose(study, trial, turn)
        return {
            name: params[name] if name in params else self._first_value(trial, name, distribution)
            for name, distribution in search_space.items()
        }

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        """Place a parameter that is new to the study, or whose range has changed."""
        with self._lock:
            cache = self._cache
            if not (cache and cache.has_seen(study, trial)) or cache.parameters.knows(param_name):
                cache = self._read(study)
            if not cache.parameters.knows(param_name):
                return self._first_value(trial, param_name, param_distribution)
            if param_name in self._knowledge.misfits(cache):
                self._knowledge.check_range(param_name, param_distribution)
            stored = record.load(cache.trials[trial.number])
            if stored and param_name in stored.relative:
                position = stored.plan[stored.names.index(param_name)]
                # The very end of one range would leave nothing for the ranges that follow from it.
                return encoding.param_at(param_distribution, position.clip(1e-6, 1 - 1e-6))
            turn = Turn(cache, trial.number, {param_name: param_distribution})
            turn.hold_plan(but=param_name)
            return self._propose(study, trial, turn)[param_name]

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        if self._constraints_func and state in (TrialState.COMPLETE, TrialState.PRUNED):
            constraints = None
            try:
                constraints = arguments.constraints(self._constraints_func(trial))
            finally:
                optuna_private.write_constraints(study, trial, constraints)

    def reseed_rng(self) -> None:
        """Do nothing: each trial has a random stream of its own already."""

    def _read(self, study: Study) -> StudyCache:
        self._offer = None
        self._cache = StudyCache.read(study, self._cache, self._cost)
        return self._cache

    def _propose(self, study: Study, trial: FrozenTrial, turn: Turn) -> dict[str, Any]:
        """Move the trial's member, store the record, and return the parameters."""
        self._offer = None
        if not turn.distributions:
            self._store(study, trial, record.header(trial.number, self._strategy))
            return {}
        rng = np.random.default_rng([self._seed, trial.number])
        for _ in range(ATTEMPTS):
            proposal = turn.propose(self._strategy, self._knowledge, rng)
            self._store(study, trial, turn.record(self._strategy, proposal))
            # Storages cannot compare and set, so look whether another worker took the same point.
            if not (turn.may_clash(proposal) and turn.clashes(proposal, self._read(study))):
                break
        return turn.params(proposal)

    def _store(self, study: Study, trial: FrozenTrial, stored: dict[str, Any]) -> None:
        labels = record.labels(trial, self._strategy.size)
        optuna_private.write_attrs(study, trial, {record.KEY: stored}, labels)

    def _first_value(self, trial: FrozenTrial, name: str, distribution: BaseDistribution) -> Any:
        """Place a parameter that no trial has asked for yet."""
        space = encoding.to_space([distribution])
        rng = np.random.default_rng([self._seed, trial.number, zlib.crc32(name.encode())])
        for known in self._knowledge.first_values(name, distribution):
            return known
        position = self._strategy.start(trial.number, space, 1, rng)[0, 0]
        return encoding.param_at(distribution, position)

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._cache = self._offer = None

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("_lock", "_cache", "_offer")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget()


class _Offer(dict[str, BaseDistribution]):
    """A search space that remembers its names, since `PartialFixedSampler` deletes some."""

    def __init__(self, distributions: Distributions) -> None:
        super().__init__(distributions)
        self.names = frozenset(distributions)
