"""What every searched network offers to the search, to `fit` and to a Lightning Trainer."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import torch
from lightning.pytorch import LightningModule
from optuna.trial import BaseTrial
from torch import Tensor

from ..data import Images

Ranges = Mapping[str, tuple[float, float]]
PROTOCOLS = ("heldout", "paper")


class Span(NamedTuple):
    """A parameter's default range, and the widest one that a user may ask for.

    The parameter is a whole number if ``low`` is an ``int``.
    """

    low: float
    high: float
    least: float = 1
    most: float = math.inf


@dataclass(frozen=True)
class Budget:
    """How long training may last: ``epochs``, or until ``time.time()`` reaches ``deadline``."""

    epochs: int
    deadline: float | None = None
    start: float = field(default_factory=time.time)

    def spent(self, epochs_done: float) -> float:
        """Return the share of the budget that is used up; training ends at 1."""
        by_epochs = epochs_done / self.epochs
        if self.deadline is None:
            return by_epochs
        by_clock = (time.time() - self.start) / max(self.deadline - self.start, 1e-9)
        # The clock starts a little behind, so a deadline that is not pressing changes nothing.
        return max(by_epochs, 1.05 * by_clock - 0.05)


class Classifier(LightningModule, ABC):
    """An image classifier whose architecture an Optuna trial chooses.

    ``net(pixels)`` takes (N, H, W, C) values from 0 to 255, of any dtype, and returns
    (N, classes) scores whose softmax is the confidence. ``type(net)(**net.hparams)`` and
    ``load_state_dict`` rebuild a net. Batches for a Trainer are ``(pixels, labels)``.
    """

    SPANS: ClassVar[Mapping[str, Span]] = {}
    """The numeric parameters whose range a user may change."""

    @classmethod
    @abstractmethod
    def from_trial(
        cls,
        trial: BaseTrial,
        images: Images,
        *,
        protocol: str = "heldout",
        ranges: Ranges | None = None,
    ) -> Self:
        """Build the untrained net that ``trial`` suggests for the training ``images``."""

    @classmethod
    def plan(cls, trial: BaseTrial, images: Images, **options: Any) -> Self:
        """Like `from_trial`, but allocate no weights: for `size`, `operations` and `describe`."""
        with torch.device("meta"):
            return cls.from_trial(trial, images, **options)

    @classmethod
    def check_ranges(cls, ranges: Ranges | None) -> dict[str, tuple[Any, Any]]:
        """Return each parameter's (low, high), with ``ranges`` in place of the defaults."""
        bounds = {name: (span.low, span.high) for name, span in cls.SPANS.items()}
        for name, (low, high) in (ranges or {}).items():
            if name not in cls.SPANS:
                raise ValueError(
                    f"{cls.__name__} has no range named {name!r}. "
                    f"Choose from {', '.join(cls.SPANS)}."
                )
            bounds[name] = _checked_bounds(name, low, high, cls.SPANS[name])
        return bounds

    @abstractmethod
    def describe(self) -> str:
        """Return the architecture on one line."""

    @property
    def size(self) -> int:
        """The number of trained parameters."""
        return sum(parameter.numel() for parameter in self.parameters())

    @property
    @abstractmethod
    def operations(self) -> int:
        """The multiply-adds that plain layers spend on one image."""

    @abstractmethod
    def learn(self, pixels: Tensor, labels: Tensor, budget: Budget) -> Iterator[float]:
        """Train from fresh weights, yielding the loss whenever `fit` should validate.

        ``pixels`` (N, H, W, C) uint8 and ``labels`` (N,) are the whole training set, on the
        net's device. `fit` has seeded torch. Yield at least once, and last when training ends.
        """

    def scores(self, pixels: Tensor, *, exact: bool) -> Tensor:
        """Return ``net(pixels)`` by the fastest route; unless ``exact``, in lower precision."""
        return self(pixels)

    def validation_step(self, batch: tuple[Tensor, Tensor], *_: int) -> None:
        self._log_accuracy("val_accuracy", *batch, exact=False)

    def test_step(self, batch: tuple[Tensor, Tensor], *_: int) -> None:
        self._log_accuracy("test_accuracy", *batch, exact=True)

    def _log_accuracy(self, name: str, pixels: Tensor, labels: Tensor, *, exact: bool) -> None:
        hits = self.scores(pixels, exact=exact).argmax(dim=1) == labels
        self.log(name, hits.float().mean(), batch_size=len(labels), sync_dist=True)


def check_protocol(protocol: str) -> None:
    """Raise ValueError unless ``protocol`` is one of `PROTOCOLS`."""
    if protocol not in PROTOCOLS:
        raise ValueError(f"protocol={protocol!r} is unknown. Pass 'heldout' or 'paper'.")


def _checked_bounds(name: str, low: float, high: float, span: Span) -> tuple[float, float]:
    given = f"The range {name}={low:g}:{high:g}"
    if not (span.least <= low <= high <= span.most and math.isfinite(high)):
        raise ValueError(
            f"{given} is not usable. Give LOW:HIGH with "
            f"{span.least:g} <= LOW <= HIGH <= {span.most:g}."
        )
    if not isinstance(span.low, int):
        return low, high
    if low % 1 or high % 1:
        raise ValueError(f"{given} has a fraction. Give whole numbers.")
    return int(low), int(high)
