"""The modular net as a LightningModule of plain layers."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from statistics import fmean
from typing import ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from optuna.trial import BaseTrial
from torch import Tensor, nn

from ...choices import check_choice
from ...data import Images
from ..base import PROTOCOLS, Batch, Classifier
from ..ranges import Range, Ranges
from .descent import Descent, Inputs
from .granules import Granule, suggest_granules
from .regions import EdgeRegions, PixelRegions
from .rules import RULES

INTEGRATIONS: dict[str, Callable[..., Tensor]] = {
    "average": torch.mean,
    "winner-takes-all": torch.amax,
}
_SHARPNESS = 12.0  # turns outputs that aim at 0 and 1 into scores for a softmax
_VALIDATIONS = 5
_TURNS = 10  # looks at the clock between two validations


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

    RANGES: ClassVar = {
        "n_modules": Range(1, 10, most=100),
        "n_layers": Range(1, 2, most=10),
        "units": Range(20, 250, most=2000),
        "goal": Range(1e-6, 1e-3, least=1e-12, most=1),
        "training_share": Range(0.2, 0.8, least=0.01, most=0.99),
    }

    def __init__(
        self,
        shape: Sequence[int],
        granules: Sequence[Granule],
        protocol: str = "heldout",
        integration: str = "average",
    ) -> None:
        super().__init__()
        check_choice("protocol", protocol, PROTOCOLS)
        check_choice("integration", integration, INTEGRATIONS)
        for granule in granules:
            check_choice("rule", granule["rule"], RULES)
        self.save_hyperparameters()
        self.automatic_optimization, self.batch_size = False, None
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
        self._batches: list[Batch] = []
        self._steps: list[int] = []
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
        return self.logits_and_features(pixels)[0]

    def logits_and_features(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast(self.device.type, enabled=False):  # the rules train in full precision
            regions = self.regions(pixels.to(self.dtype))
            return self._logits(regions), torch.cat(regions, dim=1)

    def _logits(self, regions: list[Tensor]) -> Tensor:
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

    def objective(self, accuracy: float, n_images: int) -> float:
        return accuracy if self.as_published else super().objective(accuracy, n_images)

    def extra_scores(self, probabilities: NDArray, labels: NDArray) -> dict[str, float]:
        if not self.as_published:
            return {}
        return {"owner_only_accuracy": self.owner_only_accuracy(probabilities, labels)}

    def owner_only_accuracy(self, probabilities: NDArray, labels: NDArray) -> float:
        """Return the paper's score, which shows an image only to its own person's module."""
        owner = np.repeat(np.arange(len(self.persons)), [len(own) for own in self.persons])
        rivals = owner == owner[labels, None]
        return float(np.mean(np.where(rivals, probabilities, -1).argmax(1) == labels))

    def reset_parameters(self) -> None:
        self.trained.fill_(False)  # the weights are drawn when the images arrive

    def trainer_epochs(self, epochs: int) -> int:
        """Take a fifth of the steps in each epoch: validating after each would cost more."""
        ends = sorted({math.ceil(epochs * part / _VALIDATIONS) for part in range(_VALIDATIONS + 1)})
        self._steps = [end - start for start, end in pairwise(ends)]
        return len(self._steps)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        if self.trainer.world_size > 1:
            raise ValueError("ModularNet trains on one full batch. Give the Trainer devices=1.")
        # The rules move the weights, but a Trainer counts steps and checkpoints by an optimizer.
        return torch.optim.SGD(self.parameters(), lr=0)

    def training_step(self, batch: Batch, *_: int) -> Tensor | None:
        """Gather the first epoch's batches into one, and step at the end of each epoch."""
        if not self._descents:
            self._batches.append(batch)
        if not self.trainer.is_last_batch:
            return None
        if not self._descents:
            pixels, labels = map(torch.cat, zip(*self._batches, strict=True))
            self._descents = self._start(pixels.to(self.dtype), labels.long())
        self._advance(self._steps[self.current_epoch] if self._steps else 1)
        loss = fmean(descent.error for descent in self._descents)
        self.log("train_loss", loss)
        self.optimizers().step()  # type: ignore[union-attr]
        return torch.tensor(loss)

    def teardown(self, stage: str) -> None:
        self._batches, self._descents, self._steps = [], [], []

    def _advance(self, steps: int) -> None:
        """Step the region nets in turns, so that a deadline leaves them equally trained."""
        turn = math.ceil(steps / _TURNS)
        for done in range(0, steps, turn):
            for descent in self._descents:
                descent.advance(min(turn, steps - done))
            if self.time_spent() >= 1:
                break
        for descent in self._descents:
            descent.store()

    @torch.no_grad()
    def _start(self, pixels: Tensor, labels: Tensor) -> list[Descent]:
        """Set every region net on its way, from the present weights if they are trained."""
        if fresh := not self.trained:
            self._draw_weights()
        with torch.autocast(self.device.type, enabled=False):
            regions, labels = self.regions.examples(pixels, labels, fit=fresh)
        person = labels.cpu().numpy()
        weights = np.ones(len(person)) if self.as_published else 1 / np.bincount(person)[person]
        descents = []
        for granule, persons, nets in zip(
            self.granules, self.persons, self._nets_by_module(), strict=True
        ):
            targets: NDArray = person[:, None] == persons
            seen = targets.any(1) if self.as_published else slice(None)
            if not len(targets[seen]):
                continue
            for net, region in zip(nets, regions, strict=True):
                inputs = Inputs.spanning(region[seen])
                descents.append(Descent(net, inputs, targets[seen], weights[seen] / weights.mean()))
                if fresh and not self.as_published:
                    descents[-1].fit_output()
                descents[-1].start(granule["rule"], granule["goal"])
        self.trained.fill_(True)
        return descents

    def _draw_weights(self) -> None:
        # Without biases tanh layers are odd functions, a poor start for the fitted output layer.
        limit = 0.0 if self.as_published else 1.0
        for linear in self._linears():
            nn.init.xavier_uniform_(linear.weight)
            nn.init.uniform_(linear.bias, -limit, limit)

    def _nets_by_module(self) -> list[list[nn.Module]]:
        nets, each = list(self.nets), len(self.regions.widths)
        return [nets[start : start + each] for start in range(0, len(nets), each)]

    def _linears(self) -> list[nn.Linear]:
        return [layer for layer in self.nets.modules() if isinstance(layer, nn.Linear)]


def _region_net(widths: Sequence[int]) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.Tanh())]
    return nn.Sequential(*layers[:-1])
