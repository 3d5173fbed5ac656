"""How much trials and the winner train, and how a timeout is divided between them.

The winner's training matters more than its architecture, so it is served first: the search gets
what the leading net's final training would leave, and never less than `SEARCH_SHARE`.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from optuna.trial import FrozenTrial, TrialState

from ..analysis import attrs
from .job import leader
from .options import Options
from .protocols import Division
from .recipes import RECIPES

SEARCH_SHARE = 0.3
TRIAL_WORK = 20_000  # images that a trial trains on, counting each epoch's anew
TRIAL_WORK_A_SECOND = 30  # the same for each second of timeout, which leaves a few dozen trials
TRIAL_EPOCHS = (4, 12)
FINAL_WORK = 300_000
FINAL_EPOCHS = (8, 60)
TIMED_FINAL_EPOCHS = 100  # under a timeout the winner takes what fits, up to this
SOUND_EPOCHS = 15  # a net too slow for these does worse than a smaller one in the same time
CLOSING = (4, 30)  # seconds kept for saving the model and writing the report


def trial_effort(options: Options, n_images: int, earlier: dict[str, Any]) -> tuple[int, int]:
    """Return a trial's (epochs, most training images). A resumed study keeps its ``earlier``."""
    recipe = RECIPES[options.recipe]
    if options.paper:
        epochs, images = recipe.paper.epochs, n_images
    else:
        work = TRIAL_WORK
        if options.timeout:
            work = _clip(options.timeout * TRIAL_WORK_A_SECOND, work // 5, work * 5)
        images = work // TRIAL_EPOCHS[0]
        epochs = recipe.epochs or _clip(work / min(images, n_images), *TRIAL_EPOCHS)
    return (
        options.epochs or earlier.get("epochs", epochs),
        options.trial_images or earlier.get("trial_images", images),
    )


def clock_sets_epochs(options: Options) -> bool:
    """Whether the winner's epochs are the timeout's to choose."""
    fixed = options.final_epochs or options.paper or RECIPES[options.recipe].final_epochs
    return bool(options.timeout) and not fixed


def final_epochs(options: Options, n_images: int, trial_epochs: int) -> int:
    """The winner's epochs, if time allows."""
    recipe = RECIPES[options.recipe]
    if options.final_epochs:
        return options.final_epochs
    if options.paper:
        return recipe.paper.final_epochs or trial_epochs
    if recipe.final_epochs:
        return recipe.final_epochs
    return TIMED_FINAL_EPOCHS if options.timeout else _clip(FINAL_WORK / n_images, *FINAL_EPOCHS)


@dataclass(frozen=True)
class Clock:
    """The search's ``start`` and the run's ``end``, as ``time.time()``. Work counts images.

    ``sound_work`` is the least that a winner should train on, for each worker's cores.
    """

    start: float = 0.0
    end: float = math.inf
    trial_work: float = 1
    final_work: float = 0
    sound_work: float = 0
    test_images: int = 0
    closing: float = CLOSING[0]

    def seconds_for(self, images: float, trial: FrozenTrial) -> float:
        """How long the net of a finished ``trial`` takes to train on that many images."""
        return images * trial.user_attrs.get(attrs.SECONDS, 0) / self.trial_work

    def search_ends(self, trials: Sequence[FrozenTrial]) -> float:
        if not self.final_work:
            return self.end
        least = self.start + SEARCH_SHARE * (self.end - self.start)
        if (best := leader(trials)) is None:
            return least
        # With room to spare, so that the winner's schedule is not hurried by a slow moment.
        needed = self.seconds_for(1.5 * self.final_work + self.test_images, best)
        return max(least, self.end - self.closing - needed)

    def max_operations(self, trials: Sequence[FrozenTrial]) -> float:
        """The costliest net that there is time to train well, and never less than the leader.

        Trials compare nets at equal epochs, which favours large ones, but the winner gets a fixed
        time. Larger nets run more operations a second, so the best pace so far is the one to go by.
        """
        complete = (trial for trial in trials if trial.state == TrialState.COMPLETE)
        timed = [trial for trial in complete if trial.user_attrs.get(attrs.SECONDS)]
        if not self.sound_work or (best := leader(timed)) is None:
            return math.inf
        pace = max(
            trial.user_attrs[attrs.OPERATIONS] / self.seconds_for(self.sound_work, trial)
            for trial in timed
        )
        seconds = (1 - SEARCH_SHARE) * (self.end - self.start)
        return max(pace * seconds, best.user_attrs[attrs.OPERATIONS])


def start_clock(options: Options, images: Division, epochs: int, trial_work: int) -> Clock:
    """Start the clock for a search whose trials train for ``epochs``."""
    count, now = len(images.train), time.time()
    # The winner trains once, and k folds add up to k - 1 times more.
    an_epoch = count * (options.folds or 1) if options.final else 0
    return Clock(
        start=now,
        end=options.started + (options.timeout or math.inf),
        trial_work=trial_work,
        final_work=final_epochs(options, count, epochs) * an_epoch,
        sound_work=SOUND_EPOCHS * an_epoch / options.workers if clock_sets_epochs(options) else 0,
        test_images=len(images.test or ()),
        # A machine that was slow to open the run, or had many images to read, is slow to close it.
        closing=_clip((now - options.started) / 2, *CLOSING),
    )


def share_of(deadline: float, parts: int) -> float | None:
    """The deadline for the first of ``parts`` equal trainings, as `fit` takes it."""
    return None if math.isinf(deadline) else time.time() + (deadline - time.time()) / parts


def _clip(value: float, low: int, high: int) -> int:
    return min(max(round(value), low), high)
