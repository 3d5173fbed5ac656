"""What a search needs to know about one kind of net."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..data import ImageStyle, Preprocessing
from ..nets import Classifier
from ..signatures import signature
from .options import NetOptions
from .protocols import HeldOut, Protocol


@dataclass(frozen=True)
class Recipe:
    """One kind of search. Only ``net`` is needed; a search's options override the rest.

    Attributes:
        net: A `Classifier` subclass. Its ``from_trial`` defines the search space, and its
            ``FIRST_TRIAL`` and ``SECOND_TRIAL`` are tried first.
        style: The size and tone that the images are given.
        name: Of the study and its folder. By default the net's.
        protocol: How the images are split and scored.
        sampler, pruner: By the names that `search` takes.
        trials: The study's total, if there is no timeout.
        epochs, trial_images: How long a trial trains, and on at most how many images. Without
            ``epochs``, smaller sets get more. Without ``trial_images``, trials train on all.
        final_epochs: How long the winner trains. By default, smaller sets get more.
        timed_final_epochs: How long it may train instead, if a timeout leaves the time.
        max_operations, max_size: Multiply-adds an image and weights, above which a net is skipped.
        net_options: More keyword arguments for ``net.from_trial``.
        curve_step: What the report calls one step of a training curve.
        advice: What to tell the user after a poor result.
        paper: The recipe to follow in this one's place, with this one's net, under
            ``protocol="paper"``.
    """

    net: type[Classifier]
    style: ImageStyle | Preprocessing = field(default_factory=ImageStyle)
    name: str = ""
    protocol: Protocol = field(default_factory=HeldOut)
    sampler: str = "gwo"
    pruner: str = "curve"
    trials: int = 30
    epochs: int | None = None
    trial_images: int | None = 2500
    final_epochs: int | None = None
    max_operations: float = math.inf
    max_size: float = math.inf
    net_options: Mapping[str, Any] = field(default_factory=dict)
    curve_step: str = "Epoch"
    advice: str | None = None
    paper: Recipe | None = None
    timed_final_epochs: int | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.net, type) and issubclass(self.net, Classifier)):
            raise TypeError(f"net={self.net!r} is no subclass of optuna_swarm.nets.Classifier.")
        object.__setattr__(self, "name", self.name or self.net.__name__)

    def under(self, protocol: str) -> Recipe:
        """Return the form of this recipe that follows the named protocol."""
        if protocol == "heldout":
            return self
        if self.paper is None:
            raise ValueError(f"The recipe {self.name} follows no paper. Leave out protocol.")
        return replace(self.paper, net=self.net, name=self.name)

    def net_arguments(self, options: NetOptions, seed: int) -> dict[str, Any]:
        """The keyword arguments of ``net.from_trial``, which need name only those that it uses."""
        self.net.check_ranges(options.ranges)
        named = signature(self.net.from_trial).parameters
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in named.values())
        offered = {"protocol": self.protocol.name, "ranges": options.ranges, "seed": seed}
        arguments = {key: value for key, value in offered.items() if takes_any or key in named}
        arguments |= self.net_options
        if options.backbone:
            if "backbone" not in named:
                raise ValueError(f"The recipe {self.name} has no backbone. Use pretrained.")
            arguments["backbone"] = str(options.backbone)
        return arguments
