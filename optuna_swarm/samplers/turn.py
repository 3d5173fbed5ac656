"""One trial's turn: from the cached study to a request, and from the proposal to parameters."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ..space import Array
from ..swarm import Proposal, Request, Strategy
from . import encoding, record
from .blas import one_thread
from .cache import Distributions, StudyCache
from .knowledge import Knowledge


class Turn:
    """Proposes for trial ``number``, in the study's space with some ``ranges`` put in its place."""

    def __init__(self, cache: StudyCache, number: int, ranges: Distributions) -> None:
        self._cache, self._number, parameters = cache, number, cache.parameters
        self.distributions = {n: ranges.get(n, d) for n, d in parameters.distributions().items()}
        self._space = cache.space(self.distributions)
        self._earlier = record.load(cache.trials[number])
        (self._pinned,), (self._planned,), _ = cache.points(self.distributions, np.array([number]))
        self._hold(parameters.enqueued(cache.trials[number]))
        self._look()

    def hold_at_latest(self, names: Iterable[str]) -> None:
        """Take it that some parameters keep the values that they had last."""
        self._hold({name: self._cache.parameters.latest_value(name) for name in names})

    def hold_plan(self, but: str) -> None:
        """Keep what has been planned for this trial already, except for one parameter."""
        self._planned[list(self.distributions).index(but)] = np.nan
        self._pin(self._planned)

    def propose(
        self, strategy: Strategy, knowledge: Knowledge, rng: np.random.Generator
    ) -> Proposal:
        hints = knowledge.hints(self._cache, self.distributions)
        if hints.prior is not None and self._is_untried(hints.prior):
            self._pin(hints.prior)
        with one_thread():
            request = Request(
                self._number,
                self._observations,
                self._pinned.clip(-1, 2),  # An enqueued value can be anything, infinity included.
                self._memory(strategy),
                self._cache.notes(),
                hints,
                rng,
            )
            return strategy.propose(request)

    def record(self, strategy: Strategy, proposal: Proposal) -> dict[str, Any]:
        """Return the record to store. One that replaces another keeps that one's notes."""
        if self._earlier and self._earlier.names == list(self.distributions):
            proposal = replace(proposal, notes=self._earlier.notes | proposal.notes)
        return record.dump(self._number, strategy, self.distributions, self._space, proposal)

    def may_clash(self, proposal: Proposal) -> bool:
        """Say whether another worker could have chosen the same point meanwhile."""
        return (
            proposal.unvisited and self._space.discrete and bool(self._observations.running.any())
        )

    def clashes(self, proposal: Proposal, fresh: StudyCache) -> bool:
        """Say whether one has, going by a ``fresh`` reading, on which further proposals build."""
        if fresh.parameters.names != list(self.distributions):
            return False
        self._cache = fresh
        self._look()
        return not list(
            self._observations.visited.unvisited(self._space.snap(proposal.position[None]))
        )

    def params(self, proposal: Proposal) -> dict[str, Any]:
        values = self._space.round(self._space.to_values(proposal.position.clip(0, 1))).tolist()
        return {
            name: encoding.to_param(distribution, value)
            for (name, distribution), value in zip(self.distributions.items(), values, strict=True)
        }

    def _look(self) -> None:
        rows = self._cache.in_view(self.distributions, without=self._number)
        self._observations = self._cache.observations(self.distributions, rows)

    def _is_untried(self, point: Array) -> bool:
        """Say whether it is certain that no trial has had ``point``, wherever this one is free."""
        all_in_view = len(self._observations.numbers) == len(self._cache.trials) - 1
        free = np.where(np.isnan(self._pinned), point, np.nan)
        return all_in_view and not self._observations.includes(free)

    def _hold(self, values: dict[str, float]) -> None:
        if values:
            self._pin(encoding.to_point(self._space, self.distributions, values))

    def _pin(self, point: Array) -> None:
        self._pinned = np.where(np.isnan(self._pinned), point, self._pinned)

    def _memory(self, strategy: Strategy) -> Array:
        """Return what the member remembered after its last move."""
        rule, last = strategy.rule, self._number - strategy.size
        widths = rule.widths(self._space)
        if last >= 0 and widths.any() and (stored := record.load(self._cache.trials[last])):
            return stored.memory_for(rule, list(self.distributions), widths)
        return np.full(widths.sum(), rule.initial_memory)
