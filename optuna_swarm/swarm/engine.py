"""One proposal: a pure function of the trial's number, the evidence and a random stream."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice

import numpy as np

from .evidence import Evidence
from .flight import Flight
from .models import Fitted, Models
from .ranking import rank
from .rule import Rule, View
from .space import Array, Space
from .surrogate import Surrogate

MOVES = 48  # How many possible moves a member draws at a time.
START_SPREAD = 0.7  # The middle share of each range, in which the first generation starts.
EXPLOITING, EXPLORING, STALLED = 0.4, 2.1, 7.0  # Optimism, in standard deviations.
HALF_WAY = 5  # With no budget known, schedules are half done after this many generations.
ROOM = 16  # Places down the list of moves that each unseen worker is given.
CONCURRENT = 64  # A trial that far back with no point has died, rather than being under way.


@dataclass(frozen=True)
class Proposal:
    """Where a member goes, and what it then remembers.

    ``fitted`` holds the surrogate's settings if they were refitted. ``untried`` says that the
    position is known to be new.
    """

    position: Array
    memory: Array
    fitted: Fitted | None = None
    untried: bool = False


@dataclass(frozen=True)
class Swarm:
    """Trial n moves member n mod ``size`` from its latest position, and waits for no other.

    A ``published`` swarm applies the bare rule, with leaders from earlier generations only.
    """

    rule: Rule
    size: int
    n_trials: int | None
    surrogate: bool
    published: bool = False

    def start(self, number: int, space: Space, count: int, rng: np.random.Generator) -> Array:
        """Return ``count`` points for a member with nothing to go by. Trial 0 takes the centre."""
        draws = rng.random((count, len(space)))
        if self.published or number >= self.size:
            return draws
        spread = START_SPREAD if number else 0
        return np.where(space.categorical, draws, 0.5 + spread * (draws - 0.5))

    def propose(
        self,
        number: int,
        evidence: Evidence,
        memory: Array,
        fitted: Fitted | None,
        pinned: Array,
        rng: np.random.Generator,
    ) -> Proposal:
        """Move a member that has ``memory``. ``pinned`` holds fixed coordinates, NaN elsewhere."""
        space, count = evidence.space, 1 if self.published else MOVES
        flight = Flight(self.rule, space, pinned, rng)
        memories, refitted = np.tile(memory, (count, 1)), None
        view = self._view(number, evidence, memories, rng)
        if self.published:
            points, memories = (
                self.rule.move(view, space, rng)
                if view
                else (self.start(number, space, count, rng), memories)
            )
            return Proposal(flight.pin(points.clip(0, 1))[0], memories[0])

        if view is None:
            points = flight.pin(space.snap(self.start(number, space, count, rng)))
        elif not self.surrogate:
            points, memories = flight.move(view)
            points = flight.kick(points)
        if self.surrogate and number >= self.size:
            # Even with no leader, the models can steer away from failures and violations.
            focus = evidence.conditions.mask(view.leaders if view else points)[0]
            models = Models(evidence, focus, fitted, rng)
            judge = Surrogate(evidence, models, _daring(number, evidence), rng)
            moves = flight.fly(view, judge) if view else (points, memories, judge(points))
            points, memories = flight.polish(*moves, judge, count)
            refitted = models.refitted
        if (index := _pick_untried(number, points, evidence, rng)) is not None:
            return Proposal(points[index], memories[index], refitted, untried=True)
        gap = evidence.tried.find_gap(space, points[0], flight.free)
        return Proposal(points[0] if gap is None else gap, memories[0], refitted, gap is not None)

    def _view(
        self, number: int, evidence: Evidence, memories: Array, rng: np.random.Generator
    ) -> View | None:
        """Return the swarm as the member sees it, a row for each memory; None with no leader."""
        generation, member = divmod(number, self.size)
        now = number - member if self.published else number
        eligible = evidence.complete & evidence.placed
        if self.published:
            eligible[now:] = False
        if not generation or not eligible.any():
            return None
        places = np.full(len(eligible) + -len(eligible) % self.size, np.inf)
        places[: len(eligible)] = rank(evidence.losses, evidence.violation, eligible, rng)

        # Trial numbers. The leader stands in for any that is missing.
        members = np.arange(self.size)
        top = np.argpartition(places, (0, 1, 2))[:3]
        top = np.where(np.isfinite(places[top]), top, top[0])
        bests = places.reshape(-1, self.size).argmin(axis=0) * self.size + members
        bests = np.where(np.isfinite(places[bests]), bests, top[0])
        latest = now - self.size + (members - now) % self.size
        latest = np.where(evidence.placed[latest], latest, bests)

        spare = rng.random(len(evidence.space))
        positions = evidence.positions(np.concatenate([latest, bests, top]), spare)
        peers, own_bests = positions[:-3].reshape(2, self.size, -1)
        movers = np.full(len(memories), member)
        losses = np.floor(places)
        horizon = max(self.n_trials / self.size, 1) if self.n_trials else generation - 1 + HALF_WAY
        return View(
            position=peers[movers],
            memory=memories,
            loss=losses[latest[movers]],
            own_best=own_bests[movers],
            own_best_loss=losses[bests[movers]],
            leaders=positions[-3:],
            leader_loss=0.0,
            peers=peers,
            peer_losses=losses[latest],
            mean_best=own_bests.sum(axis=0) / self.size,
            progress=min((generation - 1) / horizon, 1.0),
            tick=1 / horizon,
        )


def _daring(number: int, evidence: Evidence) -> float:
    """Return a trial's optimism. Trials take turns to exploit and to explore.

    Each branch of a conditional space is a landscape of its own. There the explorers dare more
    with each trial that the best has stalled, until they give other branches another look.
    """
    if number % 2 == 0:
        return EXPLOITING
    if not evidence.conditions or evidence.losses.shape[1] > 1 or not evidence.complete.any():
        return EXPLORING
    losses = evidence.losses[evidence.complete, 0]
    gaps = np.minimum.accumulate(losses) - losses.min()
    stalled_for = (gaps <= 0.1 * (np.median(losses) - losses.min())).sum()
    return np.interp(stalled_for, [3, 13], [EXPLORING, STALLED])


def _pick_untried(
    number: int, points: Array, evidence: Evidence, rng: np.random.Generator
) -> int | None:
    """Return the index of the first untried point, if there is one.

    Workers that are choosing at this very moment cannot be seen yet, and would likely pick the
    same point. The more there are, the further down the list this one goes.
    """
    unseen = (evidence.running & ~evidence.placed)[max(number - CONCURRENT, 0) : number].sum()
    indices = np.arange(len(points))
    if unseen:
        active = np.nan_to_num(evidence.conditions.mask(points), nan=-1)
        indices = np.sort(np.unique(active, axis=0, return_index=True)[1])
    wanted = rng.integers(2, 2 + ROOM * unseen) if unseen else 1
    found = list(islice(evidence.tried.untried(points[indices]), wanted))
    return indices[found[(wanted - 1) % len(found)]] if found else None
