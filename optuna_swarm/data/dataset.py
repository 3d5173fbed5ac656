"""The prepared training, validation and test images of one data set."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from .errors import DataError
from .images import Images
from .preprocessing import ImageStyle, Preprocessing


@dataclass(frozen=True)
class Dataset:
    """Prepared images, all numbered by the same classes.

    Attributes:
        train: The images to train on.
        test: The test images, or None if there are none.
        preprocessing: What was done to every image.
        held_out: The test images were not given, but set aside by ``test_share``.
        validation: The source's own validation part, where there are test images too.
        n_test_copies: How many images `without_test_copies` has removed.
    """

    train: Images
    test: Images | None
    preprocessing: Preprocessing
    held_out: bool = False
    validation: Images | None = None
    n_test_copies: int = 0
    # Set where `read` was given no style, so that a recipe can still choose one. It is no
    # argument, so `dataclasses.replace` drops it and a user's changes are never undone.
    _reread: Callable[[ImageStyle | Preprocessing], Dataset] | None = field(
        default=None, init=False, repr=False, compare=False
    )

    @property
    def train_and_validation(self) -> Images:
        """Every image that a final model may train on."""
        if self.validation is None:
            return self.train
        return Images.concatenate([self.train, self.validation])

    def without_test_copies(self) -> Self:
        """Drop the training and validation images whose pixels equal a test image's.

        A validation image that repeats a training image joins the training images, where it
        cannot flatter a score.
        """
        if self.test is None:
            return self
        everything = self.train_and_validation
        copied = everything.found_in(self.test)
        trained = everything.found_in(self.train) if self.validation else ~copied
        train, validation = (everything.take(side & ~copied) for side in (trained, ~trained))
        before, after = (
            np.bincount(part.labels, minlength=len(train.classes)) for part in (self.train, train)
        )
        if (lost := after < before.clip(max=2)).any():
            at = lost.argmax()
            raise DataError(
                f"{before[at] - after[at]} of the {before[at]} training images of class "
                f"{train.classes[at]!r} are test images too, which leaves too few to train on. "
                "Give test images that the training images lack, or give none."
            )
        count = self.n_test_copies + int(copied.sum())
        return replace(self, train=train, validation=validation or None, n_test_copies=count)
