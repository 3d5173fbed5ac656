"""Infer which parameters switch which others on, from the trials that asked for them."""

from dataclasses import dataclass

import numpy as np

from .cube import Array, Space

FEW_LEVELS = 32  # A parent with more values than this could explain one absence by chance...
WITNESSES = 4  # ...so it must explain this many.
LONG_RUN = 10  # So many absences in a row suggest that the objective itself has changed.


@dataclass(frozen=True)
class Switch:
    """Values of one parent at which a parameter was never asked for."""

    parent: int
    below: float
    above: float
    among: Array

    def off(self, points: Array) -> Array:
        """Say where it is off: at those values, and wherever the parent is absent (NaN)."""
        x = points[:, self.parent]
        return ~((x > self.below) & (x < self.above)) | (x[:, None] == self.among).any(axis=1)


class Conditions:
    """The switches that explain ``asked``: (trials, dimensions), NaN where not asked for.

    Attributes:
        gains: The rows at which the objective itself seems to have gained a parameter.
    """

    def __init__(self, space: Space, asked: Array) -> None:
        self._rules: list[tuple[list[int], list[Switch] | None]] = []
        self.gains: list[int] = []
        present = ~np.isnan(asked)
        if present.all():
            return
        counts = present.sum(axis=0)
        together: dict[bytes, list[int]] = {}
        # A parent is present more often than its children, so this order puts it first.
        for column in np.argsort(-counts, kind="stable"):
            if 0 < counts[column] < len(asked):
                together.setdefault(present[:, column].tobytes(), []).append(column)
        for children in together.values():
            self._rules.append((children, _explain(space, asked, children)))
            if first := _gained_at(space, asked, children):
                self.gains.append(first)

    def mask(self, points: Array) -> Array:
        """Return ``points`` with NaN for the coordinates that the objective would not ask for."""
        if self._rules:
            points = points.copy()
        for children, switches in self._rules:
            if switches is None:
                points[:, children] = np.nan
            for switch in switches or ():
                points[np.flatnonzero(switch.off(points))[:, None], children] = np.nan
        return points


def _explain(space: Space, asked: Array, children: list[int]) -> list[Switch] | None:
    """Return the switches that account for the children's absences; None if they are retired."""
    present = ~np.isnan(asked[:, children[0]])
    (first, last), absent = np.flatnonzero(present)[[0, -1]], np.flatnonzero(~present)
    switches, unexplained = _cover(space, asked, present, absent, children)
    # Trials before the first use say nothing if the objective has gained the parameter since.
    if (unexplained < first).any() or (first >= LONG_RUN and absent[-1] < first):
        switches, unexplained = _cover(space, asked, present, absent[absent > first], children)
    return None if (unexplained > last).sum() >= LONG_RUN else switches


def _gained_at(space: Space, asked: Array, children: list[int]) -> int | None:
    """Return the children's first row, if all later rows have them and no choice explains that."""
    present = ~np.isnan(asked[:, children[0]])
    first = int(present.argmax())
    if not present[first:].all():
        return None
    switches, unexplained = _cover(space, asked, present, np.arange(first), children)
    chosen = len(switches) == 1 and space.levels[switches[0].parent] <= FEW_LEVELS
    return None if chosen and not len(unexplained) else first


def _cover(
    space: Space, asked: Array, present: Array, absent: Array, children: list[int]
) -> tuple[list[Switch], Array]:
    """Greedily pick switches that are off in the ``absent`` rows. Return them and the rest."""
    on = asked[present]
    parents = np.isnan(on).sum(axis=0) == 0
    parents[children] = False
    few = space.levels <= FEW_LEVELS
    switches = []
    for pool, needed in ((parents & few, 1), (parents & ~few, WITNESSES)):
        while len(absent) >= needed and pool.any():
            off = asked[absent]
            options = [
                _switch(space, p, on[:, p], off[:, p]) for p in np.flatnonzero(pool).tolist()
            ]
            covered = np.array([option.off(off) for option in options])
            best = covered.sum(axis=1).argmax()
            if covered[best].sum() < needed:
                break
            switches.append(options[best])
            absent = absent[~covered[best]]
    return switches, absent


def _switch(space: Space, parent: int, on: Array, off: Array) -> Switch:
    if space.categorical[parent]:
        return Switch(parent, -np.inf, np.inf, np.array(list(set(off[off >= 0]) - set(on))))
    below = off[off < on.min()].max(initial=-np.inf)
    above = off[off > on.max()].min(initial=np.inf)
    return Switch(parent, below, above, np.empty(0))
