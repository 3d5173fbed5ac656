"""The modular net as a LightningModule of plain layers."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from statistics import fmean
from typing import ClassVar, Self

import torch
from optuna.trial import BaseTrial
from torch import Tensor, nn

from ...data import Images
from ..base import Budget, Classifier, Ranges, Span, check_protocol
from .descent import Descent, Inputs
from .granules import Granule, suggest_granules
from .regions import EdgeRegions, PixelRegions
from .rules import RULES

INTEGRATIONS: dict[str, Callable[..., Tensor]] = {
    "average": torch.mean,
    "winner-takes-all": torch.amax,
}
_SHARPNESS = 12.0  # turns outputs that aim at 0 and 1 into scores for a softmax
_REPORTS = 5  # validating after every one of a thousand short epochs would cost more than they do
_TURNS = 10  # looks at the clock between two reports


class ModularNet(Classifier):
    """Modules of three region nets each, for cropped and aligned images of faces, ears or irises.

    An epoch is one full-batch step of each region net's rule. Training runs on the CPU.

    Args:
        shape: The images' (height, width, channels).
        granules: The modules, in the order of the persons that they own.
        protocol: With "heldout", the nets see pooled edges, start from a fitted output layer and
            learn to answer 0 for other modules' persons. With "paper", they see raw pixels, and
            of their own persons only.
        integration: A person's score is the "average" of its three outputs, or with
            "winner-takes-all" the largest.
    """

    SPANS: ClassVar[Mapping[str, Span]] = {
        "n_modules": Span(1, 10, most=100),
        "n_layers": Span(1, 2, most=10),
        "units": Span(20, 250, most=2000),
        "goal": Span(1e-6, 1e-3, least=1e-12, most=1),
        "training_share": Span(0.2, 0.8, least=0.01, most=0.99),
    }

    def __init__(
        self,
        shape: Sequence[int],
        granules: Sequence[Granule],
        protocol: str = "heldout",
        integration: str = "average",
    ) -> None:
        super().__init__()
        check_protocol(protocol)
        _check_choice("integration", integration, INTEGRATIONS)
        for granule in granules:
            _check_choice("rule", granule["rule"], RULES)
        self.save_hyperparameters()
        self.automatic_optimization = False
        self.granules, self.integration = granules, integration
        self.as_published = protocol == "paper"
        bounds = list(accumulate((granule["persons"] for granule in granules), initial=0))
        self.persons = [range(first, end) for first, end in pairwise(bounds)]
        self.regions = PixelRegions(shape) if self.as_published else EdgeRegions(shape, bounds[-1])
        self.nets = nn.ModuleList(
            _region_net([width, *granule["hidden"], granule["persons"]])
            for granule in granules
            for width in self.regions.widths
        )
        self.trained = nn.Buffer(torch.tensor(False))
        self._batches: list[tuple[Tensor, Tensor]] = []
        self._descents: list[Descent] = []

    @classmethod
    def from_trial(
        cls,
        trial: BaseTrial,
        images: Images,
        *,
        protocol: str = "heldout",
        ranges: Ranges | None = None,
        integration: str = "average",
        seed: int = 0,
    ) -> Self:
        """Build the net that ``trial`` suggests; ``seed`` decides how many persons a module owns.

        The parameters are ``n_modules`` and, for module M and its layer L, ``moduleM_n_layers``,
        ``moduleM_unitsL``, ``moduleM_rule`` and ``moduleM_goal``.
        """
        check_protocol(protocol)
        ranges = dict(ranges or {})
        if protocol == "paper":
            ranges.setdefault("n_layers", (1, 5))
        elif "training_share" in ranges:
            raise ValueError(
                "Only the paper protocol searches training_share. "
                "Drop that range, or pass protocol='paper'."
            )
        granules = suggest_granules(trial, len(images.classes), cls.check_ranges(ranges), seed)
        return cls(list(images.shape), granules, protocol, integration)

    def forward(self, pixels: Tensor) -> Tensor:
        regions = self.regions(pixels.to(self.dtype))
        integrate = INTEGRATIONS[self.integration]
        answers = [
            integrate(torch.stack([net(x) for net, x in zip(nets, regions, strict=True)]), dim=0)
            for nets in self._nets_by_module()
        ]
        return _SHARPNESS * torch.cat(answers, dim=1)

    def describe(self) -> str:
        return " | ".join(
            f"{g['persons']} persons: {'-'.join(map(str, g['hidden']))} {g['rule'].upper()}"
            for g in self.granules
        )

    @property
    def operations(self) -> int:
        return self.regions.operations + sum(linear.weight.numel() for linear in self._linears())

    def learn(self, pixels: Tensor, labels: Tensor, budget: Budget) -> Iterator[float]:
        """Train from fresh weights, yielding the mean error after each fifth of the epochs."""
        descents = self._start(pixels, labels, fresh=True)
        turn, done = math.ceil(budget.epochs / (_REPORTS * _TURNS)), 0
        for report in range(1, _REPORTS + 1):
            due = math.ceil(budget.epochs * report / _REPORTS)
            if done == due:
                continue
            while done < due and budget.spent(done) < 1:
                epochs = min(turn, due - done)
                for descent in descents:
                    descent.advance(epochs)
                done += epochs
            yield _store(descents)
            if budget.spent(done) >= 1:
                return

    def configure_optimizers(self) -> torch.optim.Optimizer:
        if self.trainer.world_size > 1:
            raise ValueError("ModularNet trains on one full batch. Give the Trainer devices=1.")
        # The rules move the weights, but a Trainer counts steps and checkpoints by an optimizer.
        return torch.optim.SGD(self.parameters(), lr=0)

    def training_step(self, batch: tuple[Tensor, Tensor], *_: int) -> None:
        """Gather the first epoch's batches into one, and step at the end of each epoch."""
        if not self._descents:
            self._batches.append(batch)
        if not self.trainer.is_last_batch:
            return
        if not self._descents:
            pixels, labels = map(torch.cat, zip(*self._batches, strict=True))
            self._descents = self._start(pixels, labels.long(), fresh=not self.trained)
        for descent in self._descents:
            descent.advance(1)
        self.log("train_loss", _store(self._descents))
        self.optimizers().step()  # type: ignore[union-attr]

    def teardown(self, stage: str) -> None:
        self._batches, self._descents = [], []

    @torch.no_grad()
    def _start(self, pixels: Tensor, labels: Tensor, *, fresh: bool) -> list[Descent]:
        """Set every region net on its way, from ``fresh`` weights or from the present ones."""
        if fresh:
            self._draw_weights()
        with torch.autocast(self.device.type, enabled=False):
            regions, labels = self.regions.examples(pixels, labels, fit=fresh)
        descents = []
        for granule, persons, nets in zip(
            self.granules, self.persons, self._nets_by_module(), strict=True
        ):
            targets = labels.cpu().unsqueeze(1) == torch.tensor(persons)
            seen = targets.any(1) if self.as_published else slice(None)
            if not len(targets[seen]):
                continue
            for net, region in zip(nets, regions, strict=True):
                inputs = Inputs.spanning(region[seen].to(self.dtype))
                descents.append(Descent(net, inputs, targets[seen].to(self.dtype).numpy()))
                if fresh and not self.as_published:
                    descents[-1].fit_output()
                descents[-1].start(granule["rule"], granule["goal"])
        self.trained.fill_(True)
        return descents

    def _draw_weights(self) -> None:
        # Without biases tanh layers are odd functions, a poor start for the fitted output layer.
        spread = 0.0 if self.as_published else 1.0
        for linear in self._linears():
            nn.init.xavier_uniform_(linear.weight)
            nn.init.uniform_(linear.bias, -spread, spread)

    def _nets_by_module(self) -> list[list[nn.Module]]:
        nets, each = list(self.nets), len(self.regions.widths)
        return [nets[start : start + each] for start in range(0, len(nets), each)]

    def _linears(self) -> list[nn.Linear]:
        return [layer for layer in self.nets.modules() if isinstance(layer, nn.Linear)]


def _region_net(widths: Sequence[int]) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.Tanh())]
    return nn.Sequential(*layers[:-1])


def _store(descents: Sequence[Descent]) -> float:
    """Write the weights back to the region nets, and return their mean error."""
    for descent in descents:
        descent.store()
    return fmean(descent.error for descent in descents)


def _check_choice(name: str, value: str, choices: Mapping[str, object]) -> None:
    if value not in choices:
        raise ValueError(f"{name}={value!r} is unknown. Choose from {', '.join(choices)}.")
