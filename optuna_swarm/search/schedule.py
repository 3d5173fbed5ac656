"""How much trials and the winner train, and all that a timeout changes about that.

The winner's training matters more than its architecture, so it is served first. The search gets
what the leading net's full training would leave. If that is little it still gets `SEARCH_SHARE`,
unless the winner could then not even train for `SOUND_EPOCHS`. *Work* counts training images, each
epoch's anew, and a scored image as a third of one; times are those of ``time.time()``.
"""

import math
import time
import timeit
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from optuna.trial import FrozenTrial, TrialState

from ..analysis import attrs
from ..data import Dataset
from .options import BudgetOptions
from .recipe import Recipe

SEARCH_SHARE = 0.3
TIMED_TRIALS = 300  # the default total under a timeout, which is then what usually ends the search
USUAL_TIMEOUT = 2000 / 3  # at which a recipe's trial_images leave time for a few dozen trials
TRIAL_EPOCHS = (8, 24)  # the pruner needs three before it can judge
# A timeout gives the winner a long training, and brief trials would choose the nets that start
# fastest, which end worst. So trials are then fewer and longer, where their epochs are ours to set.
TIMED_TRIAL_LENGTH, TIMED_TRIAL_EPOCHS = 2, (8, 60)
FINAL_WORK = 300_000
FINAL_EPOCHS = (8, 60)
TIMED_FINAL_WORK = 1_000_000  # under a timeout the winner takes what fits, up to this
TIMED_FINAL_EPOCHS = (100, 1000)
SOUND_EPOCHS = 15  # a net too slow for these does worse than a smaller one in the same time
CLOSING = (4, 30)  # seconds kept for saving the model and writing the report
BASELINE_IMAGES = (100, 2000)  # the test images that nearest neighbour is scored on
BASELINE_PIXELS_A_SECOND = 5e8  # of timeout; comparing that many takes about 1% of it


class Effort(NamedTuple):
    """A trial's epochs, and the most images that it trains on."""

    epochs: int
    trial_images: int


def total_trials(recipe: Recipe, budget: BudgetOptions, population_size: int | None) -> int:
    usual = TIMED_TRIALS if budget.timeout else recipe.trials
    return budget.trials or recipe.protocol.total_trials(population_size) or usual


def trial_effort(
    recipe: Recipe, budget: BudgetOptions, n_images: int, stored: Mapping[str, Any]
) -> Effort:
    """Small sets get more epochs, and long timeouts more images. A study keeps what it stored."""
    images = recipe.trial_images or n_images
    if budget.timeout and recipe.trial_images:
        length = 1 if budget.epochs or recipe.epochs else TIMED_TRIAL_LENGTH
        scale = budget.timeout / USUAL_TIMEOUT * length
        images = _clip(images * scale, images / 5, images * 5)
    fewest, most = TIMED_TRIAL_EPOCHS if budget.timeout else TRIAL_EPOCHS
    epochs = recipe.epochs or _clip(fewest * images / n_images, fewest, most)
    return Effort(
        budget.epochs or stored.get("epochs", epochs),
        budget.trial_images or stored.get("trial_images", images),
    )


def planned_epochs(recipe: Recipe, budget: BudgetOptions, n_images: int, trial_epochs: int) -> int:
    """The winner's epochs, if time allows."""
    timed = recipe.timed_final_epochs if budget.timeout else None
    if epochs := budget.final_epochs or timed or recipe.final_epochs:
        return epochs
    if recipe.protocol.fixed_schedule:
        return trial_epochs
    if budget.timeout:
        return _clip(TIMED_FINAL_WORK / n_images, *TIMED_FINAL_EPOCHS)
    return _clip(FINAL_WORK / n_images, *FINAL_EPOCHS)


@dataclass(frozen=True)
class Schedule:
    """One run's time, from the search's ``start`` to the run's ``end``. By default it is endless.

    Attributes:
        final_epochs: The winner's, if time allows.
        trial_work, epoch_work: Of a whole trial, and of one epoch of all the final trainings.
        sound_epochs: The fewest that a winner should get; 0 if its epochs are not ours to choose.
        workers: The trials that share the cores which the winner has to itself.
    """

    start: float = 0.0
    end: float = math.inf
    final_epochs: int = 1
    trial_work: float = 1
    epoch_work: float = 0
    sound_epochs: float = 0
    test_images: int = 0
    workers: int = 1
    closing: float = CLOSING[0]

    @classmethod
    def starting_now(
        cls, recipe: Recipe, budget: BudgetOptions, data: Dataset, epochs: int, trial_work: float
    ) -> Self:
        """The schedule of a search whose trials train for ``epochs``."""
        now, count = time.time(), len(data.train) + len(data.validation or ())
        planned = planned_epochs(recipe, budget, count, epochs)
        adapts = budget.timeout and not (budget.final_epochs or recipe.protocol.fixed_schedule)
        return cls(
            start=now,
            end=budget.started + (budget.timeout or math.inf),
            final_epochs=planned,
            trial_work=trial_work,
            # The winner trains once, and k folds add up to k - 1 times more.
            epoch_work=count * (budget.folds or 1) if budget.final else 0,
            sound_epochs=min(SOUND_EPOCHS, planned / 2) if adapts and budget.final else 0,
            test_images=len(data.test or ()),
            workers=budget.workers,
            # A machine that was slow to read the images and open the run is slow to close it.
            closing=_clip((now - budget.started) / 2, *CLOSING),
        )

    def search_ends(self, trials: Sequence[FrozenTrial]) -> float:
        if not self.epoch_work or math.isinf(self.end):
            return self.end
        share = self.start + SEARCH_SHARE * (self.end - self.start)
        if (best := leader(trials)) is None:
            return share
        # A given net may win without leading.
        given = (
            t for t in trials if attrs.GIVEN in t.user_attrs and t.state == TrialState.COMPLETE
        )
        best = max([best, *given], key=lambda trial: self.seconds_for(1, trial))
        last_moment = self.end - self.closing - self.seconds_for(self.test_images, best)
        epoch = self.seconds_for(self.epoch_work, best)
        # With room to spare, so that a slow moment does not hurry the winner.
        ample = last_moment - 1.5 * self.final_epochs * epoch
        return max(ample, min(share, last_moment - self.sound_epochs * epoch / self.workers))

    def max_operations(self, trials: Sequence[FrozenTrial]) -> float:
        """The costliest net that there is time to train well, and never less than the leader.

        Trials compare nets at equal epochs, which favours large ones, but the winner gets a fixed
        time. Larger nets run more operations a second, so the best pace so far is the one to go by.
        """
        complete = (trial for trial in trials if trial.state == TrialState.COMPLETE)
        timed = [trial for trial in complete if trial.user_attrs.get(attrs.SECONDS)]
        if not self.sound_epochs or (best := leader(timed)) is None:
            return math.inf
        work = self.sound_epochs * self.epoch_work / self.workers
        pace = max(t.user_attrs[attrs.OPERATIONS] / self.seconds_for(work, t) for t in timed)
        seconds = (1 - SEARCH_SHARE) * (self.end - self.start)
        return max(pace * seconds, best.user_attrs[attrs.OPERATIONS])

    def baseline_images(self, training_pixels: int) -> int:
        """How many test images there is time to compare with every training image."""
        affordable = (self.end - self.start) * BASELINE_PIXELS_A_SECOND / training_pixels
        return _clip(affordable, *BASELINE_IMAGES)

    def training_ends(self, score_a_few: Callable[[], object], times: float) -> float:
        """Leave time to close, and to score ``times`` as many images as ``score_a_few`` does."""
        if math.isinf(self.end):
            return self.end
        seconds = min(timeit.repeat(score_a_few, timer=time.time, number=1, repeat=2))
        return self.end - self.closing - 1.2 * seconds * times

    def winner_epochs(self, winner: FrozenTrial, end: float, epoch_work: float) -> int:
        """Augmentation grows with the epochs, so do not promise many more than time allows."""
        epoch = self.seconds_for(epoch_work, winner) / self.workers
        if not (self.sound_epochs and epoch):
            return self.final_epochs
        seconds = self.winner_deadline(winner, end, 1) - time.time()
        return _clip(1.2 * seconds / epoch + 0.5, 1, self.final_epochs)

    def winner_deadline(self, winner: FrozenTrial, end: float, share_with: int) -> float:
        """Better late than worthless: the winner always trains for as long as its trial did."""
        least = time.time() + winner.user_attrs.get(attrs.SECONDS, 0)
        return max(share_of(end, share_with), least)

    def seconds_for(self, work: float, trial: FrozenTrial) -> float:
        """How long the net of a finished ``trial`` takes for that much work."""
        return work * trial.user_attrs.get(attrs.SECONDS, 0) / self.trial_work


def leader(trials: Sequence[FrozenTrial]) -> FrozenTrial | None:
    """The complete trial of the highest value; the earliest, if there are several."""
    complete = (trial for trial in trials if trial.state == TrialState.COMPLETE)
    return max(complete, key=lambda trial: trial.values[0], default=None)


def share_of(deadline: float, parts: int) -> float:
    """The deadline for the first of ``parts`` equal trainings."""
    return time.time() + (deadline - time.time()) / parts


def was_hurried(deadline: float) -> bool:
    """Whether the training that has just ended did so because of its deadline."""
    return time.time() > deadline - 1


def _clip(value: float, low: float, high: float) -> int:
    return round(min(max(value, low), high))
